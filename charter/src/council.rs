//! The charter: who sits on the council, with what weight, and how long acts wait.

use serde::Serialize;
use strum::{Display, EnumString, IntoStaticStr};

use crate::value::{Account, Hash, InvalidValue};

/// A charter that is valid in itself. The fold also checks that no seat is the realm account or a host.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct Charter {
    document: Hash,
    seats: Vec<Seat>,
    thresholds: Thresholds,
    windows: Windows,
}

/// A place on the council.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct Seat {
    /// The Hive account that holds it.
    pub account: Account,
    /// Whom it speaks for.
    pub role: Role,
    /// What its approval counts for, from 1 to 100.
    pub weight: u64,
}

/// Whom a seat speaks for.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Display, EnumString, IntoStaticStr)]
#[serde(rename_all = "kebab-case")]
#[strum(serialize_all = "kebab-case", parse_err_ty = InvalidValue, parse_err_fn = Self::unknown)]
#[non_exhaustive]
pub enum Role {
    /// The tenant's executive.
    TenantExec,
    /// The tenant's operations.
    TenantOps,
    /// Whoever supplies the platform.
    Vendor,
    /// An outside party, which has no vote on the tenant's own principals and agents.
    Counterparty,
    /// The one seat that closes the reviews of stops and disputes.
    Auditor,
    /// None of the above.
    Member,
}

impl Role {
    fn unknown(text: &str) -> InvalidValue {
        InvalidValue::new(
            text,
            "a role",
            "use tenant-exec, tenant-ops, vendor, counterparty, auditor or member",
        )
    }
}

/// Which of the three thresholds an act needs.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Display, IntoStaticStr)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
#[non_exhaustive]
pub enum Quorum {
    /// Enough to stop things.
    Emergency,
    /// Enough for everyday acts.
    Ordinary,
    /// Enough to change the platform grant, the rules or the council.
    Charter,
}

/// The weight that each kind of act needs.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
pub struct Thresholds {
    /// For break-glass.
    pub emergency: u64,
    /// For everyday acts.
    pub ordinary: u64,
    /// For the platform grant, the rules and the council.
    pub charter: u64,
}

/// Periods, in seconds.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
pub struct Windows {
    /// How long a break-glass stays open for approvals.
    pub emergency: u64,
    /// The timelock of everyday acts.
    pub ordinary: u64,
    /// The timelock of acts at the charter threshold.
    pub charter: u64,
    /// The timelock of an erasure.
    pub erasure: u64,
    /// How long a proposal may wait for approvals, and then for its commit.
    pub proposal: u64,
}

impl Charter {
    /// Checks the parts of a charter against each other.
    pub fn new(
        document: Hash,
        seats: Vec<Seat>,
        thresholds: Thresholds,
        windows: Windows,
    ) -> Result<Self, CharterFlaw> {
        check_seats(&seats)?;
        check_thresholds(&seats, thresholds)?;
        check_windows(windows)?;
        Ok(Self { document, seats, thresholds, windows })
    }

    /// The hash of the charter's prose.
    pub fn document(&self) -> Hash {
        self.document
    }

    /// The seats, in the charter's order.
    pub fn seats(&self) -> &[Seat] {
        &self.seats
    }

    /// The seat that `account` holds.
    pub fn seat(&self, account: &str) -> Option<&Seat> {
        self.seats.iter().find(|seat| seat.account.as_str() == account)
    }

    /// All three thresholds.
    pub fn thresholds(&self) -> Thresholds {
        self.thresholds
    }

    /// The weight that `quorum` stands for.
    pub fn threshold(&self, quorum: Quorum) -> u64 {
        match quorum {
            Quorum::Emergency => self.thresholds.emergency,
            Quorum::Ordinary => self.thresholds.ordinary,
            Quorum::Charter => self.thresholds.charter,
        }
    }

    /// The timelocks and deadlines.
    pub fn windows(&self) -> Windows {
        self.windows
    }
}

/// Why a charter is not valid.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
#[expect(missing_docs, reason = "each variant's message says what it means")]
pub enum CharterFlaw {
    #[error("it has {0} seats; a council needs 3 to 20")]
    SeatCount(usize),
    #[error("{0} holds two seats; give each seat its own account")]
    RepeatedSeat(Account),
    #[error("{account} has weight {weight}; use 1 to 100")]
    #[non_exhaustive]
    Weight { account: Account, weight: u64 },
    #[error("it has {0} auditors; give exactly one seat that role")]
    AuditorCount(usize),
    #[error("a seat of weight {largest} could act alone; raise the emergency threshold above that")]
    #[non_exhaustive]
    SeatActsAlone { largest: u64 },
    #[error("its thresholds are out of order; keep emergency <= ordinary <= charter")]
    ThresholdOrder,
    #[error(
        "two separate groups could both decide; raise the ordinary threshold above half of the total weight, {total}"
    )]
    #[non_exhaustive]
    NoMajority { total: u64 },
    #[error(
        "the heaviest seat could not be replaced if it were lost; keep the charter threshold at {rest} or less"
    )]
    #[non_exhaustive]
    Irreplaceable { rest: u64 },
    #[error(
        "the counterparty could block the tenant's own acts; keep the ordinary threshold at {rest} or less"
    )]
    #[non_exhaustive]
    CounterpartyBlocks { rest: u64 },
    #[error("a window is {0} seconds; use 3 to 31536000")]
    WindowLength(u64),
    #[error("its windows are out of order; keep ordinary <= charter <= erasure")]
    WindowOrder,
}

fn check_seats(seats: &[Seat]) -> Result<(), CharterFlaw> {
    if !(3..=20).contains(&seats.len()) {
        return Err(CharterFlaw::SeatCount(seats.len()));
    }
    for (place, seat) in seats.iter().enumerate() {
        if seats.iter().take(place).any(|earlier| earlier.account == seat.account) {
            return Err(CharterFlaw::RepeatedSeat(seat.account.clone()));
        }
        if !(1..=100).contains(&seat.weight) {
            return Err(CharterFlaw::Weight { account: seat.account.clone(), weight: seat.weight });
        }
    }
    match seats.iter().filter(|seat| seat.role == Role::Auditor).count() {
        1 => Ok(()),
        auditors => Err(CharterFlaw::AuditorCount(auditors)),
    }
}

fn check_thresholds(seats: &[Seat], thresholds: Thresholds) -> Result<(), CharterFlaw> {
    let Thresholds { emergency, ordinary, charter } = thresholds;
    let total: u64 = seats.iter().map(|seat| seat.weight).sum();
    let largest = seats.iter().map(|seat| seat.weight).max().unwrap_or(0);
    let insiders: u64 =
        seats.iter().filter(|seat| seat.role != Role::Counterparty).map(|seat| seat.weight).sum();
    if largest >= emergency {
        Err(CharterFlaw::SeatActsAlone { largest })
    } else if emergency > ordinary || ordinary > charter {
        Err(CharterFlaw::ThresholdOrder)
    } else if ordinary <= total / 2 {
        Err(CharterFlaw::NoMajority { total })
    } else if total - largest < charter {
        Err(CharterFlaw::Irreplaceable { rest: total - largest })
    } else if insiders < ordinary {
        Err(CharterFlaw::CounterpartyBlocks { rest: insiders })
    } else {
        Ok(())
    }
}

fn check_windows(windows: Windows) -> Result<(), CharterFlaw> {
    let Windows { emergency, ordinary, charter, erasure, proposal } = windows;
    let lengths = [emergency, ordinary, charter, erasure, proposal];
    match lengths.into_iter().find(|seconds| !(3..=31_536_000).contains(seconds)) {
        Some(seconds) => Err(CharterFlaw::WindowLength(seconds)),
        None if ordinary > charter || charter > erasure => Err(CharterFlaw::WindowOrder),
        None => Ok(()),
    }
}
