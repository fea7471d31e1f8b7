//! A backup from the first release, which every later one must take over.
//!
//! `golden/release-1.sql` is `pg_dump --no-owner --no-privileges --inserts` of `qk` and `qk_leases` under `qk dev up`,
//! less the two lines that only psql reads.

use qkernel_sql::PrivatePostgres;
use tokio_postgres::Client;

use crate::console::rig::connect;
use crate::harness::Home;

#[tokio::test]
async fn a_dump_of_the_first_release_restores_to_its_digest_its_answers_and_its_leases() {
    let (home, _postgres, sql) = restored().await;
    home.qk("mirror install --host acme-host").exits(0);
    let rebuilt = home.qk("mirror rebuild --json").exits(0).json();
    assert_eq!(rebuilt["digest"], DIGEST);
    assert_eq!(rebuilt["corrected_rows"], 0, "{rebuilt}");
    let status = home.qk("mirror status --json").exits(1).json();
    assert_eq!(status["digest"], DIGEST);
    assert_eq!(status["accepted_entries"], 18);

    let check = "SELECT reason FROM qk.check($1, $2, 'acme-host', cost => $3)";
    let reason = async |agent: &str, request: &str, cost: i64| -> String {
        sql.query_one(check, &[&agent, &request, &cost]).await.unwrap().get(0)
    };
    assert_eq!(reason(CLERK, "fs.read:/data/q1.csv", 0).await, "stale");
    // Its chain is gone, so this stands in for a new, empty block.
    let block =
        "UPDATE qk.stored_status SET block_time = now(), head_time = now(), head_seen_at = now()";
    sql.batch_execute(block).await.unwrap();
    for (agent, request, cost, expected) in [
        (CLERK, "fs.read:/data/q1.csv", 50, "granted"),
        (CLERK, "fs.read:/data/q1.csv", 51, "over_per_call"),
        (CLERK, "fs.read:/old", 0, "outside_mandate"),
        (CLERK, "fs.read:/data/.env", 0, "denied_by_filter"),
        (CLERK, "net.get", 0, "outside_platform_grant"),
        (CLERK, "pay.send:abroad", 0, "escalated_by_platform"),
        ("tenant-a/rogue", "fs.read", 0, "stopped"),
        ("tenant-a/temp", "fs.read", 0, "mandate_revoked"),
    ] {
        assert_eq!(reason(agent, request, cost).await, expected, "{agent} {request}");
    }

    for (query, expected) in [
        ("SELECT spent FROM qk.mandates WHERE agent = 'tenant-a/clerk'", "30"),
        ("SELECT reason FROM qk.entries WHERE NOT accepted", "wrong_stage"),
        ("SELECT vetoed_by FROM qk.proposals WHERE stage = 'vetoed'", "{acme-auditor}"),
        ("SELECT leased FROM qk_leases.lease WHERE mandate = 'tenant-a/clerk-2'", "30"),
        // The leases know that they were restored, and wait for the host that has not reported.
        (
            "SELECT qk_leases.report(host, folder, stamp + 1, stamp, '{acme-host,spare-host}', '{tenant-a/clerk-2}', '{30}')
             FROM qk_leases.holder",
            "{spare-host}",
        ),
    ] {
        let row = sql.query_one(&format!("SELECT ({query})::text"), &[]).await.unwrap();
        assert_eq!(row.get::<_, &str>(0), expected, "{query}");
    }
}

#[tokio::test]
async fn a_dump_of_a_later_release_is_refused_and_its_leases_are_never_dropped() {
    let (home, _postgres, sql) = restored().await;
    let upgrade = async |schema: &str| {
        let table = format!("{schema}.stored_migrations");
        let later = format!(
            "INSERT INTO {table} SELECT 99, 'later', applied_on, checksum FROM {table} LIMIT 1"
        );
        sql.batch_execute(&later).await.unwrap();
    };
    upgrade("qk_leases").await;
    home.qk("mirror install --host acme-host").fails_saying(&["a later release", "do not drop"]);
    upgrade("qk").await;
    for command in ["mirror install", "mirror rebuild"] {
        home.qk(command).fails_saying(&["made by another release"]);
    }

    home.qk("mirror uninstall --schema qk_leases --yes").fails_saying(&["cannot be a realm's"]);
    home.qk("mirror uninstall --yes").exits(0);
    assert_eq!(sql.query("TABLE qk_leases.lease", &[]).await.unwrap().len(), 1);
    home.qk("mirror rebuild").fails_saying(&["no mirror is installed"]);
}

async fn restored() -> (Home, PrivatePostgres, Client) {
    let (home, postgres) = (Home::new(), PrivatePostgres::temporary().unwrap());
    let url = postgres.url();
    // On a connection of its own, since a dump changes its session's settings.
    connect(&url).await.batch_execute(include_str!("golden/release-1.sql")).await.unwrap();
    home.write(
        "qk.toml",
        format!("realm = 'acme-council'\n[chain]\nid = 'testnet'\n[mirror]\ndatabase = '{url}'\n"),
    );
    (home, postgres, connect(&url).await)
}

const DIGEST: &str = "21d6058581fadca3b4e140946b31f40168d88c23fcc11f37f5910e5badbe5c09";
const CLERK: &str = "tenant-a/clerk";
