//! The schema as a whole: rights, notifications, migrations and limits.

use std::future::poll_fn;

use qkernel_charter::{Realm, Time};
use qkernel_haf_app::{FeedSource, Mirror, Origin, uninstall};
use qkernel_history::Follower;
use qkernel_scenario::*;
use qkernel_sql::{Database, MirrorFeed};
use serde_json::json;
use tokio_postgres::error::SqlState;
use tokio_postgres::{AsyncMessage, NoTls};

use crate::rig::{Chain, Rig, Running, Server, failure, origin};

async fn founded(server: &Server) -> (Rig, Story) {
    let (rig, mut story) = (Rig::start(server.database("qk")).await, Story::founded());
    story.commission("tenant-a/clerk", "md-1", &["fs.read"]);
    rig.show(&story).await;
    (rig, story)
}

#[tokio::test]
async fn a_reader_can_read_and_follow_everything_and_change_nothing() {
    let server = Server::new().await;
    let (rig, story) = founded(&server).await;
    rig.database.schema().admit_reader(&rig.sql, "An analyst").await.unwrap();
    rig.sql.batch_execute(r#"ALTER ROLE "An analyst" LOGIN PASSWORD 'secret'"#).await.unwrap();
    let url = format!("postgres://An%20analyst:secret@{}", server.url.split_once('@').unwrap().1);
    let database = Database::new(&url, rig.database.schema().clone()).unwrap();
    let reader = database.connect().await.unwrap();

    let mut host =
        Follower::new(MirrorFeed::new(database.clone()), Realm::new(REALM.parse().unwrap(), None));
    assert_eq!(host.sync().await.unwrap().realm.digest(), story.realm.digest());
    let grant = reader.query_one("SELECT * FROM qk.effective_grant('tenant-a/clerk')", &[]).await;
    assert_eq!(grant.unwrap().get::<_, &str>("capability"), "fs.read");

    let mut forbidden =
        ["CREATE TABLE qk.mine ()", "DROP SCHEMA qk CASCADE", "DROP FUNCTION qk.check"]
            .map(String::from)
            .to_vec();
    let relations = "SELECT oid::regclass::text, relkind = 'r', pg_relation_is_updatable(oid, false) > 0,
                            (SELECT attname::text FROM pg_attribute WHERE attrelid = c.oid AND pg_column_is_updatable(c.oid, attnum, false) LIMIT 1)
                     FROM pg_class c WHERE relnamespace = 'qk'::regnamespace AND relkind IN ('r', 'v')";
    for row in rig.sql.query(relations, &[]).await.unwrap() {
        let name: &str = row.get(0);
        reader.batch_execute(&format!("TABLE {name}")).await.unwrap();
        if row.get(1) {
            forbidden.extend([format!("TRUNCATE {name}"), format!("DROP TABLE {name}")]);
            forbidden.push(format!("BEGIN; LOCK {name} IN SHARE MODE"));
        }
        if row.get(2) {
            forbidden.extend([
                format!("DELETE FROM {name}"),
                format!("INSERT INTO {name} DEFAULT VALUES"),
            ]);
            forbidden.push(format!("UPDATE {name} SET {} = NULL", row.get::<_, &str>(3)));
        }
    }
    for statement in forbidden {
        let refusal = reader.batch_execute(&statement).await.unwrap_err();
        assert_eq!(refusal.code(), Some(&SqlState::INSUFFICIENT_PRIVILEGE), "{statement}");
        reader.batch_execute("ROLLBACK").await.unwrap();
    }
    assert_eq!(
        rig.rows("SELECT FROM pg_proc WHERE prosecdef AND pronamespace = 'qk'::regnamespace").await,
        json!([])
    );
    let error = failure(Running::start(&database, rig.chain.feed())).await;
    assert!(error.contains("needs the schema's owner"), "{error}");
}

#[tokio::test]
async fn no_reader_is_admitted_while_every_role_may_create_functions_in_public() {
    let server = Server::new().await;
    let (rig, _) = founded(&server).await;
    let schema = rig.database.schema();
    // The default of Postgres 14, which an upgrade keeps.
    rig.sql.batch_execute("GRANT CREATE ON SCHEMA public TO PUBLIC").await.unwrap();
    let error = schema.admit_reader(&rig.sql, "late_reader").await.unwrap_err().to_string();
    let remedy = "REVOKE CREATE ON SCHEMA public FROM PUBLIC";
    assert!(error.contains(remedy), "{error}");

    rig.sql.batch_execute(remedy).await.unwrap();
    schema.admit_reader(&rig.sql, "late_reader").await.unwrap();
}

#[tokio::test]
async fn listeners_hear_of_each_change_and_of_an_empty_block_only_on_the_progress_channel() {
    let server = Server::new().await;
    let (rig, mut story) = founded(&server).await;
    let (listener, mut connection) = tokio_postgres::connect(&server.url, NoTls).await.unwrap();
    let (sender, mut notices) = tokio::sync::mpsc::unbounded_channel();
    tokio::spawn(async move {
        while let Some(Ok(message)) = poll_fn(|context| connection.poll_message(context)).await {
            if let AsyncMessage::Notification(notice) = message {
                sender.send(notice).unwrap();
            }
        }
    });
    listener.batch_execute("LISTEN qk; LISTEN qk_progress; LISTEN mark").await.unwrap();
    // Notifications come in the order of their commits, so the mark follows all that the mirror sent.
    let mut heard = async |settled: &Story, newest: &Story| {
        rig.show_with_tail(settled, newest).await;
        rig.sql.batch_execute("NOTIFY mark").await.unwrap();
        let mut channels = Vec::new();
        while let Some(notice) = notices.recv().await.filter(|notice| notice.channel() != "mark") {
            let payload = json!({"block": settled.block, "digest": settled.realm.digest()});
            assert_eq!(notice.payload(), payload.to_string());
            channels.push(notice.channel().to_owned());
        }
        channels
    };
    story.wait(3);
    assert_eq!(heard(&story, &story).await, ["qk_progress"]);
    story.commission("tenant-a/clerk", "md-2", &["fs.*"]);
    assert_eq!(heard(&story, &story).await, ["qk_progress", "qk"]);

    let mut newest = story.clone();
    newest.propose(&[OPS, VENDOR], json!({"type": "break_glass", "target": "realm"})).unwrap();
    for tail in [&newest, &story] {
        assert_eq!(heard(&story, tail).await, ["qk_progress", "qk"]);
    }
}

#[tokio::test]
async fn check_denies_while_the_mirror_is_empty_behind_or_on_a_clock_that_was_turned_back() {
    let server = Server::new().await;
    let database = server.database("qk");
    origin().install(&mut database.connect().await.unwrap(), database.schema()).await.unwrap();
    let rig = Rig::start(database).await;
    let reason = async || rig.reason("tenant-a/clerk", "fs.read:/a").await;
    assert_eq!(reason().await, "stale");

    let mut story = Story::unfounded("2020-01-01T00:00:00Z".parse().unwrap());
    story.apply(genesis(TIMELOCK, &founding_acts())).unwrap();
    story.commission("tenant-a/clerk", "md-1", &["fs.read"]);
    rig.show(&story).await;
    assert_eq!(reason().await, "stale");
    assert_eq!(rig.rows("SELECT * FROM qk.effective_grant('tenant-a/clerk')").await, json!([]));

    story.wait("2031-01-01T00:00:00Z".parse::<Time>().unwrap().seconds_since(story.time));
    rig.show(&story).await;
    assert_eq!(reason().await, "granted");

    // Blocks keep coming, but none becomes final.
    let mut newest = story.clone();
    newest.wait(121);
    rig.show_with_tail(&story, &newest).await;
    assert_eq!(reason().await, "stale");
    rig.show(&newest).await;
    assert_eq!(reason().await, "granted");

    let turn_back = "UPDATE qk.stored_status SET head_seen_at = head_seen_at + interval '1 hour'";
    rig.sql.batch_execute(turn_back).await.unwrap();
    assert_eq!(reason().await, "stale");
}

#[tokio::test]
async fn a_known_signers_flood_keeps_only_its_latest_thousand_rejections() {
    let server = Server::new().await;
    let (rig, mut story) = founded(&server).await;
    story.send(&[OPS], json!({"type": "nonsense"})).unwrap_err();
    for round in 0..2 {
        for number in 0..800 {
            for signer in [TENANT, STRANGER] {
                story.send(&[signer], json!({"junk": [round, number]})).unwrap_err();
            }
        }
        rig.show(&story).await;
    }
    let kept = "SELECT signer, count(*) FROM qk.entries WHERE NOT accepted GROUP BY 1 ORDER BY 1";
    assert_eq!(
        rig.rows(kept).await,
        json!([{"signer": OPS, "count": 1}, {"signer": TENANT, "count": 1000}])
    );
    assert_eq!(qkernel_haf_app::rebuild(&rig.database).await.unwrap().digest, story.realm.digest());
}

#[tokio::test]
async fn one_database_holds_two_realms_and_a_schema_refuses_any_other() {
    let server = Server::new().await;
    let (rig, story) = founded(&server).await;
    let other = Origin::new("other-council".parse().unwrap(), None, "test");
    let mut theirs = Story::unfounded(story.time);
    theirs.realm = Realm::new("other-council".parse().unwrap(), None);
    let founding = json!({"type": "genesis", "realm": "other-council", "charter": charter(60)});
    theirs.send(&[&["other-council"], &SEATS[..]].concat(), founding).unwrap();

    let (chain, database) = (Chain::default(), server.database("other"));
    let mirror =
        Running::of(Mirror::new(database.clone(), other.clone(), FeedSource(chain.feed())));
    let beside = Rig { chain, mirror, sql: database.connect().await.unwrap(), database };
    beside.show(&theirs).await;
    assert_eq!(beside.differences(&theirs.realm).await, [""; 0]);
    assert_eq!(rig.differences(&story.realm).await, [""; 0]);

    let pinned = Origin::new(REALM.parse().unwrap(), Some(theirs.entries[0].id()), "test");
    let elsewhere = Origin::new(REALM.parse().unwrap(), None, "mainnet");
    for (origin, words) in [(other, "the realm"), (pinned, "the genesis"), (elsewhere, "the chain")]
    {
        let mirror = Mirror::new(rig.database.clone(), origin, FeedSource(rig.chain.feed()));
        let error = failure(Running::of(mirror)).await;
        assert!(error.contains(&format!("this schema mirrors {words}")), "{error}");
    }
}

#[tokio::test]
async fn a_later_releases_schema_a_running_mirrors_and_somebody_elses_are_left_alone() {
    let server = Server::new().await;
    let (rig, _) = founded(&server).await;
    assert!(
        uninstall(&rig.database).await.unwrap_err().to_string().contains("a mirror is writing")
    );

    let later = "INSERT INTO qk.stored_migrations SELECT 99, 'later', applied_on, checksum FROM qk.stored_migrations LIMIT 1;
                 CREATE SCHEMA shop; CREATE TABLE shop.orders ()";
    rig.sql.batch_execute(later).await.unwrap();
    let error = failure(Running::start(&rig.database, rig.chain.feed())).await;
    assert!(error.contains("made by another release"), "{error}");

    let shop = server.database("shop");
    let error = failure(Running::start(&shop, rig.chain.feed())).await;
    assert!(error.contains("holds something other than a mirror"), "{error}");
    assert_eq!(uninstall(&shop).await.unwrap_err().to_string(), error);
    rig.sql.batch_execute("TABLE shop.orders").await.unwrap();
}
