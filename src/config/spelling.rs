//! Accounts as people write them, in every flag and in the config: `@Acme-Ops` is `acme-ops`.

use std::any::TypeId;
use std::str::FromStr;

use clap::{Arg, Command};
use qkernel_charter::{Account, AgentId, LogId};
use qkernel_council_cli::plain_account;
use toml::de::{DeTable, DeValue};

/// Goes by each argument's type, so that no command can forget it.
pub(crate) fn respell_flags(command: Command) -> Command {
    command
        .mut_args(respell_flag::<Account>)
        .mut_args(respell_flag::<AgentId>)
        .mut_args(respell_flag::<LogId>)
        .mut_subcommands(respell_flags)
}

fn respell_flag<T>(flag: Arg) -> Arg
where
    T: FromStr + Clone + Send + Sync + 'static,
    T::Err: std::error::Error + Send + Sync + 'static,
{
    if flag.get_value_parser().type_id() == TypeId::of::<T>() {
        flag.value_parser(|text: &str| plain_account(text).parse::<T>())
    } else {
        flag
    }
}

pub(super) fn respell_settings(settings: &mut DeTable<'_>) {
    for path in ACCOUNTS {
        respell_in(settings, path);
    }
}

fn respell_in(table: &mut DeTable<'_>, path: &[&str]) {
    if let [key, rest @ ..] = path
        && let Some(value) = table.get_mut(*key)
    {
        respell(value.get_mut(), rest);
    }
}

fn respell(value: &mut DeValue<'_>, path: &[&str]) {
    match value {
        DeValue::Table(table) => respell_in(table, path),
        DeValue::Array(items) => items.iter_mut().for_each(|item| respell(item.get_mut(), path)),
        DeValue::String(text) if path.is_empty() => *text = plain_account(text).into(),
        _ => {}
    }
}

const ACCOUNTS: [&[&str]; 7] = [
    &["realm"],
    &["keys", "account"],
    &["host", "account"],
    &["host", "disputant"],
    &["gateway", "caller", "agent"],
    &["archive", "only"],
    &["enclave", "account"],
];
