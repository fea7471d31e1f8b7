//! Both sources, killed again and again while a chain forks.

use std::time::{Duration, Instant};

use fastrand::Rng;
use qkernel_charter::Realm;
use qkernel_devnet::Orphans;
use qkernel_scenario::{TestChain, TestHaf};
use qkernel_sql::{Database, PrivatePostgres, Schema};
use rustix::process::Signal;
use tokio_postgres::Client;

use super::caught_up;
use crate::harness::{Home, config_of, eventually};

/// Each mirror's schema and command.
const MIRRORS: [(&str, &str); 2] = [("on_haf", "mirror haf run"), ("on_nodes", "mirror run")];

/// Counts the writes that began, in a sequence that no rollback undoes, and those that committed. The pause widens the
/// moment in which a kill finds a batch half written.
const COUNT_WRITES: &str = "
    CREATE SEQUENCE @.begun;
    CREATE TABLE @.committed ();
    CREATE FUNCTION @.count() RETURNS trigger SECURITY DEFINER LANGUAGE plpgsql AS
        'BEGIN PERFORM nextval(''@.begun''), pg_sleep(0.01); INSERT INTO @.committed DEFAULT VALUES; RETURN NULL; END';
    CREATE TRIGGER count AFTER UPDATE OF block ON @.stored_status EXECUTE FUNCTION @.count()";

#[tokio::test(flavor = "multi_thread")]
async fn after_forks_100_kills_and_a_postgres_crash_both_sources_have_the_digest_of_the_audit() {
    let (home, chain, mut rng) = (Home::new(), TestChain::manual().await, Rng::with_seed(3));
    let mut postgres = PrivatePostgres::temporary().unwrap();
    let mut haf = TestHaf::start(&postgres.url()).await;
    haf.follow(&chain).await;
    home.write("qk.toml", config_of(&chain));
    for schema in ["on_haf", "on_nodes", "undisturbed"] {
        home.qk(&format!("mirror haf install --schema {schema} --database {}", haf.url())).exits(0);
        haf.run(&COUNT_WRITES.replace('@', schema)).await;
    }
    let owner = haf.url_of("qk_owner").await;
    home.write("qk.toml", format!("{}[mirror]\ndatabase = '{owner}'\n", config_of(&chain)));
    let start = |(schema, command)| home.start(&format!("{command} --schema {schema}"));

    let mut guess = chain.founded_realm();
    chain.devnet.hold_finality().unwrap();
    for round in 0..100 {
        move_on(&chain, &mut rng, &mut guess).await;
        haf.follow(&chain).await;
        for mirror @ (schema, _) in MIRRORS {
            let before = begun(&haf.admin, schema).await;
            let running = start(mirror);
            // Three kills in four come during or just after a write, and the rest during the start.
            if round % 4 > 0 {
                until_a_write_begins(&haf.admin, schema, before).await;
            }
            tokio::time::sleep(Duration::from_micros(rng.u64(..40_000))).await;
            running.stop(Signal::KILL);
        }
        let agree = "SELECT count(*) FROM on_haf.status WHERE block IN (0, hive.app_get_current_block_num('on_haf_haf'))";
        assert_eq!(number(&haf.admin, agree).await, 1, "round {round}");
    }
    for (schema, _) in MIRRORS {
        let committed =
            number(&haf.admin, &format!("SELECT count(*) FROM {schema}.committed")).await;
        assert!(begun(&haf.admin, schema).await > committed, "no kill found {schema} writing");
    }

    chain.devnet.finalize(chain.head()).unwrap();
    haf.follow(&chain).await;
    let before = begun(&haf.admin, "on_haf").await;
    let [from_nodes, undisturbed] = [MIRRORS[1], ("undisturbed", "mirror run")].map(start);
    // A mirror that finds no database at its start ends, and says so.
    for mirror in [&from_nodes, &undisturbed] {
        eventually("it writes", || mirror.stderr().contains("mirror is writing").then_some(()));
    }
    let _from_haf = start(MIRRORS[0]);
    until_a_write_begins(&haf.admin, "on_haf", before).await;
    postgres.crash();
    postgres.restart().unwrap();
    haf.admin = Database::new(haf.url(), Schema::default()).unwrap().connect().await.unwrap();
    move_on(&chain, &mut rng, &mut guess).await;
    chain.devnet.finalize(chain.head()).unwrap();
    haf.follow(&chain).await;

    let audit = home.qk("audit replay --json").exits(0).json();
    assert!(audit["accepted"].as_u64() > Some(30), "{audit}");
    caught_up(&home, &chain, "--schema undisturbed");
    for (schema, _) in MIRRORS {
        let status = caught_up(&home, &chain, &format!("--schema {schema}"));
        assert_eq!(status["digest"], audit["digest"]);
        let rebuilt = home.qk(&format!("mirror rebuild --schema {schema}")).exits(0);
        assert!(rebuilt.stdout.contains("every row was right"), "{rebuilt:?}");
        // Rejected entries leave no trace in the digest.
        let log =
            |schema: &str| format!("SELECT block, position, id, reason FROM {schema}.entries");
        let (ours, theirs) = (log(schema), log("undisturbed"));
        let differing = format!(
            "SELECT count(*) FROM (({ours} EXCEPT ALL {theirs}) UNION ALL ({theirs} EXCEPT ALL {ours})) rows"
        );
        assert_eq!(number(&haf.admin, &differing).await, 0);
    }
}

/// Adds a few random entries, perhaps forks, and makes some blocks final.
async fn move_on(chain: &TestChain, rng: &mut Rng, guess: &mut Realm) {
    for _ in 0..3 {
        chain.improvise(rng, guess).await;
    }
    if rng.u8(..4) == 0 {
        let orphans = if rng.bool() { Orphans::Drop } else { Orphans::Requeue };
        chain.devnet.fork(rng.u32(1..=3), orphans).unwrap();
    }
    chain.devnet.finalize(chain.head() - rng.u32(..3)).unwrap();
}

async fn until_a_write_begins(admin: &Client, schema: &str, before: i64) {
    let deadline = Instant::now() + Duration::from_secs(120);
    while begun(admin, schema).await == before {
        assert!(Instant::now() < deadline, "{schema} is not written");
        tokio::time::sleep(Duration::from_millis(2)).await;
    }
}

async fn begun(admin: &Client, schema: &str) -> i64 {
    number(admin, &format!("SELECT coalesce(pg_sequence_last_value('{schema}.begun'), 0)")).await
}

async fn number(admin: &Client, query: &str) -> i64 {
    admin.query_one(query, &[]).await.unwrap().get(0)
}
