//! What becomes of each message on its way through the proxy, whatever the transport.

use std::sync::Arc;

use qkernel_charter::Hash;
use serde_json::{Value, json};

use super::Proxy;
use super::exchange::Exchange;
use super::link::{Link, Response};
use super::message::{INVALID_REQUEST, Message, REFUSED, UNKNOWN_METHOD, unknown_revision};
use super::policy::Treatment;
use crate::delegate::{Prepared, no_answer};
use crate::plan::Plan;
use crate::{Ending, Finish};

/// What a transport does with a client's message.
pub(super) enum Step {
    /// Send this to the client, and nothing to the server.
    Answer(Message),
    /// Send this to the server, which will not respond.
    Forward(Message),
    /// Send its request to the server, and conclude it.
    Exchange(Box<Exchange>),
}

/// A permit, and what tells a repeat of its call from any other call.
pub(super) struct Held {
    pub(super) permit: String,
    pub(super) call: Hash,
}

impl Proxy {
    pub(super) async fn admit(
        self: &Arc<Self>,
        link: &Arc<dyn Link>,
        mut message: Message,
    ) -> Step {
        let id = message.id();
        let Some(method) = message.method() else { return Step::Forward(message) };
        if id.is_null() {
            if !method.starts_with("notifications/") {
                return Step::Answer(Message::error(id, INVALID_REQUEST, "a request needs an id"));
            }
            if let Some(id) =
                message.param("requestId").filter(|_| method == "notifications/cancelled")
            {
                link.waiting().give_up(id);
            }
            return Step::Forward(message);
        }
        if let Some(reply) = message.revision().and_then(|it| unknown_revision(id.clone(), it)) {
            return Step::Answer(reply);
        }
        let Some(treatment) = Treatment::of(method) else {
            return Step::Answer(Message::error(
                id,
                UNKNOWN_METHOD,
                "qk does not pass this method on",
            ));
        };
        let response = match link.waiting().open(&id) {
            Ok(response) => response,
            Err(why) => return Step::Answer(Message::error(id, INVALID_REQUEST, why)),
        };
        let held = match treatment {
            Treatment::Pass | Treatment::List(_) => Ok(None),
            Treatment::Task => self.check_task(&message).map(|()| None),
            Treatment::Call => self.begin(&**link, &mut message).await.map(Some),
            Treatment::Subscribe => {
                let plan = self.plan(&mut message);
                self.check(plan, &json!({})).await.map(|()| None)
            }
        };
        match held {
            Ok(held) => {
                let (proxy, link) = (Arc::clone(self), Arc::clone(link));
                Step::Exchange(Box::new(Exchange {
                    proxy,
                    link,
                    request: message,
                    treatment,
                    held,
                    response,
                }))
            }
            Err(why) => {
                link.waiting().forget(&id);
                Step::Answer(message.refusal(&why))
            }
        }
    }

    /// What to pass on to the client, on one line. Nothing unparsed is.
    pub(super) async fn take_from_server(
        &self,
        link: &dyn Link,
        bytes: Vec<u8>,
    ) -> Option<Vec<u8>> {
        let (message, bytes) = respond_or_pass(link, bytes)?;
        let (id, method) = (message.id(), message.method()?);
        if id.is_null() {
            if method == "notifications/tools/list_changed" {
                self.pin.doubt();
            }
            return method.starts_with("notifications/").then_some(bytes);
        }
        let refusal = match self.check_server_request(&message.0).await {
            Ok(()) => return Some(bytes),
            Err(why) => Message::error(id, REFUSED, &why),
        };
        // If the server is gone, its transport says so.
        let _ = link.send(&refusal).await;
        None
    }

    pub(super) async fn check_server_request(&self, request: &Value) -> Result<(), String> {
        match request.get("method").and_then(Value::as_str).unwrap_or_default() {
            "ping" => Ok(()),
            method => {
                let plan = self.plan_of_server(method).ok_or("qk does not pass this method on")?;
                self.check(plan, request.get("params").unwrap_or(&Value::Null)).await
            }
        }
    }

    pub(super) async fn finish(&self, finish: Finish) {
        if let Err(error) = self.delegate.finish(finish).await {
            tracing::warn!(%error, "the end of a call could not be reported");
        }
    }

    async fn begin(&self, link: &dyn Link, request: &mut Message) -> Result<Held, String> {
        let plan = self.plan(request);
        let arguments = request.param("arguments").unwrap_or(&Value::Null);
        let mut prepared = self.delegate.prepare(plan, arguments).await.map_err(no_answer)?;
        let asked = serde_json::to_vec(&(request.param("name"), &prepared.ask));
        let call = Hash::of(&asked.map_err(|error| error.to_string())?);
        if let Some(permit) = self.take_repeat(call, request) {
            // The gateway holds each running call against each new state, so this decides it again.
            match self.delegate.client.watch(&self.delegate.agent, &permit, 0).await {
                Ok(None) => return Ok(Held { permit, call }),
                _ => self.finish(Finish::new(permit, Ending::Cancelled)).await,
            }
        }
        let mut may_retry = true;
        loop {
            let digest = self.measured(link, request).await.map_err(no_answer)?.map(|it| it.digest);
            let stated = digest.map_or_else(|| "not measured yet".into(), |it| it.to_string());
            prepared.ask.pins.insert(self.rule_name(), stated);
            let parent = request.text("/params/_meta/traceparent").unwrap_or(&self.traceparent);
            match self.get_permit(&prepared, parent).await {
                Ok(permit) => return Ok(Held { permit, call }),
                Err((reason, why)) if reason == "not_as_pinned" => {
                    self.pin.doubt();
                    // The rule is newer than the proxy's last look.
                    if digest.is_some() || !std::mem::take(&mut may_retry) {
                        return Err(why);
                    }
                }
                Err((_, why)) => return Err(why),
            }
        }
    }

    /// Decides and records something that holds no permit afterwards.
    async fn check(&self, plan: Plan, arguments: &Value) -> Result<(), String> {
        if !plan.requests.is_empty() {
            let prepared = self.delegate.prepare(plan, arguments).await.map_err(no_answer)?;
            let permit = self.get_permit(&prepared, &self.traceparent).await.map_err(|it| it.1)?;
            self.finish(Finish::new(permit, Ending::Succeeded)).await;
        }
        Ok(())
    }

    /// The error is a reason's name, and the words for the agent.
    async fn get_permit(
        &self,
        prepared: &Prepared,
        parent: &str,
    ) -> Result<String, (String, String)> {
        let begun = self.delegate.client.begin(&prepared.ask, Some(parent)).await;
        let mut ruling = begun.map_err(|error| (String::new(), no_answer(error)))?;
        if ruling.observing && ruling.permit.is_some() && ruling.reason != "granted" {
            tracing::warn!("{}: {}", crate::json::excerpt(&ruling.request), ruling.explanation);
        }
        ruling.permit.take().ok_or_else(|| (ruling.reason.clone(), prepared.explain(&ruling)))
    }
}

/// Delivers a response to its request, and gives back any other message with its bytes on one line.
pub(super) fn respond_or_pass(link: &dyn Link, mut bytes: Vec<u8>) -> Option<(Message, Vec<u8>)> {
    let message = match Message::parse(&bytes) {
        Ok(message) => message,
        Err(error) => {
            tracing::warn!(
                "the server sent something that is dropped: {}",
                crate::json::excerpt(&String::from_utf8_lossy(&bytes))
            );
            link.waiting().fail(&error.id(), "sent a malformed response");
            return None;
        }
    };
    // In valid JSON these can only be white space.
    bytes.retain(|byte| !matches!(byte, b'\n' | b'\r'));
    if message.method().is_some() {
        return Some((message, bytes));
    }
    link.waiting().deliver(Response { message, bytes });
    None
}
