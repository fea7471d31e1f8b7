//! `qk tx`: one transaction file, passed round and signed.

use std::path::{Path, PathBuf};

use anyhow::{Result, bail, ensure};
use qkernel_charter::{Account, Body};
use qkernel_hive::{Accounts, PublicKey, Role, TransactionStatus};
use serde_json::{Value, json};

use crate::drafting;
use crate::error::Error;
use crate::json::merged;
use crate::output::{Page, Tone};
use crate::review::{Review, messages};
use crate::session::Session;
use crate::signing::{TransactionFile, accounts_of, consent, missing_signers, send, sign_some};
use crate::view::View;
use crate::when::{moment, of_chain};
use qkernel_wording::all_of;

#[derive(Debug, clap::Subcommand)]
pub(super) enum Command {
    /// Show what a transaction does, who has signed it, when it expires and who pays
    #[command(
        after_help = "Examples:\n  qk tx show grant.tx.json\n  qk tx show --offline --chain-id mainnet grant.tx.json"
    )]
    Show {
        /// The transaction, as qk, wax or clive wrote it
        file: PathBuf,
        #[command(flatten)]
        source: Source,
    },
    /// Review a transaction, and add your signature to its file
    #[command(
        after_help = "Examples:\n  qk tx sign grant.tx.json\n  qk tx sign grant.tx.json --offline --history acme.jsonl"
    )]
    Sign {
        /// The transaction, as qk, wax or clive wrote it
        file: PathBuf,
        #[command(flatten)]
        source: Source,
        /// Sign only for this account; offline, also whose key to use [default: all that your keys fit]
        #[arg(long = "as", value_name = "ACCOUNT", value_delimiter = ',', value_parser = drafting::account)]
        acting_as: Vec<Account>,
        /// Write the signed copy here, and leave the file as it is
        #[arg(long, short, value_name = "FILE")]
        out: Option<PathBuf>,
        /// Sign without asking; needed where there is no terminal
        #[arg(long, short)]
        yes: bool,
    },
    /// Join the signatures of copies that were signed apart
    #[command(after_help = "Example:\n  qk tx merge ops.json exec.json --out both.json")]
    Merge {
        /// Copies of one transaction
        #[arg(required = true, num_args = 2..)]
        files: Vec<PathBuf>,
        /// Where to write the result
        #[arg(long, short, value_name = "FILE")]
        out: PathBuf,
    },
    /// Send a transaction that has all its signatures; no key is needed
    #[command(after_help = "Example:\n  qk tx send grant.tx.json")]
    Send {
        /// The transaction, as qk, wax or clive wrote it
        file: PathBuf,
        /// Send without asking; needed where there is no terminal
        #[arg(long, short)]
        yes: bool,
    },
}

#[derive(Debug, Default, clap::Args)]
pub(super) struct Source {
    /// Use no node
    #[arg(long)]
    offline: bool,
    /// Offline, judge it against the realm in this history file
    #[arg(long, value_name = "FILE", requires = "offline")]
    history: Option<PathBuf>,
}

/// A file, and what is known of the chain that it is for.
struct Opened {
    file: TransactionFile,
    view: Option<View>,
    accounts: Option<Accounts>,
    /// Why it can no longer be sent.
    obstacle: Option<Error>,
}

pub(super) async fn run(command: Command, session: &mut Session<'_>) -> Result<Value> {
    match command {
        Command::Show { file, source } => show(open(&file, &source, session).await?, session),
        Command::Sign { file, source, acting_as, out, yes } => {
            out.as_deref().map(crate::disk::require_absent).transpose()?;
            let mut opened = open(&file, &source, session).await?;
            agree(&mut opened, yes, "Sign this?", session).await?;
            sign(&mut opened, &acting_as, session).await?;
            match &out {
                Some(out) => opened.file.create(out)?,
                None => opened.file.replace(&file)?,
            }
            opened
                .file
                .report(out.as_ref().unwrap_or(&file), opened.accounts.as_ref())?
                .answer(session)
        }
        Command::Merge { files, out } => merge(&files, &out, session),
        Command::Send { file: path, yes } => {
            let mut opened = open(&path, &Source::default(), session).await?;
            let missing =
                missing_signers(&opened.file, &opened.accounts.clone().unwrap_or_default())?;
            if opened.obstacle.is_none() && !missing.is_empty() {
                let (missing, path) = (missing.join("; "), path.display());
                let message = format!(
                    "it is not complete; still to sign: {missing}\n  each runs: qk tx sign {path}"
                );
                return Err(Error::refused("incomplete", message).into());
            }
            let review = agree(&mut opened, yes, "Send this?", session).await?;
            send(&opened.file, review.entries, opened.view.as_mut(), session).await?.answer(session)
        }
    }
}

async fn open(path: &Path, source: &Source, session: &mut Session<'_>) -> Result<Opened> {
    let file = TransactionFile::read(path, session.settings.chain())?;
    let operations = &file.transaction.operations;
    // An entry for another realm than the configured one is judged in that one, and so refused. A genesis is new.
    let name =
        messages(operations).next().map(|message| match (&session.settings.realm, message.body) {
            (None, _) | (_, Body::Genesis { .. }) => message.realm,
            (Some(configured), _) => configured.clone(),
        });
    if source.offline {
        let history = source.history.as_deref().zip(name.as_ref());
        let view = history
            .map(|(path, name)| View::from_history(path, name, session.settings))
            .transpose()?;
        return Ok(Opened { file, view, accounts: None, obstacle: None });
    }

    let client = session.client()?;
    let view = match &name {
        Some(name) => Some(session.view_of(name).await?),
        None => None,
    };
    let accounts = Some(accounts_of(&client, operations, view.as_ref()).await?);
    let (now, expires) =
        (of_chain(client.properties().await?.time), of_chain(file.transaction.expiration));
    let obstacle = match client.find_transaction(file.transaction.id(file.pack())?).await {
        Ok(TransactionStatus::Included(block) | TransactionStatus::Final(block)) => {
            Some(Error::refused(
                "sent_already",
                format!("this transaction was sent already, and is in block {block}"),
            ))
        }
        _ if expires <= now => Some(Error::refused(
            "expired",
            format!(
                "this transaction expired {}\n  draft it again, and gather the signatures afresh",
                moment(expires, now)
            ),
        )),
        _ => None,
    };
    Ok(Opened { file, view, accounts, obstacle })
}

fn show(opened: Opened, session: &mut Session<'_>) -> Result<Value> {
    let Opened { file, view, accounts, obstacle } = opened;
    let (facts, rows) = file.facts(accounts.as_ref())?;
    // An entry that is on the chain already would be judged a second time.
    let view = view.as_ref().filter(|_| obstacle.is_none());
    let review = Review::of(
        &file.transaction.operations,
        view,
        &accounts.unwrap_or_default(),
        session.settings.key_prefix,
    );
    let mut page = review.page;
    page.heading("The file").table(rows);
    let problem = obstacle.or(review.refusal).map(|error| error.to_string());
    page.lines(Tone::Warning, problem.as_deref().unwrap_or_default());
    session.answer(merged([facts, json!({"entries": review.entries, "error": problem})]), &page)
}

async fn agree(
    opened: &mut Opened,
    yes: bool,
    question: &str,
    session: &mut Session<'_>,
) -> Result<Review> {
    if let Some(obstacle) = opened.obstacle.take() {
        return Err(obstacle.into());
    }
    let rows = opened.file.facts(opened.accounts.as_ref())?.1;
    session.output.aside(Page::default().heading("The file").table(rows).gap());
    let accounts = opened.accounts.clone().unwrap_or_default();
    consent(
        &opened.file.transaction.operations,
        opened.view.as_mut(),
        &accounts,
        yes,
        question,
        session,
    )
    .await
}

async fn sign(opened: &mut Opened, acting_as: &[Account], session: &mut Session<'_>) -> Result<()> {
    let (file, before) = (&mut opened.file, opened.accounts.as_ref());
    let count = file.transaction.signatures.len();
    let required = file.transaction.required_authorities()?;
    match before {
        Some(accounts) => {
            let named = required.accounts().filter_map(|(name, _)| name.parse::<Account>().ok());
            let (mine, others): (Vec<_>, Vec<_>) = named.partition(|it| acting_as.contains(it));
            // Whoever names none of the signers is a member of one that is a multisig.
            let others = if mine.is_empty() { Vec::new() } else { others };
            sign_some(file, accounts, &others, session)
                .await?
                .map_err(|cause| cause.context("nothing was signed"))?;
        }
        None => {
            let keys = offline_keys(required.accounts().collect(), acting_as, session).await?;
            file.sign(&keys, &session.keyring).await?;
        }
    }
    if file.transaction.signatures.len() == count {
        session.output.note("you had signed it already");
    }
    Ok(())
}

/// With no chain to say which keys count, the key file's own labels decide, or else the only key that there is.
async fn offline_keys(
    required: Vec<(&str, Role)>,
    acting_as: &[Account],
    session: &mut Session<'_>,
) -> Result<Vec<PublicKey>> {
    let at_hand = session.keyring.open(session.output).await?;
    let role_of =
        |name| required.iter().find(|(it, _)| *it == name).map_or(Role::Active, |(_, role)| *role);
    let wanted: Vec<(&str, Role)> = match acting_as {
        [] => required.clone(),
        named => named.iter().map(|it| (it.as_str(), role_of(it.as_str()))).collect(),
    };
    let listed: Vec<PublicKey> =
        wanted.iter().flat_map(|(name, role)| session.keyring.listed(name, *role)).collect();
    match at_hand.as_slice() {
        _ if !listed.is_empty() => Ok(listed),
        [only] if session.keyring.label(*only).is_none() => Ok(at_hand),
        [] => bail!("no key is at hand; {}", session.keyring.advice()),
        _ => bail!(
            "no key at hand is listed as {}\n  as a member of a multisig, name your own account with --as",
            all_of(wanted.iter().map(|(name, role)| format!("the {role} key of {name}")))
        ),
    }
}

fn merge(paths: &[PathBuf], out: &Path, session: &mut Session<'_>) -> Result<Value> {
    let mut merged: Option<TransactionFile> = None;
    for path in paths {
        let copy = TransactionFile::read(path, session.settings.chain())?;
        let signers = copy.signers()?;
        let Some(merged) = &mut merged else {
            merged = Some(copy);
            continue;
        };
        ensure!(
            copy.digest()? == merged.digest()?,
            "{} is another transaction than the first file; everyone must sign copies of one",
            path.display()
        );
        let known = merged.signers()?;
        let new = copy
            .transaction
            .signatures
            .into_iter()
            .zip(signers)
            .filter(|(_, key)| !known.contains(key));
        merged.transaction.signatures.extend(new.map(|(signature, _)| signature));
    }
    let Some(merged) = merged else { bail!("name the files to merge") };
    if paths.iter().any(|path| path == out) {
        merged.replace(out)?
    } else {
        merged.create(out)?
    }
    merged.report(out, None)?.answer(session)
}
