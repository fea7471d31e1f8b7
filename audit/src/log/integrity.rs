//! Whether the log is the anchored one, and if not, what was done to it.

use qkernel_record::{Damage, Error, Excerpt, Tampering, Verified};

use crate::evidence::Range;
use crate::finding::Findings;
use crate::{Anchored, Kind};

/// Whether an error shows something about the log, rather than about the auditor's machine.
pub(super) fn is_damage(error: &Error) -> bool {
    matches!(
        error,
        Error::Damaged { .. } | Error::DiffersFromAnchor { .. } | Error::BehindAnchor { .. }
    )
}

pub(super) fn report_damage(error: &Error, tampering: Option<Tampering>, findings: &mut Findings) {
    let one = |kind, index: u64, message: &str| (kind, index..=index, message.to_owned());
    let (kind, records, message) = match (tampering, error) {
        (Some(Tampering::Dropped(index)), _)
        | (_, &Error::Damaged { index, damage: Damage::Missing }) => {
            one(Kind::Dropped, index, "it is missing, though the log goes on after it")
        }
        (Some(Tampering::Moved(index)), _) => one(
            Kind::Reordered,
            index,
            "it stands later in the log, and another stands in its place",
        ),
        (Some(edited), _) => {
            one(Kind::Edited, edited.index(), "it is not the record that was anchored")
        }
        (None, &Error::Damaged { index, damage: damage @ Damage::Version(_) }) => {
            one(Kind::UnknownKind, index, &format!("{damage}; upgrade, and audit it again"))
        }
        (None, &Error::Damaged { index, damage }) => {
            let is_part = matches!(damage, Damage::Sealed(_));
            one(
                if is_part { Kind::SealedPartMismatch } else { Kind::Edited },
                index,
                &damage.to_string(),
            )
        }
        (None, &Error::DiffersFromAnchor { anchored, first, last }) => {
            let message = format!("these do not give the root of the anchor of size {anchored}");
            (Kind::Rewritten, first..=last, message)
        }
        (None, &Error::BehindAnchor { size, anchored }) => {
            let message = format!(
                "{anchored} records are anchored, but the log has only {size}; if it was copied before that anchor, audit it with --to-time"
            );
            (Kind::CutTail, size..=anchored.saturating_sub(1), message)
        }
        (None, other) => one(Kind::Edited, 0, &other.to_string()),
    };
    findings.add_range(kind, records, None, message);
}

pub(super) fn report_tail(log: &Verified, findings: &mut Findings) {
    let (anchored, size) = (log.anchored, log.head.size);
    if anchored < size {
        let (kind, message) = match anchored {
            0 => (
                Kind::NeverAnchored,
                "the history has no anchor of this log, so nothing binds the host to it",
            ),
            _ => (
                Kind::UnanchoredTail,
                "no anchor covers this yet, so the host could still change it",
            ),
        };
        findings.add_range(kind, anchored..=size - 1, None, message);
    }
}

/// The excerpts of a range, as far as the anchors bear them out.
pub(super) fn proven<'r>(
    range: &'r Range,
    anchors: &[Anchored<'_>],
    findings: &mut Findings,
) -> &'r [Excerpt] {
    for (place, excerpt) in range.excerpts.iter().enumerate() {
        let anchor = anchors.iter().find(|it| it.head.size == excerpt.anchor_size());
        let (kind, message) = match anchor.map(|it| excerpt.verify(&it.head)) {
            Some(Ok(())) => continue,
            Some(Err(_)) => {
                (Kind::Rewritten, "the proof of these does not lead to the anchor's root")
            }
            None => (
                Kind::BeyondHistory,
                "the history has no anchor of the size that their proof names",
            ),
        };
        findings.add_range(
            kind,
            excerpt.indexes().start..=excerpt.indexes().end - 1,
            None,
            message,
        );
        return range.excerpts.get(..place).unwrap_or_default();
    }
    let then =
        anchors.iter().rfind(|it| it.time() < range.ordered.time).map_or(0, |it| it.head.size);
    let owed = then.min(range.ordered.last.saturating_add(1));
    let end = range.excerpts.last().map_or(0, |it| it.indexes().end);
    if end < owed {
        let message = "these were anchored and ordered unsealed, but the export ends before them";
        findings.add_range(Kind::CutTail, end..=owed - 1, None, message);
    }
    &range.excerpts
}
