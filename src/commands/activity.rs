//! `qk activity`.

use std::process::ExitCode;

use qkernel_charter::{AgentId, Visible};
use qkernel_fronts::{Activity, CallSeen, Spending};
use serde_json::json;

use super::gateway::OBSERVING;
use crate::config::{Config, Connection};
use crate::output::Output;

/// Show what an agent is doing on this host, and how to stop it
#[derive(clap::Args)]
#[command(after_help = "Example:\n  qk activity tenant-a/clerk")]
pub(crate) struct Args {
    /// The agent, as principal/name
    agent: AgentId,

    /// How many recent calls to show
    #[arg(long, value_name = "N", default_value_t = 20)]
    last: usize,

    #[command(flatten)]
    connection: Connection,
}

pub(super) async fn run(args: Args, config: &Config, output: Output) -> anyhow::Result<ExitCode> {
    let agent = &args.agent;
    let client = args.connection.client(config, Some(agent.as_str()))?;
    let activity = client.activity(agent.as_str(), args.last).await?;
    let ways = ways_to_stop(agent, &activity, config);

    let mut lines = Vec::from_iter(activity.observing.then(|| OBSERVING.to_owned()));
    lines.push(
        activity.mandate.as_ref().map_or_else(|| format!("{agent} has no mandate"), spending),
    );
    lines.extend(
        activity.stopped_by.iter().map(|it| format!("It is STOPPED, by a stop on {}", Visible(it))),
    );
    for (title, calls) in [("Running", &activity.running), ("Recent", &activity.recent)] {
        lines.push(format!("\n{title}{}", if calls.is_empty() { ": none" } else { "" }));
        lines.extend(calls.iter().map(call));
    }
    lines.extend((!ways.is_empty()).then(|| "\nTo stop it".into()));
    lines.extend(ways.iter().map(|(command, who)| format!("  {command}\n      {who}")));

    let mut json = json!(activity);
    let commands: Vec<_> = ways.iter().map(|(command, _)| command).collect();
    json.as_object_mut().map(|fields| fields.insert("to_stop".into(), json!(commands)));
    output.result(&json, lines.join("\n"))?;
    Ok(ExitCode::SUCCESS)
}

/// The quickest first. A revocation needs one signature, but does not hold an agent that is only observed.
fn ways_to_stop(
    agent: &AgentId,
    activity: &Activity,
    config: &Config,
) -> Vec<(String, &'static str)> {
    if activity.stopped_by.is_some() {
        return Vec::new();
    }
    let is_native = config.realm.as_ref().is_some_and(|realm| realm.as_str() == agent.principal());
    let is_live = activity.mandate.as_ref().is_some_and(|mandate| mandate.standing == "live");
    let revoke = (is_live && !is_native && !activity.observing).then(|| {
        (
            format!("qk mandate revoke {agent} --as {}", agent.principal()),
            "its principal alone; it holds from the next block",
        )
    });
    let stop = (
        format!("qk break-glass {agent}"),
        "an emergency quorum of seats; it holds at once on each host that is told",
    );
    revoke.into_iter().chain([stop]).collect()
}

fn spending(mandate: &Spending) -> String {
    let Spending { mandate: reference, standing, expiry, unit, amount, anchored, here, .. } =
        mandate;
    let first = format!("Mandate {reference} is {standing}, and its expiry is {expiry}");
    let second = format!(
        "Of {amount} {unit}, {here} are spent or reserved here; all hosts have anchored {anchored}"
    );
    format!("{}\n{}", Visible(&first), Visible(&second))
}

fn call(call: &CallSeen) -> String {
    let mut line = format!("  {}  {:9}  {}", call.time, call.state, call.request);
    line.extend((call.cost > 0).then(|| format!("  cost {}", call.cost)));
    line.extend(call.run.iter().map(|run| format!("  run {run}")));
    line.extend(call.reason.iter().map(|reason| format!("  ({reason})")));
    Visible(&line).to_string()
}
