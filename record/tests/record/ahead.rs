//! A pass with a second thread gives just what a pass without one gives.

use qkernel_record::*;

use crate::fixture::*;

/// Each record whole, then how the pass ended, and how it ends if it is asked again.
fn all_of(mut records: Records) -> (Vec<Vec<u8>>, Option<String>, Result<Verified, String>) {
    let mut seen = Vec::new();
    let error = loop {
        match records.next_record() {
            Ok(Some(it)) => {
                let [resource, detail] =
                    [Part::Resource, Part::Detail].map(|part| it.sealed(part).unwrap_or_default());
                seen.push([&it.index.to_le_bytes(), it.leaf(), resource, b"|", detail].concat());
            }
            ended => break ended.err().map(|error| error.to_string()),
        }
    };
    (seen, error, records.finish().map_err(|error| error.to_string()))
}

#[test]
fn reading_ahead_gives_the_same_records_and_the_same_end_whatever_is_wrong() {
    let fixture = Fixture::new(256 << 10);
    let (log, detail) = (fixture.open(), vec![7; 300 << 10]);
    let mut anchors = Vec::new();
    for index in 0..3000 {
        let detail = Some(&detail[..]).filter(|_| index % 400 == 7);
        log.append_deferred(&intent(1), Parts { detail, ..resource("/data") }).unwrap();
        anchors.extend((index % 1000 == 999).then(|| log.flush().unwrap()));
    }
    drop(log);
    let both = |anchors: &[TreeHead]| {
        let reader = fixture.reader();
        let ahead = all_of(reader.records_ahead(anchors).unwrap());
        assert!(ahead == all_of(reader.records(anchors).unwrap()));
        (ahead.0.len(), ahead.2.is_ok())
    };
    assert_eq!(both(&anchors), (3000, true));
    assert_eq!(both(&[TreeHead { size: 3001, root: [0; 32] }]), (3000, false));
    fixture.edit(2999, |frame| frame.last_chunk_mut::<8>().unwrap().fill(0));
    assert_eq!(both(&anchors[..2]), (2999, true));
    fixture.edit(2500, flip_verdict);
    assert_eq!(both(&anchors), (2500, false));
    fixture.forge(20, flip_verdict);
    assert_eq!(both(&anchors), (1000, false));
    fixture.edit(0, flip_verdict);
    assert_eq!(both(&anchors), (0, false));
}
