//! What the seats' real Hive authorities do to the quorum that the charter describes.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::Result;
use qkernel_charter::{Account, Charter};
use qkernel_hive::{Accounts, Authority, Client, KeyPrefix, RequiredAuthorities, Role};
use serde::Serialize;

use crate::recoveries::Recoveries;
use crate::review::authority;
use qkernel_wording::all_of;

/// One thing that weakens the quorum.
#[derive(Serialize)]
pub(crate) struct Weakness {
    pub(crate) reason: &'static str,
    pub(crate) accounts: Vec<String>,
    pub(crate) message: String,
    pub(crate) fix: String,
}

/// What the chain says of the seats.
pub(crate) struct Seats {
    names: Vec<String>,
    /// The seats, and every account that their authorities reach.
    accounts: Accounts,
    recoveries: Recoveries,
    prefix: KeyPrefix,
}

impl Seats {
    pub(crate) async fn read(client: &Client, seats: &[Account]) -> Result<Self> {
        let names: Vec<String> = seats.iter().map(Account::to_string).collect();
        let required =
            RequiredAuthorities { active: names.iter().cloned().collect(), ..Default::default() };
        let accounts = client.authorities(&required).await?;
        let recoveries =
            Recoveries::of(client, &names.iter().map(String::as_str).collect::<Vec<_>>()).await?;
        Ok(Self { names, accounts, recoveries, prefix: client.chain().key_prefix })
    }

    /// For each seat, all that decides who controls it, a fact a line.
    pub(crate) fn control(&self) -> BTreeMap<String, Vec<String>> {
        // So that a change which was undone between two looks still shows.
        let last_updated =
            |it: &qkernel_hive::Account| it.last_account_update.max(it.last_owner_update);
        let facts = |seat: &qkernel_hive::Account| {
            let mut facts = Role::ALL
                .map(|role| format!("{role}: {}", authority(seat.authority(role), self.prefix)))
                .to_vec();
            let delegates =
                self.delegates(seat).into_iter().filter_map(|name| self.accounts.get(name));
            for it in delegates {
                let (active, owner) =
                    (authority(&it.active, self.prefix), authority(&it.owner, self.prefix));
                let (name, updated) = (&it.name, last_updated(it));
                facts.push(format!("through {name}: {active}"));
                facts.push(format!("owner of {name}: {owner}, last updated: {updated}"));
            }
            facts.push(format!("recovery account: {}", seat.recovery_account));
            let (next, owner) = (
                self.recoveries.next_recovery_account(&seat.name),
                self.recoveries.requested_owner(&seat.name),
            );
            facts.extend(next.map(|it| format!("next recovery account: {it}")));
            facts.extend(
                owner.map(|it| format!("recovery requested to: {}", authority(it, self.prefix))),
            );
            facts.push(format!("last updated: {}", last_updated(seat)));
            (seat.name.clone(), facts)
        };
        self.present().map(facts).collect()
    }

    pub(crate) fn weaknesses(&self, root: &Account) -> Vec<Weakness> {
        let mut found: Vec<Weakness> = Vec::new();
        for name in self.names.iter().filter(|name| !self.accounts.contains_key(*name)) {
            let message = format!(
                "the seat {name} is no account on this chain, and whoever creates it takes the seat"
            );
            found.push(weakness(
                "missing_seat",
                [name],
                message,
                "create it, or hand the seat on: qk council propose seat",
            ));
        }
        self.present().for_each(|seat| self.check_alone(seat, root, &mut found));

        for (key, seats) in self.shared(|seat| self.keys(seat)) {
            let message = format!(
                "{} share the key {key}, so one signature can count for all of them",
                all_of(&seats)
            );
            found.push(weakness(
                "shared_key",
                seats,
                message,
                "each replaces its keys: qk account rotate",
            ));
        }
        for (name, seats) in
            self.shared(|seat| self.delegates(seat).into_iter().map(str::to_owned).collect())
        {
            let message = format!("{} all let the account {name} sign for them", all_of(&seats));
            found.push(weakness(
                "shared_delegate",
                seats,
                message,
                "take it out of all those authorities but one",
            ));
        }
        for (name, seats) in self.shared(|seat| self.recovery_accounts(seat)) {
            let moving =
                seats.iter().filter_map(|it| self.recoveries.next_recovery_account(it)).count();
            let moving = if moving > 0 {
                format!("; {moving} of them will have another within 30 days")
            } else {
                String::new()
            };
            let message = format!("{name} is the recovery account of {}{moving}", all_of(&seats));
            found.push(weakness(
                "shared_recovery",
                seats,
                message,
                "each chooses its own: qk account set-recovery",
            ));
        }
        found
    }

    fn check_alone(&self, seat: &qkernel_hive::Account, root: &Account, found: &mut Vec<Weakness>) {
        let name = &seat.name;
        for role in [Role::Owner, Role::Active] {
            let it = seat.authority(role);
            if it
                .signed_weight(role, &[], &self.accounts)
                .is_ok_and(|weight| weight >= it.weight_threshold)
            {
                let message =
                    format!("anyone can use the {role} authority of {name}, with no signature");
                found.push(weakness(
                    "open_authority",
                    [name],
                    message,
                    "replace it now: qk account rotate; else qk council propose seat",
                ));
            } else if it.is_impossible() {
                let message = format!("nobody can meet the {role} authority of {name}");
                found.push(weakness(
                    "locked_authority",
                    [name],
                    message,
                    "qk account rotate; else qk council propose seat",
                ));
            }
        }
        let is_insider = |other: &&str| {
            other != name && (*other == root.as_str() || self.names.iter().any(|it| it == other))
        };
        for other in self.delegates(seat).into_iter().filter(is_insider) {
            let message = format!("{other} can sign for {name}, in whole or in part");
            found.push(weakness(
                "controlled_seat",
                [name, other],
                message,
                "take it out of that seat's authorities",
            ));
        }
        for other in self.recovery_accounts(seat).iter().map(String::as_str).filter(is_insider) {
            let message = format!(
                "{other} is the recovery account of {name}, and with an old owner key could take it"
            );
            found.push(weakness(
                "recovered_by_seat",
                [name, other],
                message,
                "choose an outsider: qk account set-recovery",
            ));
        }
        let strong = self.keys(seat);
        let lent = self.present().filter(|it| {
            it.posting.key_auths.keys().any(|key| strong.contains(&key.with_prefix(self.prefix)))
        });
        for other in lent {
            let message = format!(
                "the posting key of {}, which apps may hold, can also sign as the seat {name}",
                other.name
            );
            found.push(weakness(
                "posting_key_counts",
                [name],
                message,
                "give each role its own key: qk account rotate",
            ));
        }
        if let Some(owner) = self.recoveries.requested_owner(name) {
            let message =
                format!("a recovery of {name} to {} is under way", authority(owner, self.prefix));
            found.push(weakness(
                "recovery_requested",
                [name],
                message,
                "ask its holder whether that is theirs",
            ));
        }
    }

    fn present(&self) -> impl Iterator<Item = &qkernel_hive::Account> {
        self.names.iter().filter_map(|name| self.accounts.get(name))
    }

    /// Each thing that several seats have, with those seats.
    fn shared(
        &self,
        things: impl Fn(&qkernel_hive::Account) -> BTreeSet<String>,
    ) -> BTreeMap<String, Vec<&String>> {
        let mut holders: BTreeMap<String, Vec<&String>> = BTreeMap::new();
        for seat in self.present() {
            things(seat)
                .into_iter()
                .for_each(|thing| holders.entry(thing).or_default().push(&seat.name));
        }
        holders.retain(|_, seats| seats.len() > 1);
        holders
    }

    /// The accounts that count towards its owner or active authority, as deep as Hive looks.
    fn delegates<'a>(&'a self, seat: &'a qkernel_hive::Account) -> BTreeSet<&'a str> {
        let listed = |it: &'a Authority| it.account_auths.keys().map(String::as_str);
        let mut names: BTreeSet<&str> = listed(&seat.owner).chain(listed(&seat.active)).collect();
        for _ in 1..Authority::MAX_DEPTH {
            let known: Vec<_> = names.iter().filter_map(|name| self.accounts.get(*name)).collect();
            names.extend(known.into_iter().flat_map(|it| listed(&it.active)));
        }
        names
    }

    /// The keys that count so. A delegate's owner can replace its active key, so that counts too.
    fn keys(&self, seat: &qkernel_hive::Account) -> BTreeSet<String> {
        let delegates = self.delegates(seat).into_iter().filter_map(|name| self.accounts.get(name));
        let authorities = delegates.chain([seat]).flat_map(|it| [&it.owner, &it.active]);
        authorities
            .flat_map(|it| it.key_auths.keys())
            .map(|key| key.with_prefix(self.prefix))
            .collect()
    }

    fn recovery_accounts(&self, seat: &qkernel_hive::Account) -> BTreeSet<String> {
        let names = [seat.recovery_account.as_str()]
            .into_iter()
            .chain(self.recoveries.next_recovery_account(&seat.name));
        names.filter(|name| !name.is_empty()).map(str::to_owned).collect()
    }
}

/// The owner and active authorities of a root account: the seats' weights, at the charter and ordinary thresholds.
pub(crate) fn root_authorities(charter: &Charter) -> (Authority, Authority) {
    let at = |threshold: u64| {
        let weights = charter
            .seats()
            .iter()
            .map(|it| (it.account.to_string(), it.weight.try_into().unwrap_or(0)));
        let weight_threshold = threshold.try_into().unwrap_or(u32::MAX);
        Authority { weight_threshold, account_auths: weights.collect(), ..Authority::default() }
    };
    (at(charter.thresholds().charter), at(charter.thresholds().ordinary))
}

pub(crate) async fn root_drift(
    client: &Client,
    root: &Account,
    charter: &Charter,
) -> Result<Vec<Weakness>> {
    let Some(account) = client.account(root.as_str()).await? else { return Ok(Vec::new()) };
    let ((owner, active), prefix) = (root_authorities(charter), client.chain().key_prefix);
    let drifted = [(Role::Owner, owner), (Role::Active, active)]
        .into_iter()
        .filter(|(role, it)| account.authority(*role) != it);
    let weaknesses = drifted.map(|(role, due)| {
        let (is, due) = (authority(account.authority(role), prefix), authority(&due, prefix));
        let message = format!(
            "the {role} authority of the root account {root} is {is}, where the charter gives {due}"
        );
        weakness("root_drift", [root], message, "qk account sync-root; no verdict depends on it")
    });
    Ok(weaknesses.collect())
}

pub(crate) async fn low_credits(
    client: &Client,
    seats: &[Account],
    least: u64,
) -> Result<Vec<Weakness>> {
    let (now, mut found) = (client.properties().await?.time, Vec::new());
    for seat in seats {
        let credits =
            client.resource_credits(seat.as_str()).await?.map_or(0, |it| it.available(now));
        if u64::try_from(credits).unwrap_or(0) < least {
            let message = format!(
                "{seat} has {credits} resource credits, and should have {least} to be sure that it can veto"
            );
            found.push(weakness(
                "low_credits",
                [seat],
                message,
                &format!("qk account delegate {seat} --credits AMOUNT"),
            ));
        }
    }
    Ok(found)
}

fn weakness(
    reason: &'static str,
    accounts: impl IntoIterator<Item = impl ToString>,
    message: String,
    fix: &str,
) -> Weakness {
    let accounts = accounts.into_iter().map(|it| it.to_string()).collect();
    Weakness { reason, accounts, message, fix: fix.to_owned() }
}
