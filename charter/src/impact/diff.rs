//! Two states of one thing, line by line.

use serde::Serialize;
use serde_json::Value;

use crate::council::Charter;
use crate::realm::{Change, Realm};
use crate::value::Time;

/// How one thing changes.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Difference {
    /// The thing, such as `principal tenant-a`.
    pub subject: String,
    /// Each of its facts, before and after.
    pub lines: Vec<Line>,
}

/// One fact. A list has a line for each item.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Line {
    /// Whether it comes, goes or stays.
    pub edit: Edit,
    /// Its name, such as `allow` or `budget.amount`.
    pub field: String,
    /// Its value; empty where the name says it all.
    pub value: String,
}

/// What happens to a [`Line`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Edit {
    /// It is new.
    Added,
    /// It is gone.
    Removed,
    /// It stays.
    Kept,
}

impl Difference {
    pub(super) fn between(
        before: &Realm,
        after: &Realm,
        changes: &[Change],
        time: Time,
    ) -> Vec<Self> {
        let mut differences: Vec<Self> = Vec::new();
        for change in changes {
            let Some(subject) = subject(change, after) else { continue };
            let lines =
                compare(&facts(change, before, after, time), &facts(change, after, after, time));
            let is_listed = differences.iter().any(|listed| listed.subject == subject);
            if !is_listed && lines.iter().any(|line| line.edit != Edit::Kept) {
                differences.push(Self { subject, lines });
            }
        }
        differences
    }
}

impl Line {
    /// Every field of a value, as it stands.
    #[doc(hidden)]
    pub fn all_of(value: &impl Serialize) -> Vec<Self> {
        let facts = flatten(value);
        compare(&facts, &facts)
    }
}

type Fact = (String, String);

fn subject(change: &Change, realm: &Realm) -> Option<String> {
    Some(match change {
        Change::Charter => "charter".to_owned(),
        Change::Protocol => "protocol".to_owned(),
        Change::Part(name) => format!("part {name} of the platform grant"),
        Change::Principal(account) => format!("principal {account}"),
        Change::Host(account) => format!("host {account}"),
        Change::Enclave(name) => format!("enclave {name}"),
        Change::Rule(name) => format!("rule {name}"),
        Change::Mandate(it) => format!("mandate of {}", realm.mandate(it.as_str())?.terms.agent),
        Change::Stop(target) => format!("stop on {target}"),
        Change::Log(log) => format!("log {log}"),
        Change::Spending(log, mandate) => format!("spending under {mandate} in {log}"),
        Change::Proposal(_) | Change::Review(_) => return None,
    })
}

/// What `realm` holds of the thing that changed. Only `after` is sure to know a mandate's agent.
fn facts(change: &Change, realm: &Realm, after: &Realm, time: Time) -> Vec<Fact> {
    let facts = || {
        Some(match change {
            Change::Charter => charter_facts(realm.charter()?),
            Change::Protocol => vec![fact("version", realm.protocol())],
            Change::Part(name) => without(&["part"], flatten(realm.part(name.as_str())?)),
            Change::Principal(account) => {
                let principal = realm.principal(account.as_str())?;
                let mut facts = without(&["account"], flatten(principal));
                match &principal.ceiling {
                    None => facts.push(fact("no ceiling", "")),
                    Some(it) if it.is_empty() => {
                        facts.push(fact("a ceiling that allows nothing", ""))
                    }
                    Some(_) => {}
                }
                facts
            }
            Change::Host(account) => vec![fact("key", realm.host(account.as_str())?.key)],
            Change::Enclave(name) => {
                let enclave = realm.enclave(name.as_str())?;
                let mut facts = without(&["name"], flatten(enclave));
                facts.extend(enclave.measurement.is_none().then(|| fact("unattested", "")));
                facts
            }
            Change::Rule(name) => {
                let rule = realm.rule(name.as_str())?;
                vec![fact("value", &rule.value), fact("admits", &rule.domain)]
            }
            Change::Mandate(reference) => {
                let agent = &after.mandate(reference.as_str())?.terms.agent;
                let latest = realm.latest_mandate(agent.as_str());
                let terms = &latest.filter(|it| realm.standing(it, time).is_current())?.terms;
                let mut facts = without(&["agent", "principal", "reason", "prev"], flatten(terms));
                match terms.hosts.as_deref() {
                    None => facts.push(fact("on any host", "")),
                    Some([]) => facts.push(fact("on no host", "")),
                    Some(_) => {}
                }
                facts
            }
            Change::Stop(target) => realm.stop(target).map(|_| vec![fact("stopped", "")])?,
            Change::Log(log) => {
                let log = realm.log(log.as_str())?;
                let mut facts = vec![fact("size", log.size), fact("root", log.root)];
                facts.extend(log.erased.map(|_| fact("erased", "")));
                facts
            }
            Change::Spending(log, mandate) => {
                vec![fact("spent", realm.log(log.as_str())?.spent(mandate.as_str()))]
            }
            Change::Proposal(_) | Change::Review(_) => return None,
        })
    };
    facts().unwrap_or_default()
}

fn charter_facts(charter: &Charter) -> Vec<Fact> {
    let seats = charter.seats().iter();
    let seats =
        seats.map(|it| fact(&format!("seat {} ({}) weight", it.account, it.role), it.weight));
    let rest = flatten(charter).into_iter().filter(|(field, _)| !field.starts_with("seats."));
    seats.chain(rest).collect()
}

/// Lines of one field stay together: first those that were there, then the new ones.
fn compare(was: &[Fact], is: &[Fact]) -> Vec<Line> {
    let line =
        |edit, (field, value): &Fact| Line { edit, field: field.clone(), value: value.clone() };
    let old =
        was.iter().map(|it| line(if is.contains(it) { Edit::Kept } else { Edit::Removed }, it));
    let mut lines: Vec<Line> = old.collect();
    for new in is.iter().filter(|it| !was.contains(it)) {
        let kin = |line: &Line| first_word(&line.field) == first_word(&new.0);
        let place = lines.iter().rposition(kin).map_or(lines.len(), |last| last + 1);
        lines.insert(place, line(Edit::Added, new));
    }
    lines
}

fn first_word(field: &str) -> Option<&str> {
    field.split(' ').next()
}

fn flatten(value: &impl Serialize) -> Vec<Fact> {
    fn walk(path: &str, value: &Value, facts: &mut Vec<Fact>) {
        match value {
            Value::Null => {}
            Value::String(text) => facts.push(fact(path, text)),
            Value::Array(items) => items.iter().for_each(|item| walk(path, item, facts)),
            Value::Object(fields) => {
                let dot = if path.is_empty() { "" } else { "." };
                fields.iter().for_each(|(key, it)| walk(&format!("{path}{dot}{key}"), it, facts));
            }
            other => facts.push(fact(path, other)),
        }
    }
    let mut facts = Vec::new();
    walk("", &serde_json::to_value(value).unwrap_or_default(), &mut facts);
    // Escalations reach approvers in their order, so a new order must show as a change.
    let approvers = facts.iter_mut().filter(|(field, _)| field == "approvers");
    approvers.zip(1..).for_each(|((field, _), place)| *field = format!("approver {place}"));
    facts
}

fn without(fields: &[&str], mut facts: Vec<Fact>) -> Vec<Fact> {
    facts.retain(|(field, _)| !fields.contains(&field.as_str()));
    facts
}

fn fact(field: &str, value: impl ToString) -> Fact {
    (field.to_owned(), value.to_string())
}
