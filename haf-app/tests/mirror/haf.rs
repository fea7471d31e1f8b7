//! The HAF source, on a stand-in for HAF that is fed from a devnet.

use fastrand::Rng;
use qkernel_charter::{CUSTOM_JSON_ID, Entry, Realm, Time};
use qkernel_devnet::Orphans;
use qkernel_haf_app::{HafContext, HafSource, Mirror, Role, uninstall};
use qkernel_hive::{CustomJson, Operation};
use qkernel_scenario::*;
use qkernel_sql::{Database, Status, read_log, read_tail};
use serde_json::json;
use tokio_postgres::error::SqlState;

use crate::devnet::{caught_up, logged_texts, nodes, replayed, send_hostile_entries};
use crate::rig::{Running, Server, eventually, failure, origin};

/// A realm on a devnet, a HAF that has followed it so far, and the mirror installed there.
struct Stack {
    chain: TestChain,
    haf: TestHaf,
    /// The schema `qk`, as its owner.
    database: Database,
    server: Server,
}

impl Stack {
    async fn new() -> Self {
        let (chain, server) = (TestChain::manual().await, Server::new().await);
        let mut haf = TestHaf::start(&server.url).await;
        haf.follow(&chain).await;
        let database = install(&chain, &haf, "qk").await;
        Self { chain, haf, database, server }
    }

    fn source(&self) -> HafSource {
        HafSource::new(&self.database, Some(self.chain.genesis().block))
    }

    fn start(&self) -> Running {
        self.start_with(self.source())
    }

    fn start_with(&self, source: HafSource) -> Running {
        Running::of(Mirror::new(self.database.clone(), origin(), source))
    }

    fn start_on_nodes(&self, database: &Database) -> Running {
        Running::start(database, nodes(&self.chain, &[self.chain.url()]))
    }

    /// Lets HAF take in what is new, and waits until the mirror has it.
    async fn settle(&mut self, mirror: &mut Running) -> Status {
        self.haf.follow(&self.chain).await;
        caught_up(&self.chain, &self.database, mirror).await
    }

    async fn status(&self) -> Status {
        Status::read(&self.haf.admin, self.database.schema()).await.unwrap()
    }

    async fn text(&self, query: &str) -> String {
        self.haf.admin.query_one(&format!("SELECT ({query})::text"), &[]).await.unwrap().get(0)
    }

    async fn reason(&self) -> String {
        self.text("SELECT reason FROM qk.check('tenant-a/clerk', 'fs.read:/a')").await
    }

    async fn commission(&self, id: &str) -> Entry {
        self.chain.send(&[TENANT], mandate("tenant-a/clerk", id, &["fs.read"])).await
    }
}

/// Roles belong to the server, which tests share, so each database gets its own.
async fn install(chain: &TestChain, haf: &TestHaf, schema: &str) -> Database {
    let name = haf.url().rsplit('/').next().unwrap();
    let (owner, reader) = (format!("{name}_owner"), format!("{name}_reader"));
    let admin = Database::new(haf.url(), schema.parse().unwrap()).unwrap();
    let (client, block) = (admin.connect().await.unwrap(), chain.genesis().block);
    let context = HafContext::of(admin.schema());
    context.install(client, &origin(), block, Some(&owner), &[reader]).await.unwrap();
    Database::new(&haf.url_of(&owner).await, admin.schema().clone()).unwrap()
}

const CURSOR: &str = "hive.app_get_current_block_num('qk_haf')";

#[tokio::test]
async fn it_starts_at_the_genesis_catches_up_in_the_massive_stage_and_goes_on_live() {
    let mut stack = Stack::new().await;
    assert_eq!(stack.text(CURSOR).await, (stack.chain.genesis().block - 1).to_string());
    stack.chain.devnet.make_blocks(120).unwrap();
    stack.haf.follow(&stack.chain).await;
    let (mut mirror, context) = (stack.start(), HafContext::of(stack.database.schema()));
    stack.settle(&mut mirror).await;
    let haf = context.status(&stack.haf.admin).await.unwrap().unwrap();
    assert_eq!((haf.stage.as_deref(), haf.block), (Some("massive"), stack.chain.head()));

    stack.commission("md-1").await;
    assert_eq!(stack.settle(&mut mirror).await.digest, replayed(&stack.chain).await);
    let haf = context.status(&stack.haf.admin).await.unwrap().unwrap();
    assert_eq!((haf.stage.as_deref(), haf.is_in_sync), (Some("live"), true));
    assert_eq!(stack.reason().await, "granted");

    stack.haf.run("SELECT hived.detach_idle_contexts()").await;
    stack.commission("md-2").await;
    assert_eq!(stack.settle(&mut mirror).await.accepted_entries, 3);
}

#[tokio::test]
async fn a_long_catch_up_misses_no_entry_at_the_edges_of_its_ranges_nor_of_a_signer_who_joins() {
    let server = Server::new().await;
    let (haf, database) = (TestHaf::start(&server.url).await, server.database("qk"));
    let join = json!({"type": "principal", "account": STRANGER, "kind": "tenant", "reason": "new"});
    let join = Draft::new(&SEATS, join);
    let commit = Draft::new(&[OPS], json!({"type": "commit", "proposal": join.id()}));
    let mut drafts = vec![(1, genesis(TIMELOCK, &founding_acts())), (5000, join), (10_000, commit)];
    for block in [10_001, 20_000, 20_001, 22_000] {
        drafts.push((
            block,
            Draft::new(&[STRANGER], mandate("stranger/a", &format!("md-{block}"), &["fs.read"])),
        ));
    }
    let (mut realm, mut stored) = (Realm::new(REALM.parse().unwrap(), None), 0);
    for (block, draft) in drafts {
        haf.run(&format!(
            "SELECT hived.store(n, '', '', timestamp 'epoch' + n * interval '3 s', '[]', false)
             FROM generate_series({stored} + 1, {block} - 1) n"
        ))
        .await;
        let body =
            json!(Operation::from(CustomJson::active(&draft.active, CUSTOM_JSON_ID, &draft.json)));
        let operation =
            json!({"tag": 18, "trx_in_block": 0, "op_pos": 0, "body": body.to_string()});
        haf.store(block, [b"", b""], 3 * block, &[operation], false).await;
        realm.apply(&draft.in_block(block, Time::from_unix((3 * block).into()))).unwrap();
        stored = block;
    }
    haf.run(&format!("SELECT hive.end_massive_sync({stored})")).await;

    let source = HafSource::new(&database, Some(1));
    let _mirror = Running::of(Mirror::new(database.clone(), origin(), source));
    let done = async || {
        Status::read(&haf.admin, database.schema()).await.ok().filter(|it| it.block == stored)
    };
    assert_eq!(eventually("it catches up", done).await.digest, realm.digest());
}

#[tokio::test]
async fn through_random_forks_haf_nodes_and_a_replay_give_one_digest() {
    for seed in 0..2 {
        let (mut stack, mut rng) = (Stack::new().await, Rng::with_seed(seed));
        let by_nodes = stack.server.database("by_nodes");
        let (mut on_haf, mut on_nodes) = (stack.start(), stack.start_on_nodes(&by_nodes));
        let (mut guess, mut tails) = (stack.chain.founded_realm(), 0);
        stack.chain.devnet.hold_finality().unwrap();
        for step in 0..150 {
            let (devnet, status) = (&stack.chain.devnet, stack.chain.devnet.status().unwrap());
            let reversible = status.head_block - status.final_block;
            match rng.u8(..10) {
                0 if reversible > 0 => {
                    let orphans = if rng.bool() { Orphans::Drop } else { Orphans::Requeue };
                    devnet.fork(rng.u32(1..=reversible.min(4)), orphans).unwrap();
                }
                1 | 2 => {
                    devnet.finalize(status.final_block + rng.u32(..=reversible)).unwrap();
                }
                _ => drop(stack.chain.improvise(&mut rng, &mut guess).await),
            }
            stack.haf.follow(&stack.chain).await;
            if step % 10 == 9 {
                let haf = stack.settle(&mut on_haf).await;
                let node = caught_up(&stack.chain, &by_nodes, &mut on_nodes).await;
                let digest = replayed(&stack.chain).await;
                assert_eq!((haf.digest, node.digest), (digest, digest), "{seed}, step {step}");

                let (admin, schemas) =
                    (&stack.haf.admin, [stack.database.schema(), by_nodes.schema()]);
                let mut seen = Vec::new();
                for schema in schemas {
                    let log = read_log(admin, schema, 0, haf.mark()).await.unwrap();
                    seen.push((log, read_tail(admin, schema).await.unwrap()));
                }
                assert_eq!(seen[0], seen[1], "{seed}, step {step}");
                tails += usize::from(!seen[0].1.is_empty());
            }
        }
        assert!(tails > 2 && stack.status().await.accepted_entries > 10);
    }
}

#[tokio::test]
async fn a_stop_in_the_tail_outlasts_a_restart_of_hived_and_goes_with_its_abandoned_block() {
    let mut stack = Stack::new().await;
    let mut mirror = stack.start();
    stack.commission("md-1").await;
    let held_at = stack.chain.devnet.hold_finality().unwrap().final_block;
    stack.chain.devnet.make_blocks(1).unwrap();
    let stop = json!({"type": "break_glass", "target": "realm", "reason": "fire"});
    stack.chain.send(&[OPS, VENDOR], stop).await;
    let before = stack.settle(&mut mirror).await;
    assert_eq!((before.provisional, &*stack.reason().await), (1, "provisional_stop"));

    stack.haf.run("SELECT hive.set_sync_state('P2P')").await;
    eventually("it notices", async || (stack.status().await.source_block > held_at).then_some(()))
        .await;
    assert_eq!(stack.reason().await, "provisional_stop");

    // Only the block before the stop's is replaced, so that one stays in HAF's views.
    let sql = "SELECT hash FROM hive.blocks_view WHERE num = $1";
    let base: Vec<u8> = stack.haf.admin.query_one(sql, &[&(held_at as i32)]).await.unwrap().get(0);
    stack.haf.run(&format!("SELECT hive.back_from_fork({held_at})")).await;
    stack
        .haf
        .store(held_at + 1, [b"other", &base], before.head_time.unix() as u32, &[], true)
        .await;
    stack.haf.run("SELECT hive.set_sync_state('LIVE')").await;
    let lifted = async || Some(stack.status().await).filter(|it| it.provisional == 0);
    let after = eventually("the stop is dropped", lifted).await;
    assert_eq!((after.head_block, after.digest), (held_at + 1, before.digest));
    assert_eq!(stack.reason().await, "granted");
}

#[tokio::test]
async fn hafs_tail_ends_10000_blocks_after_the_final_one() {
    let mut stack = Stack::new().await;
    let mut mirror = stack.start();
    let base = stack.settle(&mut mirror).await.block;
    // They share the final block's hash, so each follows the one before.
    let store = format!(
        "SELECT count(hived.store(num + n, hash, hash, created_at + n * interval '3 s', '[]', true))
         FROM hive.irreversible_blocks_view, generate_series(1, 10001) n WHERE num = {base}"
    );
    assert_eq!(stack.text(&store).await, "10001");
    let seen = async || Some(stack.status().await).filter(|it| it.head_block > base);
    let status = eventually("the tail is seen", seen).await;
    assert_eq!((status.block, status.head_block), (base, base + 10_000));
}

#[tokio::test]
async fn hafs_cursor_moves_only_with_the_rows_however_the_writer_is_cut_off() {
    let (mut stack, mut rng) = (Stack::new().await, Rng::with_seed(5));
    let (mut mirror, mut realm) = (stack.start(), stack.chain.founded_realm());
    stack.settle(&mut mirror).await;
    let agree = format!("SELECT block = {CURSOR} FROM qk.status");

    // The writer has moved HAF's cursor and waits to write the log.
    let blocker = stack.database.connect().await.unwrap();
    blocker.batch_execute("BEGIN; LOCK qk.stored_entries").await.unwrap();
    realm.apply(&stack.commission("md-first").await).unwrap();
    stack.haf.follow(&stack.chain).await;
    let cut = "SELECT count(pg_terminate_backend(pid)) FROM pg_stat_activity
               WHERE datname = current_database() AND wait_event = 'relation' AND query LIKE 'INSERT%'";
    eventually("it is cut off", async || (stack.text(cut).await != "0").then_some(())).await;
    assert_eq!(stack.text(CURSOR).await, (stack.chain.head() - 1).to_string());
    drop(blocker);

    for _ in 0..60 {
        stack.chain.improvise(&mut rng, &mut realm).await;
    }
    stack.haf.follow(&stack.chain).await;
    while stack.status().await.block < stack.chain.head() {
        let block = stack.status().await.block + rng.u32(1..8);
        let moved =
            async || (stack.status().await.block >= block.min(stack.chain.head())).then_some(());
        eventually("it moves", moved).await;
        mirror.task.abort();
        assert_eq!(stack.text(&agree).await, "true");
        mirror = stack.start();
    }
    assert_eq!(stack.settle(&mut mirror).await.digest, realm.digest());
}

#[tokio::test]
async fn no_entry_that_hive_can_carry_stops_it_and_strangers_cost_no_disk() {
    // The second HAF is a later one, without `body_binary`.
    for change in ["", "ALTER VIEW hive.operations_view RENAME body_binary TO gone"] {
        let mut stack = Stack::new().await;
        stack.haf.run(change).await;
        let hostile = send_hostile_entries(&stack.chain).await;
        let status = stack.settle(&mut stack.start()).await;
        assert_eq!((status.digest, status.accepted_entries), (replayed(&stack.chain).await, 2));
        let texts = logged_texts(&stack.database).await;
        assert_eq!((texts.len(), &texts[2..6]), (7, &hostile[1..]));
        assert!(texts[1].ends_with("md\0"), "{:?}", texts[1]);
    }
}

#[tokio::test]
async fn checked_against_a_node_it_stops_before_an_entry_that_haf_altered_or_left_out() {
    type Alter = fn(&str) -> Option<String>;
    let revoke =
        Draft::new(&[TENANT], json!({"type": "revoke", "principal": TENANT, "mandate_id": "md-1"}));
    let with_nul = Draft { json: revoke.json.replace("md-1", "md\0-1"), ..revoke.clone() };
    let faults: [(Draft, Alter); 2] =
        [(with_nul, |text| Some(text.replace('\0', ""))), (revoke, |_| None)];
    for (draft, alter) in faults {
        let mut stack = Stack::new().await;
        let checked = |stack: &Stack| {
            stack.source().checked_against(nodes(&stack.chain, &[stack.chain.url()]))
        };
        let mut mirror = stack.start_with(checked(&stack));
        stack.commission("md-1").await;
        let before = stack.settle(&mut mirror).await;
        let block = stack.chain.send_draft(draft).await.block;
        stack.haf.follow_with(&stack.chain, alter).await;
        let error = failure(mirror).await;
        assert!(
            error.contains(&format!("differ on the realm's entries in block {block}")),
            "{error}"
        );
        assert_eq!(stack.status().await.mark(), before.mark());
        assert_eq!(stack.text(CURSOR).await, before.block.to_string());

        // What the message advises.
        let mut on_nodes = stack.start_on_nodes(&stack.database);
        stack.settle(&mut on_nodes).await;
        on_nodes.stop().await;
        stack.commission("md-2").await;
        let status = stack.settle(&mut stack.start_with(checked(&stack))).await;
        assert_eq!(status.digest, replayed(&stack.chain).await);
    }
}

#[tokio::test]
async fn what_the_checking_node_has_yet_to_reach_only_narrows() {
    let mut stack = Stack::new().await;
    let proxy = Proxy::start(&stack.chain).await;
    let mut mirror =
        stack.start_with(stack.source().checked_against(nodes(&stack.chain, &[proxy.url()])));
    let before = stack.settle(&mut mirror).await;
    proxy.stick().await;
    stack.commission("md-1").await;
    let stop = json!({"type": "break_glass", "target": "host:acme-host", "reason": "fire"});
    stack.chain.send(&[OPS, VENDOR], stop).await;
    stack.haf.follow(&stack.chain).await;
    let narrowed = async || Some(stack.status().await).filter(|it| it.provisional == 1);
    assert_eq!(eventually("the stop is seen", narrowed).await.digest, before.digest);

    proxy.mend();
    assert_eq!(stack.settle(&mut mirror).await.accepted_entries, 3);
}

#[tokio::test]
async fn a_pruned_gap_is_named_and_never_passed_over() {
    let mut stack = Stack::new().await;
    HafContext::of(stack.database.schema()).remove(&stack.haf.admin).await.unwrap();
    stack.chain.devnet.make_blocks(10).unwrap();
    stack.haf.follow(&stack.chain).await;
    stack.haf.run("SELECT hived.prune(5)").await;
    let error = failure(stack.start()).await;
    assert!(
        error.contains(&format!("lacks some of the blocks {}", stack.chain.genesis().block)),
        "{error}"
    );
    assert_eq!(stack.status().await.block, 0);
}

#[tokio::test]
async fn it_waits_for_a_haf_that_has_not_started_or_not_reached_the_genesis() {
    let (chain, server) = (TestChain::manual().await, Server::new().await);
    let haf = TestHaf::uninitialized(&server.url).await;
    let database = install(&chain, &haf, "qk").await;
    let mut stack = Stack { chain, haf, database, server };
    let mut mirror = stack.start();
    eventually("it has looked", async || (stack.status().await.source == "HAF").then_some(()))
        .await;
    stack.haf.run("SELECT hived.initialize()").await;
    assert_eq!(stack.settle(&mut mirror).await.accepted_entries, 1);
}

#[tokio::test]
async fn two_realms_share_a_haf_and_a_second_writer_waits_its_turn() {
    let mut stack = Stack::new().await;
    let other = install(&stack.chain, &stack.haf, "other").await;
    let source = HafSource::new(&other, Some(1));
    let mut beside = Running::of(Mirror::new(other.clone(), origin(), source));
    let mut first = stack.start();
    stack.settle(&mut first).await;
    let mut second = stack.start();
    eventually("it stands by", async || (second.monitor.role() == Role::Standby).then_some(()))
        .await;
    first.stop().await;

    stack.commission("md-1").await;
    let digest = replayed(&stack.chain).await;
    assert_eq!(stack.settle(&mut second).await.digest, digest);
    assert_eq!(caught_up(&stack.chain, &other, &mut beside).await.digest, digest);
}

#[tokio::test]
async fn a_reader_needs_no_haf_role_and_uninstalling_leaves_no_context_behind() {
    let mut stack = Stack::new().await;
    let mut mirror = stack.start();
    stack.settle(&mut mirror).await;
    let role = stack.text("current_database() || '_reader'").await;
    stack.haf.run(&format!("ALTER ROLE {role} LOGIN")).await;
    let reader = stack.haf.connect_as(&role).await;
    reader.batch_execute("SELECT * FROM qk.check('tenant-a/clerk', 'fs.read:/a')").await.unwrap();
    let refusal = reader.batch_execute("TABLE hive.blocks_view").await.unwrap_err();
    assert_eq!(refusal.code(), Some(&SqlState::INSUFFICIENT_PRIVILEGE));

    mirror.stop().await;
    assert!(uninstall(&stack.database).await.unwrap());
    assert_eq!(stack.text("hive.app_context_exists('qk_haf')").await, "false");
    assert_eq!(stack.text("SELECT count(*) FROM pg_namespace WHERE nspname LIKE 'qk%'").await, "0");
}

#[tokio::test]
async fn no_haf_or_no_genesis_block_gets_a_message_with_the_next_step() {
    let stack = Stack::new().await;
    let error = failure(stack.start_with(HafSource::new(&stack.database, None))).await;
    assert!(error.contains("set genesis_block"), "{error}");

    let plain = Server::new().await;
    let error =
        failure(Running::of(Mirror::new(plain.database("qk"), origin(), stack.source()))).await;
    assert!(error.contains("this database has no HAF"), "{error}");
}
