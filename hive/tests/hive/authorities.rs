//! Who may sign, and which keys should.

use qkernel_hive::*;

use crate::samples::*;

/// Accounts with single keys, but for the active authorities given.
fn accounts(plain: &[&str], custom: &[(&str, Authority)]) -> Accounts {
    let names = plain.iter().chain(custom.iter().map(|(name, _)| name));
    let account =
        |name: &&str| (name.to_string(), serde_json::from_value(account_json(name)).unwrap());
    let mut accounts: Accounts = names.map(account).collect();
    for (name, active) in custom {
        accounts.get_mut(*name).unwrap().active = active.clone();
    }
    accounts
}

fn keys(seeds: &[&str]) -> Vec<PublicKey> {
    seeds.iter().map(|seed| public(seed)).collect()
}

fn passes(accounts: &Accounts, name: &str, role: Role, seeds: &[&str]) -> bool {
    RequiredAuthorities::of(name, role).check(&keys(seeds), accounts).is_ok()
}

#[test]
fn a_role_is_met_only_by_its_own_key_and_spare_signatures_do_no_harm() {
    let accounts = accounts(&["alice"], &[]);
    for needed in Role::ALL {
        for held in Role::ALL {
            let seeds = [&format!("alice/{held}"), "stranger"];
            assert_eq!(passes(&accounts, "alice", needed, &seeds), needed == held);
        }
    }
}

#[test]
fn weights_of_keys_and_listed_accounts_add_up_to_the_threshold() {
    let root = authority(4, &[("one", 1), ("two", 2)], &[("alice", 2)]);
    let accounts = accounts(&["alice"], &[("root", root), ("open", authority(0, &[], &[]))]);
    assert!(passes(&accounts, "root", Role::Active, &["two", "alice/active"]));
    assert!(!passes(&accounts, "root", Role::Active, &["two", "alice/owner", "alice/posting"]));
    let short =
        RequiredAuthorities::of("root", Role::Active).check(&keys(&["one", "two"]), &accounts);
    assert_eq!(
        short.unwrap_err().to_string(),
        "the active authority of root has weight 3 of the 4 needed; sign with its active key"
    );
    assert!(passes(&accounts, "open", Role::Active, &[]));
}

#[test]
fn a_listed_account_is_judged_by_active_under_owner_and_by_posting_under_posting() {
    let mut accounts = accounts(&["alice", "root"], &[]);
    let root = accounts.get_mut("root").unwrap();
    root.owner = authority(1, &[], &[("alice", 1)]);
    root.posting = root.owner.clone();
    for held in Role::ALL {
        let seed = format!("alice/{held}");
        assert_eq!(passes(&accounts, "root", Role::Owner, &[&seed]), held == Role::Active);
        assert_eq!(passes(&accounts, "root", Role::Posting, &[&seed]), held == Role::Posting);
    }
}

#[test]
fn accounts_are_followed_two_levels_deep_and_a_cycle_authorizes_nothing() {
    let via = |name| authority(1, &[], &[(name, 1)]);
    let custom =
        [("one", via("alice")), ("two", via("one")), ("three", via("two")), ("own", via("own"))];
    let accounts = accounts(&["alice"], &custom);
    let reached = |name| passes(&accounts, name, Role::Active, &["alice/active"]);
    assert_eq!(["one", "two", "three", "own"].map(reached), [true, true, false, false]);
}

#[test]
fn members_and_accounts_beyond_a_nodes_limits_do_not_count() {
    let names: Vec<String> = (0..41).map(|number| format!("m{number:02}")).collect();
    let names: Vec<&str> = names.iter().map(String::as_str).collect();
    let any_of =
        |names: &[&str]| authority(1, &[], &names.iter().map(|it| (*it, 1)).collect::<Vec<_>>());
    let custom = [
        ("wide", any_of(&names)),
        ("w1", any_of(&names[..40])),
        ("w2", any_of(&names[..40])),
        ("w3", any_of(&names[..40])),
        ("w4", any_of(&names[40..])),
        ("near", any_of(&["w1", "w2", "w4"])),
        ("far", any_of(&["w1", "w2", "w3", "w4"])),
    ];
    let accounts = accounts(&names, &custom);
    assert!(passes(&accounts, "wide", Role::Active, &["m39/active"]));
    let reached = |name| passes(&accounts, name, Role::Active, &["m40/active"]);
    assert_eq!(["wide", "near", "far"].map(reached), [false, true, false]);
}

#[test]
fn an_update_needs_the_strongest_role_that_it_touches() {
    let needs = |change: fn(&mut AccountUpdate2)| {
        let mut update = AccountUpdate2 { account: "alice".into(), ..Default::default() };
        change(&mut update);
        Operation::from(update).required_authorities().unwrap().accounts().next().unwrap().1
    };
    assert_eq!(needs(|it| it.owner = Some(Authority::default())), Role::Owner);
    assert_eq!(needs(|it| it.posting = Some(Authority::default())), Role::Active);
    assert_eq!(needs(|it| it.json_metadata = "{}".into()), Role::Active);
    assert_eq!(needs(|it| it.posting_json_metadata = "{}".into()), Role::Posting);
}

#[test]
fn a_recovery_needs_both_the_new_and_the_recent_owner() {
    let recovery = Operation::from(RecoverAccount {
        account_to_recover: "alice".into(),
        new_owner_authority: authority(1, &[("new", 1)], &[]),
        recent_owner_authority: authority(1, &[("old", 1)], &[]),
        extensions: vec![],
    });
    let required = recovery.required_authorities().unwrap();
    let choose = |seeds| choose_keys(&required, &Accounts::new(), &keys(seeds));
    assert_eq!(choose(&["new", "other", "old"]).unwrap().len(), 2);
    assert!(matches!(choose(&["new"]), Err(KeyError::Authority(AuthorityError::MissingOther))));
}

#[test]
fn the_first_active_account_of_the_first_operation_pays() {
    let mut first = CustomJson::active(["carol", "bob"], APP, "{}");
    first.required_posting_auths.insert("alice".into());
    assert_eq!(signed(vec![first.into(), entry("abe", "{}")]).payer().unwrap(), "bob");
}

#[test]
fn no_more_keys_are_chosen_than_are_needed() {
    let root = authority(2, &[("one", 1), ("two", 1)], &[("alice", 1)]);
    let accounts = accounts(&["alice"], &[("root", root)]);
    let required = RequiredAuthorities::of("root", Role::Active);
    let at_hand = keys(&["one", "two", "alice/active", "alice/owner", "root/posting"]);
    assert_eq!(useful_keys(&required, &accounts, &at_hand).len(), 3);
    let chosen = choose_keys(&required, &accounts, &at_hand).unwrap();
    assert_eq!((chosen.len(), required.check(&chosen, &accounts)), (2, Ok(())));
}

#[test]
fn a_wrong_key_is_named_for_what_it_is() {
    let accounts =
        accounts(&["acme-ops"], &[("root", authority(2, &[("one", 1), ("two", 1)], &[]))]);
    let problem = |name, seeds| {
        let required = RequiredAuthorities::of(name, Role::Active);
        choose_keys(&required, &accounts, &keys(seeds)).unwrap_err().to_string()
    };
    assert_eq!(
        problem("acme-ops", &["other", "acme-ops/posting"]),
        "this is the posting key of acme-ops; the active key is needed"
    );
    assert!(
        problem("acme-ops", &["acme-ops/memo"]).starts_with("this is the memo key of acme-ops")
    );
    assert!(
        problem("acme-ops", &["other"])
            .starts_with(&format!("{} is not a key of acme-ops", public("other")))
    );
    assert_eq!(problem("acme-ops", &[]), "no key was given; the active key of acme-ops is needed");
    assert!(problem("root", &["one"]).starts_with("these keys have weight 1 of the 2"));
    assert_eq!(
        problem("nobody", &["one"]),
        "there is no account nobody on this chain; check the name"
    );
}
