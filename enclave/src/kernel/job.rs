//! A job from its intent to its outcome. The job is itself a call, whose cost is its fuel.

use std::time::Duration;

use anyhow::{Result, ensure};
use qkernel_airlock::{
    self as airlock, Answer, Domain, Ending, Finished, Job, MAX_PAYLOAD_BYTES, Reply,
};
use qkernel_charter::Name;
use qkernel_record::{Completion, Event, Parts, Trace};

use super::dispatch::{Asked, Caller, Dispatched, Granted, Permit};
use super::guest::Guest;
use super::program::{Program, SLICE, Step, Tank};
use super::talk::Talk;
use super::{Cause, Kernel, Work};

pub(super) struct Running {
    pub(super) caller: Caller,
    request: String,
    trace: Trace,
    permit: Permit,
    started: Duration,
    fuel: u64,
    tank: Tank,
    /// An error if it could not be loaded.
    program: Result<Box<dyn Program>, Cause>,
    /// The call that the gateway is carrying out.
    outbound: Option<(Permit, String)>,
    calls: u64,
    refusals: u64,
    refused: Vec<(String, String)>,
}

impl Kernel {
    pub(super) fn start_job(&mut self, job: Job) -> Result<Reply> {
        let Job { agent, run, program, input, fuel, grant } = job;
        ensure!(
            input.len() <= MAX_PAYLOAD_BYTES,
            "the input has more than {MAX_PAYLOAD_BYTES} bytes"
        );
        let domain =
            if let airlock::Program::Guest(domain, _) = program { domain } else { Domain::A };
        let mandate = self.view().ok().and_then(|view| {
            view.realm.latest_mandate(agent.as_str()).map(|it| it.reference.clone())
        });
        let caller = Caller { agent, run, domain, grant: Granted::parse(&grant), mandate };
        let (request, trace) = (program.request(), self.new_trace()?);
        let asked = Asked { request: &request, payload: &input, cost: fuel, trace };
        let permit = match self.admit(&caller, &asked) {
            Ok(permit) => permit,
            Err(refusal) => {
                return Ok(Reply::Finished(Finished::refused(
                    refusal.cause.into(),
                    refusal.record,
                )));
            }
        };
        let (started, mut tank) = (self.platform.uptime(), Tank(fuel));
        let program = self.load(&program, &input, &grant.allow, &mut tank);
        let (outbound, calls, refusals, refused) = Default::default();
        let job = Running {
            caller,
            request,
            trace,
            permit,
            started,
            fuel,
            tank,
            program,
            outbound,
            calls,
            refusals,
            refused,
        };
        Ok(self.resume(job, None))
    }

    /// Runs a slice of the job, after the gateway's answer to its call if it waits for one.
    pub(super) fn resume(&mut self, mut job: Running, answer: Option<Answer>) -> Reply {
        match self.run_slice(&mut job, answer) {
            Ok(Step::Output(output)) => self.finish(job, Ok(output)),
            Err(cause) => self.finish(job, Err(cause)),
            Ok(step) => {
                self.work = Some(Work::Job(Box::new(job)));
                match step {
                    Step::Call { request, payload } => Reply::Call { request, payload },
                    _ => Reply::Working,
                }
            }
        }
    }

    /// Gives no output that the record lacks.
    pub(super) fn finish(&mut self, mut job: Running, ended: Result<Vec<u8>, Cause>) -> Reply {
        if let Some((permit, _)) = job.outbound.take() {
            let _ = self.complete(&permit, Completion::Unknown, 0, &[]);
        }
        let (result, detail) = match &ended {
            Ok(output) => (Completion::Succeeded, output.as_slice()),
            Err(cause) => (completion_of(cause), cause.why.as_bytes()),
        };
        let fuel = job.fuel.saturating_sub(job.tank.0);
        let told = self.record_transcript(&job);
        let flushed = self.complete(&job.permit, result, fuel, detail).and_then(|log| log.flush());
        let ending = match told.and(flushed) {
            Ok(()) => ended.map_or_else(Ending::from, Ending::Output),
            Err(error) => Cause::new("record_failed", format!("{error:#}")).into(),
        };
        let Running { calls, refusals, refused, permit, .. } = job;
        Reply::Finished(Finished {
            ending,
            fuel,
            calls,
            refusals,
            refused,
            record: Some(permit.record()),
        })
    }

    fn run_slice(&mut self, job: &mut Running, answer: Option<Answer>) -> Result<Step, Cause> {
        if job.outbound.is_some() != answer.is_some() {
            return Err(Cause::new("cancelled", "the gateway spoke out of turn"));
        }
        if let Some(((permit, request), answer)) = job.outbound.take().zip(answer) {
            let answer = match bytes_in(&answer) {
                ..=MAX_PAYLOAD_BYTES => answer,
                _ => Answer::Failed(format!("the result has more than {MAX_PAYLOAD_BYTES} bytes")),
            };
            self.complete_call(permit, &answer);
            job.take(request, &answer)?;
        }
        let (view, began) = (self.view()?, self.platform.uptime());
        self.check(&view, &job.caller, &job.request, 0)?;
        let limit = view.realm.limits().call_timeout_seconds;
        if began.saturating_sub(job.started).as_secs() >= limit {
            return Err(Cause::new(
                "timed_out",
                format_args!("it ran for the {limit} s that the realm allows"),
            ));
        }
        while self.platform.uptime().saturating_sub(began) < SLICE {
            let program = job.program.as_mut().map_err(|cause| cause.clone())?;
            let (request, payload) = match program.step(&mut job.tank)? {
                Step::Yield => continue,
                Step::Call { request, payload } => (request, payload),
                output => return Ok(output),
            };
            job.tank.burn(CALL_FUEL + (request.len() + payload.len()) as u64)?;
            job.calls += 1;
            let asked =
                Asked { request: &request, payload: &payload, cost: 0, trace: job.next_trace() };
            match self.dispatch(&job.caller, &asked) {
                Dispatched::Answered(answer) => job.take(request, &answer)?,
                Dispatched::Outbound(permit) => {
                    job.outbound = Some((permit, request.clone()));
                    return Ok(Step::Call { request, payload });
                }
            }
        }
        Ok(Step::Yield)
    }

    fn load(
        &self,
        program: &airlock::Program,
        input: &[u8],
        granted: &[String],
        tank: &mut Tank,
    ) -> Result<Box<dyn Program>, Cause> {
        match (program, &self.model) {
            (airlock::Program::Guest(_, module), _) => {
                Ok(Box::new(Guest::new(module, input, tank)?))
            }
            (airlock::Program::Model(name), Some(model))
                if Some(name) == self.identity.manifest.model.as_ref() =>
            {
                Ok(Box::new(Talk::new(&**model, &String::from_utf8_lossy(input), granted)?))
            }
            (airlock::Program::Model(name), _) => {
                Err(Cause::new("no_model", format_args!("the enclave has no model {name}")))
            }
        }
    }

    fn record_transcript(&mut self, job: &Running) -> Result<()> {
        let Some(text) = job.program.as_ref().ok().and_then(|it| it.transcript()) else {
            return Ok(());
        };
        let (view, (id, _)) = (self.view()?, job.permit.record());
        let exchange = Event::Exchange {
            agent: job.caller.agent.as_str(),
            mandate: job.caller.mandate.as_ref().map(|it| it.as_str()),
            run: job.caller.run.as_ref().map(Name::as_str),
            trace: Some(child(job.trace, job.calls + 1)),
            model: self.identity.manifest.model.as_ref().map_or("", Name::as_str),
        };
        let log = self.journal.open(&id, &view, &self.identity, &mut *self.platform)?;
        log.append_deferred(
            &view.record(exchange),
            Parts { resource: None, detail: Some(text.as_bytes()) },
        )?;
        Ok(())
    }

    fn new_trace(&mut self) -> Result<Trace> {
        let random = self.platform.random()?;
        let correlation = random.first_chunk().copied().unwrap_or_default();
        Ok(Trace {
            correlation,
            call: random.last_chunk().copied().unwrap_or_default(),
            parent: None,
        })
    }
}

impl Running {
    fn take(&mut self, mut request: String, answer: &Answer) -> Result<(), Cause> {
        if let Answer::Refused(code) = answer {
            self.refusals += 1;
            if self.refused.len() < REFUSALS_TOLD {
                request.truncate(request.floor_char_boundary(512));
                self.refused.push((request, format!("{code:.64}")));
            }
        }
        self.tank.burn(bytes_in(answer) as u64)?;
        self.program.as_mut().map_err(|cause| cause.clone())?.answer(answer)
    }

    fn next_trace(&self) -> Trace {
        child(self.trace, self.calls)
    }
}

impl From<Cause> for Ending {
    fn from(Cause { code, why }: Cause) -> Self {
        Self::Stopped { code: code.into(), why }
    }
}

fn child(job: Trace, number: u64) -> Trace {
    let call = u64::from_be_bytes(job.call).wrapping_add(number).to_be_bytes();
    Trace { call, parent: Some(job.call), ..job }
}

fn bytes_in(answer: &Answer) -> usize {
    match answer {
        Answer::Done(bytes) => bytes.len(),
        Answer::Refused(text) | Answer::Failed(text) => text.len(),
    }
}

fn completion_of(cause: &Cause) -> Completion {
    match cause.code {
        "timed_out" => Completion::TimedOut,
        "out_of_fuel" | "guest_fault" | "bad_guest" | "model_fault" | "no_model" => {
            Completion::Failed
        }
        _ => Completion::Cancelled,
    }
}

/// Beside a unit for each byte, so that calls and the records they make are never free.
const CALL_FUEL: u64 = 1000;
const REFUSALS_TOLD: usize = 16;
