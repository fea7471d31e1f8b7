//! Stops beyond the state that a record names: those that its host had noted, and those on chain.

use qkernel_charter::{Act, Change, Ending, Realm, Request, Stage, Target, Time};
use qkernel_record::{Call, Event, Hash};

use super::state::State;
use super::timing::SKEW_SECONDS;
use crate::finding::{At, Findings};
use crate::{Anchored, Kind, Replay};

pub(super) struct Stops {
    /// Every stop and revocation on chain, with how many entries came before it.
    on_chain: Vec<(usize, Period)>,
    /// The provisional stops of the logs so far, by their start.
    provisional: Vec<Provisional>,
    /// The longest that one of those that ended has lasted.
    longest: u64,
    /// Those that the log being read has begun and not ended.
    running: Vec<Provisional>,
}

struct Provisional {
    host: String,
    entry: Option<Hash>,
    period: Period,
}

struct Period {
    /// A break-glass target, or `mandate:<ref>`.
    target: String,
    from: Time,
    until: Time,
}

/// A permit, as a stop sees it.
pub(super) struct Permitted<'a> {
    pub(super) host: &'a str,
    pub(super) call: &'a Call<'a>,
    /// Its whole request, if that is known.
    pub(super) request: Option<&'a str>,
    pub(super) state: &'a State,
}

impl Stops {
    pub(super) fn new(replay: &Replay) -> Self {
        let (realm, mut on_chain) = (replay.realm(), Vec::<(usize, Period)>::new());
        for (place, judged) in replay.entries().iter().enumerate() {
            let (from, id) =
                (judged.placed.entry.time, judged.verdict.as_ref().ok().map(|it| it.id));
            for change in judged.changes() {
                let target = match change {
                    Change::Proposal(proposal) => {
                        let took_effect = |stage: &Stage| matches!(stage, Stage::Effective(by) if Some(by.entry) == id && by.time == from);
                        match realm
                            .proposal(*proposal)
                            .filter(|it| took_effect(&it.stage))
                            .map(|it| &*it.act)
                        {
                            Some(Act::BreakGlass(target)) => target.to_string(),
                            Some(Act::Resume(target)) => {
                                let target = target.to_string();
                                let lifted =
                                    on_chain.iter_mut().filter(|(_, it)| it.target == target);
                                lifted
                                    .for_each(|(_, period)| period.until = period.until.min(from));
                                continue;
                            }
                            _ => continue,
                        }
                    }
                    Change::Mandate(reference) => {
                        match realm.mandate(reference.as_str()).and_then(|it| it.ended) {
                            Some(Ending::Revoked(by)) if Some(by.entry) == id => {
                                format!("mandate:{reference}")
                            }
                            _ => continue,
                        }
                    }
                    _ => continue,
                };
                on_chain.push((place, Period { target, from, until: NEVER }));
            }
        }
        Self { on_chain, provisional: Vec::new(), longest: 0, running: Vec::new() }
    }

    /// Follows the host's own account of its provisional stops.
    pub(super) fn note(&mut self, host: &str, event: &Event<'_>, time: Time) {
        match *event {
            Event::StopStart { target, entry, .. } if self.running.len() < MAX_RUNNING => {
                let period = Period { target: target.to_owned(), from: time, until: NEVER };
                self.running.push(Provisional { host: host.to_owned(), entry, period });
            }
            Event::StopEnd { target, entry, .. } => {
                self.end(time, |stop| stop.period.target == target && stop.entry == entry);
            }
            // A crash leaves no record of their end.
            Event::HostStart { .. } | Event::HostStop => self.end_all(time),
            _ => {}
        }
    }

    /// Ends all that are running, as when the log ends and so says no more.
    pub(super) fn end_all(&mut self, time: Time) {
        self.end(time, |_| true);
    }

    /// Checks a permit that the state which it names allows.
    pub(super) fn check(&self, at: At, permitted: &Permitted<'_>, findings: &mut Findings) {
        let is_in_the_way =
            |period: &&Period| period.holds_at(at.time) && permitted.falls_under(&period.target);
        let ours =
            self.near(at.time).chain(&self.running).filter(|stop| stop.host == permitted.host);
        if let Some(Period { target, from, .. }) = ours.map(|stop| &stop.period).find(is_in_the_way)
        {
            let message = format_args!(
                "it was permitted though the host had noted a stop of {target} at {from}"
            );
            return findings.add(Kind::AfterStop, at, message);
        }
        let unseen = self.on_chain.partition_point(|(place, _)| *place < permitted.state.folded);
        let unseen =
            self.on_chain.get(unseen..).unwrap_or_default().iter().map(|(_, period)| period);
        if let Some(Period { target, from, .. }) =
            unseen.take_while(|it| it.from < at.time).find(is_in_the_way)
        {
            let block = permitted.state.block;
            let message = format_args!(
                "it was permitted under block {block}, though the chain had stopped {target} at {from}"
            );
            findings.add(Kind::StopNotSeen, at, message);
        }
    }

    /// Whether `host` may have known itself stopped when it drafted this anchor.
    pub(super) fn excuse(&self, host: &str, anchor: &Anchored<'_>, lag: u64) -> bool {
        let (target, time) = (format!("host:{host}"), anchor.time());
        let noted = self.provisional.iter().chain(&self.running).filter(|stop| stop.host == host);
        let mut periods =
            self.on_chain.iter().map(|(_, it)| it).chain(noted.map(|stop| &stop.period));
        periods.any(|it| {
            it.target == target && it.from <= time.plus(lag) && time <= it.until.plus(lag)
        })
    }

    fn near(&self, time: Time) -> impl Iterator<Item = &Provisional> {
        let begun = self.provisional.partition_point(|stop| stop.period.from <= time);
        let begun = self.provisional.get(..begun).unwrap_or_default().iter().rev();
        begun.take_while(move |stop| stop.period.from.plus(self.longest) >= time)
    }

    fn end(&mut self, time: Time, is_over: impl Fn(&Provisional) -> bool) {
        for mut stop in self.running.extract_if(.., |stop| is_over(stop)) {
            stop.period.until = time;
            self.longest = self.longest.max(time.seconds_since(stop.period.from));
            if self.provisional.len() < MAX_PROVISIONAL {
                let place =
                    self.provisional.partition_point(|it| it.period.from <= stop.period.from);
                self.provisional.insert(place, stop);
            }
        }
    }
}

impl Period {
    fn holds_at(&self, time: Time) -> bool {
        self.from.plus(SKEW_SECONDS) < time && time < self.until
    }
}

impl Permitted<'_> {
    fn falls_under(&self, target: &str) -> bool {
        let Self { host, call, .. } = *self;
        match target.split_once(':') {
            None => target == "realm",
            Some(("principal", name)) => {
                call.agent.split_once('/').is_some_and(|(it, _)| it == name)
            }
            Some(("agent", name)) => call.agent == name,
            Some(("host", name)) => host == name,
            Some(("run", name)) => call.run == Some(name),
            Some(("mandate", name)) => call.mandate == Some(name),
            Some(("grant", name)) => {
                self.request.is_some_and(|it| rests_on(&self.state.realm, it, name))
            }
            Some(_) => false,
        }
    }
}

/// Whether `part` is the only running part that allows `request`.
fn rests_on(realm: &Realm, request: &str, part: &str) -> bool {
    let Ok(request) = Request::parse(request) else { return false };
    let running = realm.parts().filter(|it| realm.stop(&Target::Grant(it.name.clone())).is_none());
    running.filter(|it| it.allow.covering(&request).is_some()).map(|it| it.name.as_str()).eq([part])
}

const NEVER: Time = Time::from_unix(i64::MAX);
/// A host that notes more stops than this only hides evidence against itself, as silence would.
const MAX_RUNNING: usize = 1024;
const MAX_PROVISIONAL: usize = 65_536;

#[cfg(test)]
mod tests {
    use qkernel_record::StopSource;

    use super::*;

    #[test]
    fn a_host_that_notes_stops_without_end_fills_no_memory() {
        let mut stops = Stops::new(&Replay::new(Realm::new("acme".parse().unwrap(), None)));
        let start = Event::StopStart { target: "realm", entry: None, source: StopSource::Tail };
        for _ in 0..65 {
            (0..1025).for_each(|_| stops.note("host", &start, Time::from_unix(0)));
            assert_eq!(stops.running.len(), 1024);
            stops.end_all(Time::from_unix(1));
        }
        assert_eq!(stops.provisional.len(), 65_536);
    }
}
