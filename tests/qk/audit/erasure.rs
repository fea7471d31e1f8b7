//! Erasure, on the host and in archives.

use std::fs;

use qkernel_gateway::Call;
use qkernel_record::LogKey;
use qkernel_scenario::Proxy;
use qkernel_sql::PrivatePostgres;
use serde_json::{Value, json};

use super::custody::*;
use super::rig::*;
use super::{frames, mirror};
use crate::harness::eventually;

#[test]
fn after_an_erasure_and_only_then_no_file_of_the_host_an_archive_or_the_mirror_holds_the_text_or_its_key()
 {
    let (rig, postgres) = (Rig::with_custody(), PrivatePostgres::temporary().unwrap());
    let gateway = rig.work();
    gateway
        .agent(GUEST)
        .begin(&Call::new(format!("fs.read:{}", FILES[1])).needing_approval())
        .unwrap_err();
    gateway.anchor().wait().unwrap();
    let (_archive, url) = super::archive::serve(&rig, "");
    for place in [url.as_str(), "offline"] {
        rig.home.qk(&format!("archive send --to {place}")).exits(0);
    }
    let [host, archive, offline] = ["host", "archive", "offline"].map(|it| rig.home.path(it));
    let key = *LogKey::load(rig.dir(VISIT)).unwrap().as_bytes();
    let record = frames::read(&rig.dir(VISIT)).remove(2);
    let shares = [&archive, &offline].map(|dir| {
        let shares: Value =
            serde_json::from_slice(&fs::read(dir.join(VISIT).join("shares.json")).unwrap())
                .unwrap();
        shares["splits"][0]["sealed"][0].as_str().unwrap().as_bytes().to_vec()
    });
    let secrets =
        [FILES[1].into(), hex::encode(key).into(), record.resource, record.detail, key.into()];
    let secrets = [&secrets[..], &shares].concat();
    let found_in = |dir| secrets.iter().filter(|secret| holds(dir, secret)).count();

    let erase = rig.propose(json!({"type": "erase", "log": VISIT}));
    gateway.reached(rig.chain.head()).wait().unwrap();
    assert_eq!(rig.home.qk("archive erase --dir offline --json").json()["erased"], json!([]));
    assert_eq!([&host, &archive, &offline].map(|dir| found_in(dir)), [4, 3, 3]);

    rig.commit(erase);
    eventually("the host posts its receipt", || gateway.realm().proposal(erase)?.receipt);
    eventually("the archive erases", || {
        archive.join(VISIT).join("erasure-done").exists().then_some(())
    });
    gateway.shutdown().wait().unwrap();
    assert_eq!(rig.alarms("--dir offline").pop().unwrap(), format!("not_erased {VISIT}"));
    assert!(
        rig.audit(&format!("offline/{VISIT} --scope {VISIT}"), 0)
            .contains(&"not_erased 0-6".into())
    );
    assert_eq!(rig.home.qk("archive erase --dir offline --json").json()["erased"], json!([VISIT]));
    rig.home.qk("archive send --to late").exits(0);

    mirror::fill(&rig, &postgres.url());
    assert!(holds(postgres.folder(), VISIT.as_bytes()));
    for dir in [
        &host,
        &archive,
        &offline,
        &rig.home.path("late"),
        &rig.home.path(".cache"),
        postgres.folder(),
    ] {
        assert_eq!(secrets.iter().position(|secret| holds(dir, secret)), None, "{dir:?}");
    }
    for copy in ["host", &format!("archive/{VISIT}"), &format!("offline/{VISIT}"), "late"] {
        assert_eq!(rig.audit(&format!("{copy} --scope {VISIT}"), 0), ["erased 0-6"]);
    }
    let text = rig.home.qk("audit record archive").stdout;
    assert!(text.contains("acme-exec") && text.contains("the council has its reasons"), "{text}");
    assert!(holds(&archive.join(LOG), b"qkernel-shares/1") && LogKey::load(rig.dir(LOG)).is_ok());

    let (_, unseal) = rig.propose_unseal(VISIT, 0, 1);
    rig.commit(unseal);
    rig.home.qk(&format!("unseal {unseal} --out r.age")).fails_saying(&["was erased"]);
}

#[test]
fn an_archive_erases_nothing_until_every_node_shows_the_order() {
    let rig = Rig::with_custody();
    rig.work().shutdown().wait().unwrap();
    rig.home.qk("archive send --to archive").exits(0);
    let erase = rig.propose(json!({"type": "erase", "log": VISIT}));
    let behind = rig.runtime.block_on(Proxy::start(&rig.chain));
    rig.runtime.block_on(behind.stick());
    rig.commit(erase);

    let line = format!("archive erase --node {} --node {}", rig.chain.url(), behind.url());
    rig.home.qk(&line).fails_saying(&["shows no erasure"]);
    assert!(rig.home.path("archive").join(VISIT).join("shares.json").exists());
    behind.mend();
    rig.home.qk(&line).exits(0);
    assert!(!rig.home.path("archive").join(VISIT).join("shares.json").exists());
}
