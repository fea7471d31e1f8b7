//! A job from the gateway's side: its own permit, its own grant, and the calls that come out.

use std::time::Duration;

use anyhow::{Context, Result, ensure};
use qkernel_airlock::{
    Answer, Domain, Ending, FUEL_UNIT, Finished, Grant, Job, MAX_PAYLOAD_BYTES, MAX_PROGRAM_BYTES,
    Program, Reply, Request,
};
use qkernel_charter::{AgentId, Name};
use qkernel_gateway::{Agent, Call, Completion, Outcome, Permit};
use serde::{Deserialize, Serialize};

use crate::tools::Outbound;
use crate::worker::{TICK, Worker};

/// What to run, and for whom. Whoever gives the order vouches for the agent's name.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Order {
    /// The agent.
    pub agent: AgentId,
    /// A guest. Without one, the enclave's model runs.
    pub guest: Option<(Domain, Vec<u8>)>,
    /// The guest's input, or the model's prompt.
    pub input: Vec<u8>,
    /// The run, which a council can stop by name.
    pub run: Option<Name>,
    /// The most that it may cost. By default 10,000,000, but at most half of what the mandate has left.
    pub fuel: Option<u64>,
}

impl Order {
    /// An order with no run, and the default fuel.
    pub fn new(agent: AgentId, guest: Option<(Domain, Vec<u8>)>, input: Vec<u8>) -> Self {
        Self { agent, guest, input, run: None, fuel: None }
    }
}

impl Worker {
    pub(crate) fn run_job(
        &mut self,
        order: Order,
        is_abandoned: &dyn Fn() -> bool,
    ) -> Result<Finished> {
        ensure!(!is_abandoned(), "nobody waits for the job");
        let Order { agent: id, guest, input, run, fuel } = order;
        ensure!(
            input.len() <= MAX_PAYLOAD_BYTES,
            "the input has more than {MAX_PAYLOAD_BYTES} bytes"
        );
        let entries = self.gateway.realm().accepted_entries();
        // If the enclave stays behind, it is the one to say whether its state will do.
        let synced = self.sync_until(CATCHING_UP, |it| it.entries >= entries);
        self.note("state", synced);
        ensure!(
            self.is_registered(),
            "the enclave on the line is not the one that the council has registered; see `qk enclave status`"
        );
        let program = match guest {
            Some((domain, module)) => {
                ensure!(
                    module.len() <= MAX_PROGRAM_BYTES,
                    "the guest has more than {MAX_PROGRAM_BYTES} bytes"
                );
                Program::Guest(domain, module)
            }
            None => Program::Model(
                self.status.borrow().model.clone().context("the enclave has no model")?,
            ),
        };
        let (agent, fuel) =
            (self.gateway.agent(id.as_str()), fuel.unwrap_or_else(|| self.default_fuel(&id)));
        let grant = self.grant_of(&agent);
        let call =
            Call::new(program.request()).costing(fuel, FUEL_UNIT).with_detail(input.as_slice());
        let permit = match agent
            .begin(&run.iter().fold(call, |call, run| call.in_run(run.as_str())))
        {
            Ok(permit) => permit,
            Err(refusal) => {
                let ending =
                    Ending::Stopped { code: refusal.code().into(), why: refusal.why.message };
                return Ok(Finished::refused(ending, refusal.record.map(|it| (it.log, it.index))));
            }
        };
        let finished =
            self.drive(Job { agent: id, run, program, input, fuel, grant }, &permit, is_abandoned);
        let result = match finished.as_ref().map(|it| &it.ending) {
            Ok(Ending::Output(_)) => Completion::Succeeded,
            Ok(Ending::Stopped { .. }) => Completion::Failed,
            Err(_) => Completion::Unknown,
        };
        if finished.is_err() && self.session.is_some() {
            let _ = self.ask(&Request::Cancel("the gateway gave the job up".into()));
        }
        // The enclave's log carries the cost, so this one only held the budget meanwhile.
        permit.finish(Outcome::from(result).costing(0))?;
        finished
    }

    fn drive(
        &mut self,
        job: Job,
        permit: &Permit,
        is_abandoned: &dyn Fn() -> bool,
    ) -> Result<Finished> {
        let (agent, run) = (self.gateway.agent(job.agent.as_str()), job.run.clone());
        let (mut grant, mut next) = (job.grant.clone(), Request::Run(job.into()));
        loop {
            next = match self.ask(&next)? {
                Reply::Finished(finished) => return Ok(finished),
                Reply::Working => Request::Continue,
                Reply::Call { request, payload } => {
                    let action = request.split(':').next().unwrap_or_default();
                    let tool = self.options.tools.get(action).cloned();
                    Request::Answer(self.wait_for(Outbound {
                        agent: agent.clone(),
                        run: run.clone(),
                        request,
                        payload,
                        tool,
                    })?)
                }
                _ => return self.reject(),
            };
            self.keep_up();
            let why = permit.signal().cause().map(|it| it.message.clone());
            let why = why.or_else(|| is_abandoned().then(|| "its caller left".into()));
            let present = if why.is_some() { Grant::default() } else { self.grant_of(&agent) };
            match why.filter(|_| next == Request::Continue) {
                Some(why) => next = Request::Cancel(why),
                // An answer is recorded first, and the empty grant then ends the job.
                None if present != grant => {
                    grant = present;
                    self.ask(&Request::Regrant(grant.clone()))?;
                }
                None => {}
            }
        }
    }

    /// The line goes on being served while a tool runs.
    fn wait_for(&mut self, call: Outbound) -> Result<Answer> {
        let mut task = self.runtime.spawn(call.carry_out());
        loop {
            match self.runtime.block_on(async { tokio::time::timeout(TICK, &mut task).await }) {
                Ok(answer) => return Ok(answer?),
                Err(_) if self.is_stopping() => task.abort(),
                Err(_) => self.keep_up(),
            }
        }
    }

    /// The gateway's own intersection, under its provisional stops. What needs approval is left out.
    fn grant_of(&self, agent: &Agent) -> Grant {
        let realm = self.gateway.realm();
        let of_parts = realm.parts().flat_map(|part| part.deny.iter().chain(part.escalate.iter()));
        let of_mandate =
            realm.latest_mandate(agent.id()).into_iter().flat_map(|it| it.terms.escalate.iter());
        let deny = of_parts.chain(of_mandate).map(ToString::to_string).collect();
        Grant { allow: agent.effective_grant().iter().map(ToString::to_string).collect(), deny }
    }

    fn default_fuel(&self, agent: &AgentId) -> u64 {
        let realm = self.gateway.realm();
        let Some(mandate) = realm.latest_mandate(agent.as_str()) else { return DEFAULT_FUEL };
        let budget = &mandate.terms.budget;
        let left = budget.amount.saturating_sub(mandate.spent.try_into().unwrap_or(u64::MAX));
        // Half, since the chain may not show all that the enclave has spent.
        [left.div_ceil(2), DEFAULT_FUEL]
            .into_iter()
            .chain(budget.per_call)
            .chain(budget.escalate_above)
            .min()
            .unwrap_or(0)
    }
}

const DEFAULT_FUEL: u64 = 10_000_000;
const CATCHING_UP: Duration = Duration::from_secs(20);
