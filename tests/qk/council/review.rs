//! What a signer is shown.

use qkernel_scenario::{AUDITOR, EXEC, OPS, TENANT};
use serde_json::{Value, json};

use super::rig::{Council, GIVE_CLERK, REGISTER, each, holds, short_id};

#[tokio::test(flavor = "multi_thread")]
async fn a_review_shows_the_diff_the_agents_the_signers_the_time_and_what_it_voids() {
    let council = Council::founded().await;
    let given = council[TENANT]
        .qk(&format!("{GIVE_CLERK} --allow http.call:vendor --allow pay.send -y"))
        .exits(0);
    holds(&given.stderr, &["http.call:vendor is never granted", "public for ever"]);
    let rival = short_id(&council[OPS].signs("council propose grant base --delete -r tidy"));
    let amend =
        "council propose grant base --amend --allow http.call --drop pay.send -r 'invoices by API'";
    let id = short_id(&council[EXEC].signs(amend));

    let review = council[AUDITOR].qk(&format!("council approve {id} --dry-run")).exits(0).stdout;
    let review = review.split_whitespace().collect::<Vec<_>>().join(" ");
    holds(
        &review,
        &[
            "+ allow http.call",
            "- allow pay.send",
            "tenant-a/clerk + gains http.call:vendor - loses pay.send",
            &format!("Proposals that it voids {rival}"),
            "approved by acme-exec and acme-auditor: weight 6 of the 9 needed",
            "could complete it any 2 of acme-ops, acme-vendor and acme-partner",
            "can be committed 1 h after it has its quorum",
        ],
    );
}

#[tokio::test(flavor = "multi_thread")]
async fn without_a_terminal_nothing_is_signed_but_with_yes_and_a_dry_run_never_signs() {
    let council = Council::founded().await;
    council[EXEC].qk(REGISTER).fails_saying(&["register stranger", "nothing was signed", "--yes"]);
    assert_eq!(council[EXEC].signs(&format!("{REGISTER} --dry-run"))["status"], "dry_run");
    assert_eq!(
        council.laptop("").asks(&format!("{REGISTER} --as {EXEC} --dry-run"))["accepted"],
        true
    );
    assert_eq!(council[OPS].asks("council list --all"), json!([]));
}

#[tokio::test(flavor = "multi_thread")]
async fn hidden_characters_and_look_alike_letters_are_shown_plainly_in_every_view() {
    let council = Council::founded().await;
    let (path, reason) = ("fs.read:/d\u{430}ta/a\u{200b}b", "only \u{202e}daer");
    let proposal =
        json!({"type": "platform_grant", "part": "web", "allow": [path], "reason": reason});
    let id = council.chain.send(&[EXEC], proposal).await.id();
    let ops = &council[OPS];
    ops.signs(&format!("council approve {id} --out approve.json"));

    let (path, reason) = (r"fs.read:/d\u{430}ta/a\u{200b}b", r"only \u{202e}daer");
    let in_full = [path, reason, "look-alike letters", "invisible or bidirectional"];
    for (line, words) in [
        (format!("council show {id}"), in_full.as_slice()),
        (format!("council approve {id} --dry-run"), &in_full),
        ("tx show approve.json".to_owned(), &in_full),
        ("council inbox".to_owned(), &[reason]),
        ("council watch --once".to_owned(), &[reason]),
    ] {
        let shown = ops.qk(&line).exits(0).stdout;
        holds(&shown, words);
        assert!(shown.is_ascii(), "{shown}");
    }
    let as_json = ops.qk("council inbox --json").exits(0);
    assert!(as_json.stdout.is_ascii());
    assert_eq!(each(&as_json.json(), "reason"), ["only \u{202e}daer"]);
}

#[tokio::test(flavor = "multi_thread")]
async fn a_second_command_starts_from_the_cache() {
    let council = Council::founded().await;
    council[EXEC].signs(REGISTER);
    council.chain.devnet.make_blocks(300).unwrap();
    let node = qkernel_scenario::Proxy::start(&council.chain).await;
    let status = || council[OPS].asks(&format!("status --node {}", node.url()))["digest"].take();
    let oldest_read = |after: usize| {
        let calls = node.calls("get_block_range").split_off(after);
        calls.iter().filter_map(|call| call.params["starting_block_num"].as_u64()).min()
    };
    let (first, calls) = (status(), node.calls("get_block_range").len());
    assert!(oldest_read(0).unwrap() < 100);
    assert_eq!(status(), first);
    assert!(oldest_read(calls).is_none_or(|block| block >= 300), "{:?}", oldest_read(calls));
}

#[tokio::test(flavor = "multi_thread")]
async fn each_signer_is_warned_of_a_name_that_anyone_could_take() {
    let council = Council::founded().await;
    let is_warned =
        |result: &Value| result["warnings"].to_string().contains("is no account on this chain");
    assert!(!is_warned(&council[EXEC].asks(&format!("{REGISTER} --dry-run"))));
    assert!(is_warned(
        &council[EXEC].asks("council propose seat acme-ops=strnager -r lost --dry-run")
    ));
    let proposed = council[EXEC].signs(&REGISTER.replace("stranger", "strnager"));
    let approve = format!("council approve {} --dry-run", short_id(&proposed));
    assert!(is_warned(&proposed) && is_warned(&council[OPS].asks(&approve)));
    council.chain.create_account("strnager");
    assert!(!is_warned(&council[OPS].asks(&approve)));
}

#[tokio::test(flavor = "multi_thread")]
async fn a_principal_is_warned_of_an_approver_whose_name_anyone_could_take() {
    let council = Council::founded().await;
    let is_warned = |approver: &str| {
        let result = council[TENANT].asks(&format!("{GIVE_CLERK} --approver {approver} --dry-run"));
        result["warnings"].to_string().contains("is no account on this chain")
    };
    assert!(is_warned("strnager"));
    assert!(!is_warned(OPS));
}
