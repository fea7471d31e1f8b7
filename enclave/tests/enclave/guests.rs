//! What a guest cannot do.

use qkernel_airlock::{Ending, Job};
use serde_json::json;

use crate::rig::*;

#[test]
fn a_guest_that_loops_is_stopped_and_its_fuel_is_charged_until_the_budget_is_gone() {
    let mut rig = Rig::new(&["guest.run"]);
    rig.commission(AGENT, "m2", &["guest.run", "mem.read"], 250_000);
    rig.sync();
    let calls = "(loop $again (drop (call $dispatch (i32.const 0) (i32.const 10) (i32.const 0) (i32.const 0) (i32.const 0) (i32.const 0))) (br $again))";
    for body in [LOOP, calls] {
        let finished = rig.run(Job { fuel: 100_000, ..job(guest(body), "") });
        assert_eq!((told(&finished).as_str(), finished.fuel), ("out_of_fuel", 100_000));
        assert!(finished.calls < 100);
    }
    let third = Job { fuel: 100_000, ..job(guest(LOOP), "") };
    assert_eq!(told(&rig.run(third.clone())), "over_budget_here");
    rig.restart();
    assert_eq!(told(&rig.run(third)), "over_budget_here");
    rig.anchor();
    assert_eq!(rig.spent("tenant-a/m2"), 200_000);
}

#[test]
fn a_guest_that_reaches_outside_its_memory_is_stopped_before_any_call() {
    let mut rig = Rig::new(&["guest.run", "mem.*"]);
    let dispatch = |arguments: [i32; 6]| {
        format!(
            "(drop (call $dispatch {}))",
            arguments.map(|it| format!("(i32.const {it})")).join(" ")
        )
    };
    for (body, words) in [
        ("(drop (i32.load (i32.const 65533)))".into(), "out of bounds"),
        ("(i32.store (i32.const -4) (i32.const 1))".into(), "out of bounds"),
        (dispatch([65530, 10, 0, 0, 0, 0]), "out of bounds"),
        (dispatch([0, 10, -1, 2, 0, 0]), "out of bounds"),
        (dispatch([0, 10, 0, 0, 65535, 2]), "out of bounds"),
        (dispatch([0, 10, 0, -1, 0, 0]), "more than 65536 bytes"),
        ("(return (i64.const 0x0001000000000001))".into(), "out of bounds"),
        ("(drop (call $run (i32.const 0)))".into(), "stack"),
    ] {
        let finished = rig.run(job(guest(&body), ""));
        let Ending::Stopped { code, why } = &finished.ending else { panic!("{body}") };
        assert!(
            code == "guest_fault" && why.contains(words) && finished.calls == 0,
            "{body}: {why}"
        );
    }
    rig.anchor();
    assert_eq!(rig.records("tenant-a"), ["intent guest.run", "Failed"].repeat(8));
}

#[test]
fn a_guest_has_one_megabyte_and_one_import() {
    let mut rig = Rig::new(&["guest.run"]);
    let grows = |pages| {
        format!(
            "(if (i32.lt_s (memory.grow (i32.const {pages})) (i32.const 0)) (then (unreachable)))"
        )
    };
    assert_eq!(told(&rig.run(job(guest(&grows(15)), ""))), "");
    assert_eq!(told(&rig.run(job(guest(&grows(16)), ""))), "guest_fault");

    let run = r#"(func (export "run") (param i32) (result i64) (i64.const 0))"#;
    let module = |rest| wat::parse_str(format!("(module {rest} {run})")).unwrap();
    assert_eq!(told(&rig.run(job(module(r#"(memory (export "memory") 16)"#), ""))), "");
    for rest in [
        r#"(memory (export "memory") 17)"#,
        r#"(memory (export "memory") 16) (memory 16)"#,
        r#"(memory (export "memory") 1) (table 1000000 funcref)"#,
        r#"(import "wasi_snapshot_preview1" "proc_exit" (func (param i32))) (memory (export "memory") 1)"#,
        r#"(import "qk" "dispatch" (memory 1)) (export "memory" (memory 0))"#,
        r#"(memory (export "memory") 1) (func $first) (start $first)"#,
    ] {
        assert_eq!(told(&rig.run(job(module(rest), ""))), "bad_guest", "{rest}");
    }
}

#[test]
fn a_job_with_fuel_to_spare_ends_at_the_realms_timeout() {
    let mut rig = Rig::new(&["guest.run"]);
    rig.story.enact(
        json!({"type": "rule", "name": "call_timeout_seconds", "value": 1, "range": [1, 600]}),
    );
    rig.commission(AGENT, "m2", &["guest.run"], 1 << 50);
    rig.sync();
    assert_eq!(told(&rig.run(Job { fuel: 1 << 50, ..job(guest(LOOP), "") })), "timed_out");
}
