//! Calls that outlive their first response: those that ask for input, and tasks.

use std::collections::VecDeque;
use std::sync::Arc;

use parking_lot::Mutex;
use qkernel_charter::Hash;
use serde_json::{Map, Value};

use super::Proxy;
use super::admission::Held;
use super::exchange::ending_of;
use super::link::Link;
use super::message::Message;
use crate::{Ending, Finish};

/// Oldest first. The gateway times out the permit of one that is pushed out.
#[derive(Default)]
pub(super) struct Continuations {
    repeats: Mutex<VecDeque<(Held, Option<Value>)>>,
    tasks: Mutex<VecDeque<Task>>,
}

struct Task {
    id: String,
    /// Until its end is reported.
    permit: Option<String>,
    stopped: Option<String>,
}

impl Proxy {
    /// Keeps the permit if the response says that the call goes on, and else gives it back.
    pub(super) fn carry_on(
        self: &Arc<Self>,
        link: &Arc<dyn Link>,
        request: &Message,
        response: &Message,
        held: Held,
    ) -> Result<(), String> {
        let kind = response.text("/result/resultType");
        if kind == Some("input_required") {
            let state = response.0.pointer("/result/requestState").cloned();
            keep(&self.continuations.repeats, (held, state));
            return Ok(());
        }
        let current = response.text("/result/taskId").filter(|_| kind == Some("task"));
        let Some(id) = current.or(response.text("/result/task/taskId")).map(str::to_owned) else {
            return Err(held.permit);
        };
        let task = Task { id: id.clone(), permit: Some(held.permit.clone()), stopped: None };
        keep(&self.continuations.tasks, task);
        let (proxy, link) = (Arc::clone(self), Arc::clone(link));
        let params = request.own_params(Map::from_iter([("taskId".into(), id.clone().into())]));
        tokio::spawn(async move {
            let why = proxy.delegate.stopped(&held.permit).await;
            let stop = |task: &mut Task| task.permit.take().inspect(|_| task.stopped = Some(why));
            if let Some(permit) = proxy.with_task(&id, stop).flatten() {
                if let Err(why) = link.ask("tasks/cancel", params).await {
                    tracing::warn!("a task that must stop may run on, since the server {why}");
                }
                proxy.finish(Finish::new(permit, Ending::Cancelled)).await;
            }
        });
        Ok(())
    }

    /// The permit of the call that this request repeats with the input that was asked for.
    pub(super) fn take_repeat(&self, call: Hash, request: &Message) -> Option<String> {
        let state = request.param("requestState");
        state.or(request.param("inputResponses"))?;
        let mut repeats = self.continuations.repeats.lock();
        let place = repeats.iter().position(|it| it.0.call == call && it.1.as_ref() == state)?;
        Some(repeats.remove(place)?.0.permit)
    }

    pub(super) fn check_task(&self, request: &Message) -> Result<(), String> {
        let id = request.text("/params/taskId").filter(|_| !request.has_lookalike_keys());
        match id.and_then(|id| self.with_task(id, |task| task.stopped.clone())) {
            None => Err("This agent has no such task.".into()),
            Some(Some(why)) => Err(format!("The task was cancelled: {why}.")),
            Some(None) => Ok(()),
        }
    }

    pub(super) fn has_task(&self, item: &Value) -> bool {
        item.get("taskId").and_then(|id| self.with_task(id.as_str()?, |_| ())).is_some()
    }

    /// The task's outcome, if this response is the first to show it.
    pub(super) fn note_task(&self, request: &Message, response: &Message) -> Option<Finish> {
        let ending = match response.text("/result/status") {
            _ if request.method() == Some("tasks/result") => ending_of(response),
            Some("completed")
                if response.0.pointer("/result/result/isError") == Some(&true.into()) =>
            {
                Ending::Failed
            }
            Some("completed") => Ending::Succeeded,
            Some("failed") => Ending::Failed,
            Some("cancelled") => Ending::Cancelled,
            _ => return None,
        };
        let permit =
            self.with_task(request.text("/params/taskId")?, |task| task.permit.take())??;
        Some(Finish::new(permit, ending).with_output(&response.0.to_string()))
    }

    fn with_task<T>(&self, id: &str, work: impl FnOnce(&mut Task) -> T) -> Option<T> {
        self.continuations.tasks.lock().iter_mut().rfind(|task| task.id == id).map(work)
    }
}

fn keep<T>(list: &Mutex<VecDeque<T>>, item: T) {
    let mut list = list.lock();
    if list.len() >= 1024 {
        list.pop_front();
    }
    list.push_back(item);
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_oldest_of_over_1024_calls_that_go_on_is_forgotten() {
        let list = Mutex::default();
        (0..1025).for_each(|call| keep(&list, call));
        assert!(list.into_inner().into_iter().eq(1..1025));
    }
}
