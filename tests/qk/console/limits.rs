//! What one visitor can ask of the console.

use std::thread;

use qkernel_scenario::{TENANT, TestChain, mandate};

use super::rig::{Served, Site, connect, each};

#[tokio::test(flavor = "multi_thread")]
async fn a_query_a_page_and_a_search_are_bounded() {
    let chain = TestChain::founded().await;
    let Served { site, .. } = &Served::of(&chain);
    let query_of = |bytes: usize| format!("/api/v1/entries?q={}", "a".repeat(bytes - 2));
    for (path, status, words) in [
        (query_of(16_384), 200, "items"),
        (query_of(16_385), 400, "longer than 16384 bytes"),
        ("/api/v1/entries?limit=200".to_owned(), 200, "items"),
        ("/api/v1/entries?limit=201".to_owned(), 400, "from 1 to 200"),
    ] {
        let reply = site.get(&path);
        assert!(reply.status == status && reply.body.contains(words), "{reply:?}");
    }
    // A word that the genesis lacks counts as the eighth, and not as the ninth.
    for (before, found) in [(7, 0), (8, 1)] {
        let page = site.api(&format!("/entries?q={}unheard-of", "genesis+".repeat(before)));
        assert_eq!(each(&page, "id").len(), found);
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn a_search_looks_through_20_000_entries_and_says_where_to_go_on() {
    let chain = TestChain::founded().await;
    let Served { site, postgres, .. } = &Served::of(&chain);
    let sql = connect(&postgres.url()).await;
    // The genesis is one more, and the newest.
    for (positions, next) in [("1, 19999", None), ("20000, 20000", Some("0:2"))] {
        let insert = format!(
            "INSERT INTO qk.stored_entries (block, position, time, required_auths,
                 required_posting_auths, json, id, signer, type, subjects)
             SELECT 0, n, 'epoch', '{{}}', '{{}}', '{{}}', '', '', 'revoke', '{{}}'
             FROM generate_series({positions}) n"
        );
        sql.batch_execute(&insert).await.unwrap();
        let page = site.api("/entries?q=unheard-of");
        assert_eq!((each(&page, "id").len(), page["next"].as_str()), (0, next));
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn the_front_page_the_feed_and_a_chart_show_only_so_much_of_a_flood() {
    let chain = TestChain::founded().await;
    chain.send(&[TENANT], mandate("tenant-a/clerk", "md-1", &["fs.read"])).await;
    let Served { site, postgres, .. } = &Served::of(&chain);
    connect(&postgres.url()).await.batch_execute(FLOOD).await.unwrap();

    let front = site.get("/").body;
    assert_eq!(front.matches(r#"id="proposal-"#).count(), 20);
    assert!(front.contains("See all of them"), "{front}");
    assert_eq!(site.get("/feed.atom").body.matches("<entry>").count(), 100);
    assert_eq!(site.api("/agents/tenant-a/clerk")["spending"].as_array().unwrap().len(), 1000);
}

#[tokio::test(flavor = "multi_thread")]
async fn behind_a_stuck_database_it_holds_eight_connections_and_turns_every_visitor_away_in_time() {
    let chain = TestChain::founded().await;
    let Served { site, postgres, .. } = &Served::of(&chain);
    let sql = connect(&postgres.url()).await;
    // The mirror writes this table only for an enclave, so nobody but a visitor waits for it.
    sql.batch_execute("BEGIN; LOCK qk.stored_enclaves").await.unwrap();
    let visit = |_| {
        let site = Site(site.0.clone());
        thread::spawn(move || site.get("/api/v1/enclaves"))
    };
    let visitors: Vec<_> = (0..9).map(visit).collect();

    let waiting = "SELECT count(*) FROM pg_locks WHERE NOT granted AND relation = 'qk.stored_enclaves'::regclass";
    let mut most = 0_i64;
    while !visitors.iter().all(thread::JoinHandle::is_finished) {
        most = most.max(sql.query_one(waiting, &[]).await.unwrap().get(0));
        tokio::time::sleep(std::time::Duration::from_millis(50)).await;
    }
    assert_eq!(most, 8);
    for visitor in visitors {
        let reply = visitor.join().unwrap();
        let is_named = ["took too long", "is busy"].iter().any(|it| reply.body.contains(it));
        assert!(reply.status == 503 && is_named, "{reply:?}");
    }
}

/// 101 open proposals, and 1,001 anchors that name one mandate.
const FLOOD: &str = r#"
    INSERT INTO qk.stored_proposals (key, type, quorum, json, reason, proposers, proposed_block, proposed_at,
                                     approvals, voters, stage, expires_at, needs_receipt)
    SELECT lpad(n::text, 64, '0'), 'rule', 'ordinary', '{}', 'why', '{acme-ops}', 1, date_trunc('second', qk.now()),
           '[]', '{}', 'open', date_trunc('second', qk.now()) + interval '1 day', false
    FROM generate_series(1, 101) n;
    INSERT INTO qk.stored_entries (block, position, time, required_auths, required_posting_auths, json, id, signer, type, subjects)
    SELECT 0, n, 'epoch', '{}', '{}', '{"log": "acme-host/a", "spent": {"tenant-a/md-1": 1}}', '', '', 'anchor', '{agent:tenant-a/clerk}'
    FROM generate_series(1, 1001) n;
    INSERT INTO qk.stored_spending VALUES ('acme-host/a tenant-a/md-1', 'acme-host/a', 'tenant-a/md-1', 1)"#;
