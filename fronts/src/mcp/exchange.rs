//! A request that the server has, until its response or a stop.

use std::sync::Arc;
use std::time::Duration;

use serde_json::{Value, json};
use tokio::sync::oneshot;

use super::Proxy;
use super::admission::Held;
use super::link::{Link, Response};
use super::message::Message;
use super::policy::Treatment;
use crate::delegate::no_answer;
use crate::{Ending, Error, Finish};

pub(super) struct Exchange {
    pub(super) proxy: Arc<Proxy>,
    pub(super) link: Arc<dyn Link>,
    pub(super) request: Message,
    pub(super) treatment: Treatment,
    pub(super) held: Option<Held>,
    pub(super) response: oneshot::Receiver<Response>,
}

impl Exchange {
    /// Hands `reply` what the client gets, unless the client cancelled, and then reports the outcome.
    pub(super) async fn conclude(mut self, reply: impl AsyncFnOnce(Vec<u8>)) {
        let must_stop = must_stop(&self.proxy, self.held.as_ref(), self.treatment);
        let ended = tokio::select! {
            biased;
            response = &mut self.response => Ok(response.ok()),
            why = must_stop => Err(why),
        };
        let mut finish = self.held.as_ref().map(|it| Finish::new(&it.permit, Ending::Cancelled));
        match ended {
            Ok(Some(response)) => match self.review(response, &mut finish).await {
                Ok(bytes) => reply(bytes).await,
                Err(why) => reply(self.request.refusal(&why).to_bytes()).await,
            },
            Ok(None) => {}
            Err(why) => {
                self.link.waiting().give_up(&self.request.id());
                let refusal = self.request.refusal(&format!("The call was cancelled: {why}."));
                // Neither side may hold the other up by not reading.
                let cancel = self.link.cancel(self.request.id(), &why);
                let _ =
                    tokio::join!(tokio::time::timeout(GRACE, cancel), reply(refusal.to_bytes()));
            }
        }
        if let Some(finish) = finish {
            self.proxy.finish(finish).await;
        }
    }

    /// What the client may see of a response. `finish` becomes the outcome, or none if the call goes on.
    async fn review(
        &mut self,
        response: Response,
        finish: &mut Option<Finish>,
    ) -> Result<Vec<u8>, String> {
        let Response { mut message, bytes } = response;
        let asked = message.0.pointer("/result/inputRequests").and_then(Value::as_object);
        for request in asked.into_iter().flat_map(|requests| requests.values()) {
            self.proxy.check_server_request(request).await?;
        }
        if let (Treatment::List(key), Some(result)) = (self.treatment, message.0.get_mut("result"))
        {
            self.filter(key, result).await.map_err(no_answer)?;
            return Ok(message.to_bytes());
        }
        if self.treatment == Treatment::Task {
            *finish = self.proxy.note_task(&self.request, &message);
        } else if let Some(held) = self.held.take() {
            let going_on = self.proxy.carry_on(&self.link, &self.request, &message, held);
            let output = || String::from_utf8_lossy(&bytes);
            *finish = going_on
                .err()
                .map(|it| Finish::new(it, ending_of(&message)).with_output(&output()));
        }
        Ok(bytes)
    }

    async fn filter(&self, key: &str, result: &mut Value) -> Result<(), Error> {
        let (proxy, (bounds, grant)) = (&self.proxy, self.proxy.delegate.bounds().await?);
        let pinned =
            grant.rules.get(&proxy.rule_name()).filter(|_| key == "tools" && !grant.observing);
        let mut measured = None;
        if let Some(pinned) = pinned {
            if self.request.param("cursor").is_none() {
                proxy.pin.doubt();
            }
            measured = proxy.measured(&*self.link, &self.request).await?;
            if measured.take_if(|it| json!(it.digest) != *pinned).is_some() {
                tracing::warn!(
                    "the server's tools are hidden: they are not as {} pins",
                    proxy.rule_name()
                );
            }
        }
        let is_shown = |item: &Value| match key {
            "tasks" => proxy.has_task(item),
            _ if pinned.is_some() && !measured.as_ref().is_some_and(|it| it.holds(item)) => false,
            _ => proxy.shows(key, item, &bounds),
        };
        let malformed = || Error::Upstream("sent a list that is not an object".into());
        let result = result.as_object_mut().ok_or_else(malformed)?;
        match result.entry(key).or_insert(Value::Null) {
            Value::Array(items) => items.retain(is_shown),
            other => *other = json!([]),
        }
        if self.request.revision().is_some() {
            let most = result.get("ttlMs").and_then(Value::as_u64).unwrap_or(0).min(LIST_TTL_MS);
            result.extend([("cacheScope".into(), "private".into()), ("ttlMs".into(), most.into())]);
        }
        Ok(())
    }
}

async fn must_stop(proxy: &Proxy, held: Option<&Held>, treatment: Treatment) -> String {
    match held {
        Some(held) => {
            // Most calls are over before a watch could matter.
            tokio::time::sleep(Duration::from_millis(5)).await;
            proxy.delegate.stopped(&held.permit).await
        }
        None if treatment == Treatment::Subscribe => std::future::pending().await,
        None => {
            tokio::time::sleep(Duration::from_secs(600)).await;
            "the server did not answer within ten minutes".into()
        }
    }
}

pub(super) fn ending_of(response: &Message) -> Ending {
    match response.0.get("result") {
        Some(result) if result.get("isError") != Some(&Value::Bool(true)) => Ending::Succeeded,
        _ => Ending::Failed,
    }
}

const GRACE: Duration = Duration::from_secs(5);
const LIST_TTL_MS: u64 = 5000;
