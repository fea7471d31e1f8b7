//! Appending, from one caller and from many.

use std::sync::Barrier;
use std::thread;

use qkernel_record::*;

use crate::fixture::*;

#[test]
fn appends_go_on_across_tiny_segments_and_a_restart() {
    let (fixture, before) = Fixture::filled(TINY, 6);
    assert_eq!(fixture.segments().len(), 3);
    let log = fixture.open_with(|options| options.anchor = Some(before)).unwrap();
    let after = fill(&log, 3);
    assert_eq!(fixture.verify(&[before, after]).unwrap().anchored, 9);
}

#[test]
fn twenty_appenders_make_one_order_a_second_process_is_refused_and_an_edit_is_found() {
    if let Some(dir) = child_dir() {
        return println!("{}", Log::open(dir, NAME, options(ROOMY)).unwrap_err());
    }
    let fixture = Fixture::new(ROOMY);
    let (log, start) = (fixture.open(), Barrier::new(20));
    let append = |caller: u64| {
        let token = format!("/hook/{caller}");
        start.wait();
        (log.append_intent(&intent(1), resource(&token)).unwrap().index(), token)
    };
    let mut given: Vec<_> = thread::scope(|scope| {
        let callers: Vec<_> = (0..20).map(|caller| scope.spawn(move || append(caller))).collect();
        callers.into_iter().map(|caller| caller.join().unwrap()).collect()
    });
    given.sort();
    let read =
        |stored: Stored| (stored.index, text(stored, Part::Resource, log.keyring()).unwrap());
    assert_eq!(each(&fixture.reader(), read), given);

    let second = String::from_utf8(child(&[], fixture.dir()).output().unwrap().stdout).unwrap();
    assert!(second.contains("another writer has the log in"), "{second}");

    let head = log.close().unwrap();
    fixture.edit(11, flip_verdict);
    assert!(matches!(fixture.verify(&[head]), Err(Error::Damaged { index: 11, .. })));
    fixture.forge(11, flip_verdict);
    let error = fixture.verify(&[head]).unwrap_err().to_string();
    assert!(
        error.starts_with("the log differs from its anchor of size 20 at record 11;"),
        "{error}"
    );
}

#[test]
fn an_outcome_rides_the_next_flush() {
    let fixture = Fixture::new(ROOMY);
    let (log, reader) = (fixture.open(), fixture.reader());
    let first = log.append_intent(&intent(1), Parts::NONE).unwrap();
    log.append_deferred(&outcome(first.index(), 1), Parts::NONE).unwrap();
    assert_eq!(reader.size().unwrap(), 1);
    let second = log.append_intent(&intent(1), Parts::NONE).unwrap();
    assert_eq!((reader.size().unwrap(), log.stats().flushes), (3, 2));
    log.append_deferred(&outcome(second.index(), 1), Parts::NONE).unwrap();
    drop(log);
    assert_eq!(reader.size().unwrap(), 4);
}

#[test]
fn a_writer_flushes_first_once_a_mebibyte_of_records_waits() {
    let fixture = Fixture::new(ROOMY);
    let (log, bytes) = (fixture.open(), vec![b'x'; 1 << 20]);
    let detail = |length: usize| Parts { resource: None, detail: Some(&bytes[..length]) };
    // A full segment flushes too. After this record, the next one has room for 2 MiB.
    log.append(&intent(1), detail(1 << 20)).unwrap();
    for _ in 0..11 {
        log.append_deferred(&intent(1), detail(100_000)).unwrap();
    }
    assert_eq!((log.stats().durable, fixture.reader().size().unwrap()), (1, 1));
    log.append_deferred(&intent(1), Parts::NONE).unwrap();
    assert_eq!((log.stats().durable, fixture.reader().size().unwrap()), (12, 12));
}

#[test]
fn open_intents_are_charged_in_full_until_they_settle_across_segments_and_restarts() {
    let fixture = Fixture::new(TINY);
    let log = fixture.open();
    let cut_off = log.append(&intent(30), Parts::NONE).unwrap();
    log.append(&record(Event::Refusal(call(500))), Parts::NONE).unwrap();
    for _ in 0..20 {
        let index = log.append(&intent(10), Parts::NONE).unwrap();
        log.append_deferred(&outcome(index, 4), Parts::NONE).unwrap();
    }
    drop(log);

    let log = fixture.open();
    let [open] = &log.open_intents()[..] else { panic!("{:?}", log.open_intents()) };
    assert_eq!((open.index, open.cost, open.mandate.as_deref()), (cut_off, 30, Some(MANDATE)));
    let spending = log.spending()[MANDATE];
    assert_eq!((spending.settled, spending.total()), (80, 110));
    log.append(&outcome(cut_off, 30), Parts::NONE).unwrap();
    assert_eq!((log.spending()[MANDATE].settled, log.open_intents()), (110, vec![]));
}

#[test]
fn anchor_points_and_readers_are_exact_while_others_write() {
    let fixture = Fixture::new(8192);
    let (log, reader) = (fixture.open(), fixture.reader());
    let mut points = vec![log.anchor_point(0).unwrap()];
    thread::scope(|scope| {
        let write = || {
            for _ in 0..150 {
                let index = log.append(&intent(10), resource("/data")).unwrap();
                log.append_deferred(&outcome(index, 3), Parts::NONE).unwrap();
            }
        };
        let writers: Vec<_> = (0..4).map(|_| scope.spawn(write)).collect();
        while writers.iter().any(|writer| !writer.is_finished()) {
            let previous = points.last().unwrap().head;
            let point = log.anchor_point(previous.size).unwrap();
            point.head.check_consistency(&previous, &point.proof).unwrap();
            reader.verify(&[point.head]).unwrap();
            assert!(reader.size().unwrap() >= point.head.size);
            points.push(point);
        }
    });
    let is_intent = each(&reader, |stored| stored.record.event.call().is_some());
    for point in points {
        let intents = is_intent[..point.head.size as usize].iter().filter(|&&yes| yes).count();
        let outcomes = point.head.size - intents as u64;
        let spending = point.spending.get(MANDATE).copied().unwrap_or_default();
        assert_eq!(spending.settled, 3 * outcomes);
        assert_eq!(spending.reserved, 10 * (intents as u64 - outcomes));
    }
}

#[test]
fn only_an_allowed_approved_or_observed_intent_gets_a_proof() {
    let fixture = Fixture::new(ROOMY);
    let log = fixture.open();
    let granted = |verdict, approval, observe| {
        let event = Event::Intent(Call { verdict, approval, ..call(0) });
        log.append_intent(&Record { observe, ..record(event) }, Parts::NONE).is_ok()
    };
    assert!(granted(Verdict::Escalate, Some(0), false) && granted(Verdict::Deny, None, true));
    assert!(!granted(Verdict::Escalate, None, false) && !granted(Verdict::Deny, Some(0), false));
    assert!(log.append_intent(&record(Event::Refusal(call(0))), Parts::NONE).is_err());
    assert_eq!(log.stats().size, 2);
}

#[test]
fn a_record_at_every_limit_fits_and_one_byte_more_is_refused_with_nothing_written() {
    let fixture = Fixture::new(TINY);
    let log = fixture.open();
    let long = "x".repeat(MAX_DETAIL_BYTES + 1);
    let append = |[name, action, resource, detail]: [usize; 4]| {
        let (name, action) = (&long[..MAX_NAME_BYTES + name], &long[..MAX_ACTION_BYTES + action]);
        let parts = Parts {
            resource: Some(&long.as_bytes()[..MAX_RESOURCE_BYTES + resource]),
            detail: Some(&long.as_bytes()[..MAX_DETAIL_BYTES + detail]),
        };
        log.append(&record(Event::Refusal(Call::new(name, action, Verdict::Deny))), parts)
    };
    let errors = [[1, 0, 0, 0], [0, 1, 0, 0], [0, 0, 1, 0], [0, 0, 0, 1]]
        .map(|over| append(over).unwrap_err().to_string());
    assert_eq!(errors[0], "the agent has 129 bytes, over the limit of 128; shorten it");
    for (error, what) in errors[1..].iter().zip(["the action", "the resource", "the detail"]) {
        assert!(error.starts_with(what), "{error}");
    }
    assert_eq!(append([0; 4]).unwrap(), 0);
    let head = fill(&log, 3);
    drop(log);
    assert_eq!(fixture.open().stats().reread_records, 1);
    assert_eq!(fixture.verify(&[head]).unwrap().anchored, 4);
}

#[test]
fn an_intent_takes_one_outcome() {
    let (fixture, _) = Fixture::filled(ROOMY, 1);
    let log = fixture.open();
    log.append(&outcome(0, 1), Parts::NONE).unwrap();
    for intent in [0, 1, 9] {
        let error = log.append(&outcome(intent, 1), Parts::NONE).unwrap_err();
        assert!(matches!(error, Error::NotAnOpenIntent { index } if index == intent));
    }
    assert_eq!(fixture.verify(&[fill(&log, 1)]).unwrap().anchored, 3);
}

#[test]
fn a_wrong_name_or_folder_is_explained() {
    let (fixture, _) = Fixture::filled(ROOMY, 1);
    let open = |name: &str| Log::open(fixture.dir(), name, Options::default());
    assert!(matches!(open("acme-host/other"), Err(Error::OtherLog { .. })));
    for name in ["two words", "", &"x".repeat(MAX_NAME_BYTES + 1)] {
        assert!(matches!(open(name), Err(Error::BadName { .. })));
    }
    assert!(matches!(Reader::open(Fixture::new(ROOMY).dir()), Err(Error::NoLog { .. })));
    let nested = fixture.dir().join("a/b");
    assert!(Reader::open(&nested).unwrap_err().to_string().starts_with("cannot list"));
    assert_eq!(Log::open(&nested, NAME, Options::default()).unwrap().name(), NAME);
}
