//! A front's dealings with the gateway on behalf of one agent.

use serde_json::Value;

use crate::plan::Plan;
use crate::walk::Bounds;
use crate::{Ask, Client, Error, Finish, Grant, Ruling};

/// The agent that a front stands before, and how it reaches the gateway.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Delegate {
    /// The gateway.
    pub client: Client,
    /// The agent.
    pub agent: String,
    /// The run of its calls. Only the host's token may name one.
    pub run: Option<String>,
}

/// An [`Ask`], and what the agent should hear beside the refusal of some of its requests.
pub(crate) struct Prepared {
    pub(crate) ask: Ask,
    notes: Vec<(String, String)>,
}

impl Delegate {
    /// One with no run.
    pub fn new(client: Client, agent: impl Into<String>) -> Self {
        Self { client, agent: agent.into(), run: None }
    }

    pub(crate) async fn bounds(&self) -> Result<(Bounds, Grant), Error> {
        let grant = self.client.grant(&self.agent).await?;
        let bounds = Bounds::of(&grant);
        Ok((bounds.map_err(|why| Error::Settings(format!("cannot read the grant: {why}")))?, grant))
    }

    pub(crate) async fn prepare(
        &self,
        mut plan: Plan,
        arguments: &Value,
    ) -> Result<Prepared, Error> {
        let mut notes = Vec::new();
        if !plan.walks.is_empty() || !plan.mentions.is_empty() {
            let (bounds, _) = self.bounds().await?;
            let survey = tokio::task::spawn_blocking(move || (plan.survey(&bounds), plan));
            (notes, plan) = survey.await.map_err(|error| Error::Settings(error.to_string()))?;
        }
        let doubt = plan.doubt.as_ref().map(|why| format!("It is not understood because {why}"));
        notes.extend(doubt.map(|note| (crate::plan::OPAQUE.to_owned(), note)));
        let ask = Ask {
            agent: Some(self.agent.clone()),
            run: self.run.clone(),
            ..plan.into_ask(arguments)
        };
        Ok(Prepared { ask, notes })
    }

    pub(crate) async fn finish(&self, finish: Finish) -> Result<(), Error> {
        match self.client.finish(&Finish { agent: Some(self.agent.clone()), ..finish }).await {
            // The gateway has recorded an end for it already.
            Err(Error::Rejected(problem)) if problem.reason == "unknown_permit" => Ok(()),
            other => other,
        }
    }

    /// Returns once the call must stop, with why. Losing the gateway is such a reason.
    pub(crate) async fn stopped(&self, permit: &str) -> String {
        loop {
            match self.client.watch(&self.agent, permit, 20).await {
                Ok(None) => {}
                Ok(Some(stop)) => return stop.message,
                Err(error) => return error.to_string(),
            }
        }
    }
}

impl Prepared {
    pub(crate) fn explain(&self, refusal: &Ruling) -> String {
        match self.notes.iter().find(|(request, _)| *request == refusal.request) {
            Some((_, note)) => format!("{refusal}. {note}."),
            None => format!("{refusal}."),
        }
    }
}

/// What the agent hears when the gateway gives no decision.
pub(crate) fn no_answer(error: Error) -> String {
    format!("The call is refused because it could not be checked: {error}.")
}
