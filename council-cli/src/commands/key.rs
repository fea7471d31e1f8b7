//! `qk key`.

use std::io::Read;
use std::path::{Path, PathBuf, absolute};

use anyhow::{Context, Result, bail, ensure};
use qkernel_charter::Account;
use qkernel_hive::{PrivateKey, Role};
use serde_json::{Value, json};
use zeroize::Zeroizing;

use crate::disk::{self, Readers};
use crate::drafting;
use crate::keys::{DailyKeys, KeyFile};
use crate::output::{Page, Tone};
use crate::session::Session;
use crate::signing::holders;
use qkernel_wording::all_of;

#[derive(Debug, clap::Subcommand)]
pub(super) enum Command {
    /// Make the keys of a new account
    #[command(
        after_help = "The active and posting keys go into your key file, which is encrypted if its name ends in .age. \
        The owner key goes into a file of its own, to keep offline.\n\nExample:\n  qk key new acme-ops"
    )]
    New {
        /// The account's name, which need not exist yet
        #[arg(value_parser = drafting::account)]
        account: Account,
        /// Where to write the owner key [default: ACCOUNT.owner.key]
        #[arg(long, value_name = "FILE")]
        owner_file: Option<PathBuf>,
        /// Make only a new owner key, for a recovery
        #[arg(long)]
        owner_only: bool,
    },
    /// Add a private key that you have to your key file; it is read from the terminal or standard input
    #[command(after_help = "Example:\n  qk key import acme-ops")]
    Import {
        /// Whose key it is
        #[arg(value_parser = drafting::account)]
        account: Account,
        /// Which of its keys
        #[arg(long, default_value = "active", value_parser = ["active", "posting"])]
        role: String,
    },
    /// List the keys at hand, and whose they are on the chain
    #[command(after_help = "Example:\n  qk key list")]
    List,
}

pub(super) async fn run(command: Command, session: &mut Session<'_>) -> Result<Value> {
    match command {
        Command::New { account, owner_file, owner_only } => {
            let owner_file = owner_file.unwrap_or_else(|| format!("{account}.owner.key").into());
            new(account.as_str(), &owner_file, owner_only, session)
        }
        Command::Import { account, role } => {
            import(
                account.as_str(),
                if role == "posting" { Role::Posting } else { Role::Active },
                session,
            )
            .await
        }
        Command::List => list(session).await,
    }
}

fn new(
    account: &str,
    owner_file: &Path,
    owner_only: bool,
    session: &mut Session<'_>,
) -> Result<Value> {
    let (key_file, prefix) = (session.keyring.path()?, session.settings.key_prefix);
    let public_file = owner_file.with_file_name(format!("{account}.pub.json"));
    disk::require_absent(owner_file)?;
    ensure!(
        absolute(owner_file)? != absolute(key_file)?,
        "{} is your everyday key file; the owner key needs a file of its own",
        owner_file.display()
    );
    if !owner_only {
        disk::require_absent(&public_file)?;
        ensure!(
            !key_file.exists()
                || session
                    .keyring
                    .read(key_file, session.output)?
                    .key(account, Role::Active)
                    .is_none(),
            "{} has the keys of {account} already; to replace them, see `qk account rotate`",
            key_file.display()
        );
    }

    let spelt = |key: &PrivateKey| key.public_key().with_prefix(prefix);
    let (owner, mut file) = (PrivateKey::random()?, KeyFile::default());
    let owner_public = spelt(&owner);
    file.insert(account, Role::Owner, owner);
    session.keyring.save(&file, owner_file, session.output)?;

    let mut page = Page::default();
    let mut json = json!({"account": account, "owner": owner_public});
    if owner_only {
        page.plain(format_args!("The new owner key of {account} is {owner_public}"));
    } else {
        let keys = DailyKeys::random()?;
        json = json!({
            "account": account,
            "owner": owner_public,
            "active": spelt(&keys.active),
            "posting": spelt(&keys.posting),
            "memo": spelt(&keys.memo),
        });
        keys.save(account, session)?;
        disk::create(&public_file, format!("{json:#}\n").as_bytes(), Readers::Anyone)?;
        page.heading(format_args!("Made the keys of {account}.")).table([
            [
                key_file.display().to_string(),
                "your active and posting keys, for everyday use".to_owned(),
            ],
            [
                public_file.display().to_string(),
                "no secret; give it to whoever creates the account".to_owned(),
            ],
        ]);
    }
    let with = if KeyFile::is_encrypted(owner_file) { ", with its passphrase" } else { "" };
    page.line(Tone::Warning, format_args!(
        "Move {} off this machine now, and keep it offline{with}. It is the owner key, which alone can replace the others.",
        owner_file.display()
    ));
    session.answer(json, &page)
}

async fn import(account: &str, role: Role, session: &mut Session<'_>) -> Result<Value> {
    let mut text = Zeroizing::new(String::new());
    if session.output.is_interactive() {
        text.push_str(
            session.output.ask_secret(&format!("The private {role} key of {account}"))?.expose(),
        );
    } else {
        std::io::stdin()
            .take(MAX_PASTED_BYTES)
            .read_to_string(&mut text)
            .context("cannot read the key from standard input")?;
    }
    let key = PrivateKey::from_wif(&text)?;
    let public = key.public_key();

    if session.settings.nodes.is_empty() {
        session.output.note("no node is set, so it was not checked that this key is the account's");
    } else if let Some(known) = session.client()?.account(account).await? {
        let holds = |role: &Role| known.authority(*role).key_auths.contains_key(&public);
        match Role::ALL.into_iter().find(holds) {
            _ if holds(&role) => {}
            Some(Role::Owner) => bail!(
                "this is the owner key of {account}; keep it offline, and import its {role} key"
            ),
            Some(held) => bail!("this is the {held} key of {account}, not its {role} key"),
            None => bail!(
                "this is not the {role} key of {account} on this chain; check the account's name"
            ),
        }
    } else {
        session.output.note(format_args!("{account} does not exist on this chain yet"));
    }
    session.keyring.edit(session.output, |file| file.insert(account, role, key))?;

    let (public, mut page) = (public.with_prefix(session.settings.key_prefix), Page::default());
    page.plain(format_args!(
        "{} now holds the {role} key of {account}, {public}",
        session.keyring.path()?.display()
    ));
    session.answer(json!({"account": account, "role": role.to_string(), "key": public}), &page)
}

async fn list(session: &mut Session<'_>) -> Result<Value> {
    let keys = session.keyring.open(session.output).await?;
    ensure!(!keys.is_empty(), "no key is at hand; {}", session.keyring.advice());
    let on_chain = match holders(&keys, session).await {
        Ok(holders) => Some(holders),
        Err(cause) => {
            session.output.note(format_args!(
                "the chain was not asked whose they are: {}",
                cause.to_string().replace('\n', " ")
            ));
            None
        }
    };
    let (mut rows, mut json) = (Vec::new(), Vec::new());
    // A memo key never signs.
    for key in keys.into_iter().filter(|key| !session.keyring.is_memo(*key)) {
        let label = session.keyring.label(key).map(|(account, role)| format!("{account} {role}"));
        let uses = on_chain.as_ref().map(|holders| {
            let own = holders.iter().filter(|(held, ..)| *held == key);
            own.map(|(_, account, role)| format!("the {role} key of {account}")).collect::<Vec<_>>()
        });
        let in_words = match uses.as_deref() {
            None => String::new(),
            Some([]) => "signs for no account on this chain".to_owned(),
            Some(uses) => all_of(uses),
        };
        let key = key.with_prefix(session.settings.key_prefix);
        json.push(json!({"key": key, "listed_as": label, "on_chain": uses}));
        rows.push([key, label.unwrap_or_default(), in_words]);
    }
    session.answer(json.into(), Page::default().table(rows))
}

const MAX_PASTED_BYTES: u64 = 1024;
