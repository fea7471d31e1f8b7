//! `qk audit mirror`.

use qkernel_scenario::{TENANT, mandate};
use qkernel_sql::{Database, PrivatePostgres, Schema};
use serde_json::Value;

use super::rig::*;
use crate::harness::eventually;

/// Runs a mirror until it has all of the chain so far.
pub(super) fn fill(rig: &Rig, url: &str) {
    let (_mirror, head) =
        (rig.home.start(&format!("mirror run --database '{url}'")), rig.chain.head());
    eventually("the mirror catches up", || {
        let status = rig.home.qk(&format!("mirror status --database '{url}' --json")).stdout;
        let block = serde_json::from_str::<Value>(&status).ok()?["block"].as_u64()?;
        (block >= head.into()).then_some(())
    });
}

#[test]
fn each_edited_row_of_a_mirror_is_named_though_its_digest_is_right() {
    let (rig, postgres) = (Rig::new(), PrivatePostgres::temporary().unwrap());
    rig.home.qk("audit replay --export early.jsonl").exits(0);
    let scout = rig.send(&[TENANT], mandate("tenant-a/scout", "md-2", &["fs.read"]));
    let rejected = rig.send(&[TENANT], mandate("tenant-a/scout", "md-2", &["fs.write"]));
    let guard = rig.send(&[TENANT], mandate("tenant-a/guard", "md-3", &["fs.read"]));
    let porter = rig.send(&[TENANT], mandate("tenant-a/porter", "md-4", &["fs.read"]));
    let url = postgres.url();
    fill(&rig, &url);
    let audit = |more: &str| rig.home.qk(&format!("audit mirror --database '{url}' {more}"));
    assert!(audit("").exits(0).stdout.starts_with("every row is right"));
    audit("--history early.jsonl").exits(3);

    let edit = |edits: String| {
        rig.runtime.block_on(async {
            let client = Database::new(&url, Schema::default()).unwrap().connect().await.unwrap();
            client.batch_execute(&edits).await.unwrap();
        })
    };

    edit(format!(
        "UPDATE qk.stored_entries SET explanation = 'a typo' WHERE block = {}",
        rejected.block
    ));
    let reworded = format!("stored_entries {} 0: reworded in explanation\n", rejected.block);
    assert!(audit("").exits(3).stdout.starts_with(&reworded));

    edit(format!(
        "UPDATE qk.stored_entries SET signer = 'tenant-b', subjects = '{{}}', explanation = 'a typo',
             raw = textsend(json), json = replace(json, 'md-4', 'md-5') WHERE block = {};
         UPDATE qk.stored_principals SET ceiling = NULL WHERE key = 'tenant-b';
         DELETE FROM qk.stored_agents WHERE key = '{CLERK}';
         INSERT INTO qk.stored_hosts VALUES ('rogue-host', '00');
         UPDATE qk.stored_entries SET json = replace(json, 'fs.read', 'fs.*') WHERE block = {};
         UPDATE qk.stored_entries SET rejection = NULL WHERE block = {};
         DELETE FROM qk.stored_entries WHERE block = {}",
        porter.block, scout.block, rejected.block, guard.block
    ));
    let text = audit("").exits(1).stdout;
    let mut lines: Vec<&str> = text.lines().collect();
    assert!(lines.pop().unwrap().ends_with(": 7"), "{text}");
    assert_eq!(
        lines,
        [
            &format!("stored_entries {} 0: edited in json", scout.block),
            &format!("stored_entries {} 0: surplus", rejected.block),
            &format!("stored_entries {} {}: missing", guard.block, guard.id()),
            &format!(
                "stored_entries {} 0: edited in json, signer, subjects, explanation",
                porter.block
            ),
            "stored_principals tenant-b: edited in ceiling",
            "stored_hosts rogue-host: surplus",
            "stored_agents tenant-a/clerk: missing",
        ]
    );
}
