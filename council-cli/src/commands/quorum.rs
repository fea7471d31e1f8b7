//! `qk quorum`.

use std::path::{Path, PathBuf};
use std::time::{Duration, UNIX_EPOCH};

use anyhow::{Context, Result, ensure};
use qkernel_hive::{Client, Pack, PrivateKey, Role, Until};
use serde_json::{Value, json};

use crate::disk::{self, Readers};
use crate::keys::{KeyFile, PublicKeys};
use crate::output::{Page, Tone};
use crate::quorum::{Place, Quorum, STEWARD, handover, node_config, spec, votes};
use crate::session::Session;

#[derive(Debug, clap::Subcommand)]
pub(super) enum Command {
    /// Write the configuration of a new chain's witnesses, and its first accounts
    #[command(after_help = "Nothing is started or sent.\n\nExample:\n  \
        qk quorum init acme-*.pub.json --witness alpha=10.0.0.1:2001 --witness beta=10.0.0.2:2001")]
    Init {
        /// The files that `qk key new` wrote for the seats, and for any principals and hosts
        #[arg(value_name = "ACCOUNT.pub.json")]
        accounts: Vec<PathBuf>,
        /// A node, as NAME or NAME=HOST:PORT where its peers reach it; repeat it for each
        #[arg(long = "witness", value_name = "NODE", value_delimiter = ',', default_value = NODES)]
        places: Vec<Place>,
        #[command(flatten)]
        folder: Folder,
    },
    /// Take the witnesses off the skeleton key and vote for them; run it daily, since votes expire
    #[command(after_help = "Example:\n  qk quorum elect --node http://127.0.0.1:8091")]
    Elect {
        /// Print the signed transaction, and send nothing
        #[arg(long)]
        dry_run: bool,
        #[command(flatten)]
        folder: Folder,
    },
}

#[derive(Debug, clap::Args)]
pub(super) struct Folder {
    /// The quorum's folder
    #[arg(long, default_value = "quorum")]
    dir: PathBuf,
}

pub(super) async fn run(command: Command, session: &mut Session<'_>) -> Result<Value> {
    match command {
        Command::Init { accounts, places, folder } => {
            init(&accounts, &places, &folder.dir, session)
        }
        Command::Elect { dry_run, folder } => elect(&folder.dir, dry_run, session).await,
    }
}

fn init(
    accounts: &[PathBuf],
    places: &[Place],
    dir: &Path,
    session: &mut Session<'_>,
) -> Result<Value> {
    let (quorum, signing_keys) = Quorum::new(places)?;
    let mut names: Vec<String> = Vec::new();
    let mut files = Vec::new();
    for path in accounts {
        let name = PublicKeys::read(path)?.account;
        ensure!(
            !names.contains(&name) && quorum.witnesses().all(|witness| witness != name),
            "the name {name} would be used twice; give each account once, and name no node like one"
        );
        files.push((format!("{name}.pub.json"), disk::read_text(path)?, Readers::Anyone));
        names.push(name);
    }
    let spec = format!("{:#}\n", spec(&quorum, UNIX_EPOCH.elapsed()?.as_secs() / 3 * 3));
    for (node, key) in quorum.nodes.iter().zip(&signing_keys) {
        let name = &node.place.name;
        files.push((format!("{name}/config.ini"), node_config(&quorum, node, key), Readers::Owner));
        files.push((format!("{name}/spec.json"), spec.clone(), Readers::Anyone));
    }
    let Quorum { chain_id, skeleton_key, .. } = &quorum;
    let variables = format!("QK_CHAIN_ID={chain_id}\nHIVED_SKELETON_KEY={skeleton_key}\n");
    files.push(("env".to_owned(), variables, Readers::Owner));
    files.push((MANIFEST.to_owned(), format!("{:#}\n", json!(quorum)), Readers::Owner));

    disk::require_absent(dir)?;
    let mut steward = KeyFile::default();
    for role in Role::ALL {
        steward.insert(STEWARD, role, PrivateKey::random()?);
    }
    steward.save(&dir.join(STEWARD_KEYS), None)?;
    for (name, text, readers) in files {
        disk::create(&dir.join(name), text.as_bytes(), readers)?;
    }

    let (mut page, folder) = (Page::default(), dir.display());
    let mut next = vec![format!("qk quorum elect --dir {folder}")];
    next.extend((!names.is_empty()).then(|| {
        format!(
            "qk account create {folder}/*.pub.json --root genesis.toml --credits {CREDITS} --as {STEWARD} --keys-file {folder}/{STEWARD_KEYS}"
        )
    }));
    let row = |node: &crate::quorum::Node| {
        [
            format!("{folder}/{}", node.place.name),
            node.place.peer.clone(),
            format!("{} of 21 slots", node.witnesses.len()),
        ]
    };
    page.section("Each node's data folder, with its signing key", quorum.nodes.iter().map(row));
    page.heading("Start every node as its config.ini says. Then, with these in your qk.toml:")
        .lines(Tone::Plain, &format!("  [chain]\n  id = \"{chain_id}\"\n  nodes = [\"URL of a node\"]"))
        .heading("run:")
        .table(next.iter().map(|command| [command.clone()]))
        .gap()
        .line(Tone::Warning, format_args!("{folder}/{STEWARD_KEYS} holds all the stake. Whoever has it can replace every witness."));
    if !quorum.outlasts_a_node() {
        page.line(
            Tone::Warning,
            "warning: with fewer than five nodes, no block is final while one is away.",
        );
    }
    session.answer(json!({"chain_id": chain_id, "dir": dir, "nodes": quorum.nodes, "accounts": names, "next": next}), &page)
}

async fn elect(dir: &Path, is_dry_run: bool, session: &mut Session<'_>) -> Result<Value> {
    let quorum = Quorum::read(&dir.join(MANIFEST))?;
    let (keys, skeleton) =
        (KeyFile::read(&dir.join(STEWARD_KEYS))?, PrivateKey::from_wif(&quorum.skeleton_key)?);
    ensure!(!session.settings.nodes.is_empty(), "name one of the quorum's nodes with --node URL");
    let client = Client::new(&session.settings.nodes, quorum.chain_id)?;

    let steward = client.account(STEWARD).await?.context("the chain has no initminer")?;
    let signs = |key: &&PrivateKey| steward.active.key_auths.contains_key(&key.public_key());
    let signer = keys.keys().chain([&skeleton]).find(signs);
    let signer = signer
        .with_context(|| format!("no key in {} is the active key of {STEWARD}", dir.display()))?;
    let is_first = signer.public_key() == skeleton.public_key();
    let found: Value =
        client.call("database_api.find_accounts", json!({"accounts": [STEWARD]})).await?;
    let has_voted =
        found.pointer("/accounts/0/witnesses_voted_for").and_then(Value::as_u64) > Some(0);

    let mut operations =
        if is_first { handover(&quorum, skeleton.public_key(), &keys)? } else { Vec::new() };
    operations.extend(votes(&quorum, has_voted)?);
    let mut transaction = client.prepare(operations).await?;
    transaction.sign(quorum.chain_id, Pack::Hf26, signer)?;
    let mut page = Page::default();
    if is_dry_run {
        page.lines(Tone::Plain, &format!("{:#}", json!(transaction)));
        return session.answer(json!(transaction), &page);
    }
    let block =
        client.wait(&client.broadcast(&transaction).await?, Until::Included, PATIENCE).await?;
    if is_first {
        page.plain("The skeleton key now signs for no witness.");
    }
    page.plain(format_args!("The stake's votes are renewed in block {block}. They expire in five days, so run this daily."));
    session.answer(json!({"block": block, "handed_over": is_first}), &page)
}

/// As in docker-compose.yml.
const NODES: &str = "witness-a,witness-b,witness-c,witness-d,witness-e";
const MANIFEST: &str = "quorum.json";
const STEWARD_KEYS: &str = "steward.json";
/// What about 5,500 staked coins give, of 99 million.
const CREDITS: u64 = 10_000_000_000_000;
const PATIENCE: Duration = Duration::from_secs(120);
