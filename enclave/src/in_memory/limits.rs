//! Each size and count that a job is held to, at its limit and just past it.

use qkernel_airlock::{Answer, MAX_PAYLOAD_BYTES, MAX_PROGRAM_BYTES, Reply, Request};

use super::{CLERK, Rig, SECRET, told};
use crate::kernel::Keys;

fn rig() -> Rig {
    Rig::start(Keys::new(SECRET).host_key())
}

/// A guest with these fields beside its own, which puts out the first `output` bytes of its memory.
fn module(fields: &str, output: usize) -> Vec<u8> {
    wat::parse_str(format!(
        r#"(module {fields}
          (memory (export "memory") 2)
          (global (export "input") i32 (i32.const 0))
          (func (export "run") (param i32) (result i64) (i64.const {output})))"#
    ))
    .unwrap()
}

/// Filled up with a nameless custom section, whose length takes three bytes.
fn module_of(bytes: usize) -> Vec<u8> {
    let mut module = module("", 0);
    let rest = bytes - module.len() - 4;
    module.extend([0, rest as u8 | 0x80, (rest >> 7) as u8 | 0x80, (rest >> 14) as u8]);
    module.resize(bytes, 0);
    module
}

#[test]
fn a_module_is_held_to_its_size_and_its_counts() {
    let mut rig = rig();
    let mut run = |module| told(rig.run_guest(CLERK, module, ""));
    assert_eq!(run(module_of(MAX_PROGRAM_BYTES)), "");
    assert_eq!(run(module_of(MAX_PROGRAM_BYTES + 1)), "bad_guest");

    assert_eq!(run(module("(table 10000 funcref)", 0)), "");
    for fields in [
        "(table 10001 funcref)".to_owned(),
        "(table 1 funcref)".repeat(2),
        "(global i32 (i32.const 0))".repeat(1000),
        r#"(data "")"#.repeat(1001),
        "(elem func)".repeat(1001),
        format!("(type (func (param {})))", "i32 ".repeat(33)),
        format!("(type (func (result {})))", "i32 ".repeat(33)),
        // Too small on average, and then too many.
        "(func)".repeat(600),
        "(func)".repeat(10_000),
    ] {
        assert_eq!(run(module(&fields, 0)), "bad_guest", "{fields:.40}");
    }
}

#[test]
fn an_input_an_output_and_a_result_have_at_most_64_kibibytes() {
    let (mut rig, most) = (rig(), "x".repeat(MAX_PAYLOAD_BYTES));
    assert_eq!(told(rig.run_guest(CLERK, module("", most.len()), &most)), most);
    assert_eq!(told(rig.run_guest(CLERK, module("", most.len() + 1), "")), "guest_fault");

    let over = most + "x";
    let refusal = Reply::Refused("the input has more than 65536 bytes".into());
    assert_eq!(rig.run_guest(CLERK, module("", 0), &over), refusal);

    assert!(matches!(rig.run(CLERK, "fs.read:/data/q1"), Reply::Call { .. }));
    let reply = rig.link.ask(&Request::Answer(Answer::Done(over.into()))).unwrap();
    assert_eq!(told(reply), "failed\n");
}

#[test]
fn a_job_counts_every_refusal_and_names_the_first_16() {
    let input = format!("mem.read:{}\n{}", "b".repeat(600), "mem.read:b\n".repeat(16));
    let Reply::Finished(finished) = rig().run(CLERK, &input) else { panic!("it did not end") };
    assert_eq!((finished.refusals, finished.refused.len()), (17, 16));
    assert_eq!(finished.refused[0].0.len(), 512);
}
