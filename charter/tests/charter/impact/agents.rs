//! Which agents gain or lose what.

use qkernel_charter::{Impact, Outlook};
use qkernel_scenario::*;
use serde_json::json;

use super::{outlook_after, outlook_of};
use crate::shorthand::*;

fn shown(impact: &Impact) -> String {
    let lists = [
        ("gains", texts(&impact.gains)),
        ("loses", texts(&impact.loses)),
        ("keeps", texts(&impact.keeps)),
        ("+deny", texts(&impact.deny.added)),
        ("-deny", texts(&impact.deny.removed)),
        ("+escalate", texts(&impact.escalate.added)),
        ("-escalate", texts(&impact.escalate.removed)),
        ("+host", texts(&impact.hosts.added)),
        ("-host", texts(&impact.hosts.removed)),
    ];
    let items =
        lists.iter().flat_map(|(name, items)| items.iter().map(move |it| format!("{name} {it}")));
    texts(items).join(", ")
}

/// What `agent` is told, or `unlisted`.
fn on(agent: &str, outlook: &Outlook) -> String {
    let impact = outlook.impact.iter().find(|impact| impact.agent.as_str() == agent);
    impact.map_or_else(|| "unlisted".to_owned(), shown)
}

#[test]
fn an_act_lists_exactly_the_agents_whose_authority_it_moves() {
    let mut story = Story::founded();
    story.commission(CLERK, "md-1", &["fs.read:/data", "net.get"]);
    story.commission("tenant-b/clerk", "md-1", &["fs.*"]);
    story.commission("tenant-a/idle", "md-2", &[]);
    for (act, expected) in [
        (part("net", &["net.get"]), ["gains net.get", "unlisted"]),
        (
            with(part("base", &["fs.read:/data/q1"]), json!({"deny": ["fs.*:**/.env"]})),
            [
                "loses fs.read:/data, keeps fs.read:/data/q1",
                "loses fs.read, keeps fs.read:/data/q1",
            ],
        ),
        (part("base", &["fs.*"]), ["-deny fs.*:**/.env"; 2]),
        (
            with(part("more", &[]), json!({"deny": ["fs.read:/etc", "fs.*:**/.env"]})),
            ["unlisted", "+deny fs.read:/etc"],
        ),
        (
            with(part("more", &[]), json!({"escalate": ["fs.read:/data/hr", "pay.send"]})),
            ["+escalate fs.read:/data/hr"; 2],
        ),
        (
            json!({"type": "principal", "account": CAPPED_TENANT, "kind": "tenant"}),
            ["unlisted", "gains fs.*"],
        ),
        (break_glass("principal:tenant-a"), ["loses fs.read:/data", "unlisted"]),
        (break_glass("host:acme-host"), ["-host acme-host"; 2]),
        (break_glass("host:stranger"), ["unlisted"; 2]),
        (json!({"type": "remove", "host": SECOND_HOST}), ["-host spare-host"; 2]),
        (json!({"type": "host", "account": STRANGER, "key": ZEROS}), ["+host stranger"; 2]),
        (
            json!({"type": "upgrade", "protocol": 2, "document": ZEROS}),
            ["loses fs.read:/data", "loses fs.read"],
        ),
        (json!({"type": "remove", "enclave": ENCLAVE}), ["unlisted"; 2]),
    ] {
        let outlook = outlook_of(&story, act.clone());
        assert_eq!([on(CLERK, &outlook), on("tenant-b/clerk", &outlook)], expected, "{act}");
        assert_eq!(on("tenant-a/idle", &outlook), "unlisted", "{act}");
    }
}

#[test]
fn a_mandate_shows_its_agents_gains_filters_and_hosts() {
    let mut story = Story::founded();
    let terms = |id, more| with(mandate(CLERK, id, &["fs.read"]), more);
    for (body, expected) in [
        (terms("md-1", json!({})), "gains fs.read, +deny fs.*:**/.env"),
        (terms("md-2", json!({})), "unlisted"),
        (
            terms("md-3", json!({"hosts": [HOST], "escalate": ["fs.read:/hr"]})),
            "+escalate fs.read:/hr, -host spare-host",
        ),
        (terms("md-4", json!({"hosts": [HOST]})), "-escalate fs.read:/hr"),
        (terms("md-5", json!({"capabilities": []})), "loses fs.read"),
        (terms("md-6", json!({"hosts": [HOST]})), "gains fs.read, +deny fs.*:**/.env"),
        (revoke("md-6"), "loses fs.read"),
    ] {
        assert_eq!(on(CLERK, &outlook_after(&mut story, Draft::new(&[TENANT], body))), expected);
    }
}
