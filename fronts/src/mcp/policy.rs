//! What each method of MCP needs, and what each list may show.

use serde_json::{Value, json};
use url::Url;

use super::Proxy;
use super::mapping::{Rule, segment};
use super::message::Message;
use crate::plan::Plan;
use crate::resource;
use crate::walk::Bounds;

/// How the proxy treats a client's request.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Treatment {
    Pass,
    /// It holds a permit until its result.
    Call,
    /// It is checked and recorded, but may outlast any permit.
    Subscribe,
    /// Its result has a list under this key.
    List(&'static str),
    /// It names a task, which must be one of this agent's.
    Task,
}

impl Treatment {
    pub(super) fn of(method: &str) -> Option<Self> {
        Some(match method {
            "initialize" | "server/discover" | "ping" => Self::Pass,
            "logging/setLevel" | "resources/unsubscribe" => Self::Pass,
            "tools/call" | "prompts/get" | "resources/read" | "completion/complete" => Self::Call,
            "resources/subscribe" | "subscriptions/listen" => Self::Subscribe,
            "tools/list" => Self::List("tools"),
            "prompts/list" => Self::List("prompts"),
            "resources/list" => Self::List("resources"),
            "resources/templates/list" => Self::List("resourceTemplates"),
            "tasks/list" => Self::List("tasks"),
            "tasks/get" | "tasks/update" | "tasks/result" | "tasks/cancel" => Self::Task,
            _ => return None,
        })
    }
}

impl Proxy {
    /// What a client's request needs. It is rewritten to say exactly that.
    pub(super) fn plan(&self, request: &mut Message) -> Plan {
        let mut plan = Plan::default();
        match request.method().unwrap_or_default() {
            "tools/call" => plan = self.plan_named("mcp.call", request),
            "prompts/get" => plan = self.plan_named("mcp.prompt", request),
            "completion/complete" => plan.need(format!("mcp.complete:{}", self.name)),
            "subscriptions/listen" => {
                match request.0.pointer_mut("/params/notifications/resourceSubscriptions") {
                    Some(Value::Array(uris)) => {
                        uris.iter_mut().for_each(|it| self.plan_read(it, &mut plan))
                    }
                    Some(other) => self.plan_read(other, &mut plan),
                    None => {}
                }
            }
            _ => self.plan_read(request.param_mut("uri").unwrap_or(&mut Value::Null), &mut plan),
        }
        if request.has_lookalike_keys() {
            plan.object("two of its keys differ only in case".into());
        }
        plan
    }

    /// What the server needs to ask this of the client.
    pub(super) fn plan_of_server(&self, method: &str) -> Option<Plan> {
        let action = match method {
            "sampling/createMessage" => "mcp.sample",
            "elicitation/create" => "mcp.elicit",
            "roots/list" => "mcp.roots",
            _ => return None,
        };
        Some(Plan::of(format!("{action}:{}", self.name)))
    }

    /// Whether the agent could use an item of the list under `key`.
    pub(super) fn shows(&self, key: &str, item: &Value, bounds: &Bounds) -> bool {
        let is_allowed = |plan: Plan| {
            plan.objection.is_none() && !plan.requests.iter().any(|request| bounds.denies(request))
        };
        let is_usable = |action| match self.rule(action, item.get("name")) {
            Some(rule) => rule.is_usable(bounds),
            None => is_allowed(self.plan_unmapped(action, item.get("name"))),
        };
        match key {
            _ if bounds.is_observing => true,
            "tools" => is_usable("mcp.call"),
            "prompts" => is_usable("mcp.prompt"),
            "resources" => {
                let mut plan = Plan::default();
                self.plan_read(&mut item.get("uri").cloned().unwrap_or_default(), &mut plan);
                is_allowed(plan)
            }
            _ => {
                let template = item.get("uriTemplate").and_then(Value::as_str).unwrap_or_default();
                let widest = match template.split(':').next().unwrap_or_default() {
                    "file" => "fs.read".to_owned(),
                    scheme => format!("mcp.read:{}/{scheme}", self.name),
                };
                widest
                    .parse()
                    .is_ok_and(|it| bounds.allow.iter().any(|own| own.intersect(&it).is_some()))
            }
        }
    }

    fn plan_named(&self, action: &str, request: &mut Message) -> Plan {
        match self.rule(action, request.param("name")) {
            Some(rule) => {
                self.mapping.plan(rule, request.param_mut("arguments").unwrap_or(&mut json!({})))
            }
            None => self.plan_unmapped(action, request.param("name")),
        }
    }

    fn plan_unmapped(&self, action: &str, name: Option<&Value>) -> Plan {
        let server = format!("{action}:{}", self.name);
        match segment("name", name) {
            Ok(name) => Plan::of(format!("{server}/{name}")),
            Err(why) => Plan { objection: Some(why), ..Plan::of(server) },
        }
    }

    fn rule(&self, action: &str, name: Option<&Value>) -> Option<&Rule> {
        let rules = if action == "mcp.call" { &self.mapping.tools } else { &self.mapping.prompts };
        rules.get(name?.as_str()?)
    }

    /// A `file:` URI is a file. Any other is `mcp.read:<server>/<scheme>/<host>/<path>`.
    fn plan_read(&self, uri: &mut Value, plan: &mut Plan) {
        let mut checked = || -> Result<Option<Url>, String> {
            let url = uri.as_str().and_then(|it| Url::parse(it).ok()).ok_or("it is not a URI")?;
            if url.scheme() == "file" {
                let path = url.to_file_path().map_err(|()| "it is a file on another machine")?;
                return Ok(plan.file("fs.read", &path).and_then(|it| Url::from_file_path(it).ok()));
            }
            let rest = resource::host_and_path(&url).map_err(|why| why.to_string())?;
            plan.need(format!(
                "mcp.read:{}/{}/{}",
                self.name,
                url.scheme(),
                rest.trim_start_matches('/')
            ));
            Ok(Some(url))
        };
        match checked() {
            Ok(Some(url)) => *uri = String::from(url).into(),
            Ok(None) => {}
            Err(why) => {
                plan.need(format!("mcp.read:{}", self.name));
                plan.object(why);
            }
        }
    }
}
