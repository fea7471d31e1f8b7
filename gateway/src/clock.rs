//! Now is the later of the host's clock and the chain's, so turning a clock back revives nothing.

use std::sync::atomic::{AtomicI64, Ordering::Relaxed};
use std::time::{Duration, SystemTime};

use qkernel_charter::Time;
use rustix::time::{ClockId, clock_gettime};

pub(crate) struct Clock {
    /// The chain's time when the monotonic clock read zero, by the block that puts it latest.
    chain_at_zero: AtomicI64,
}

/// Microseconds since the Unix epoch.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Moment(pub(crate) i64);

impl Clock {
    pub(crate) fn new() -> Self {
        Self { chain_at_zero: AtomicI64::new(i64::MIN) }
    }

    pub(crate) fn now(&self) -> Moment {
        // Through the C library, where a test can move it.
        let wall = SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default().as_micros();
        self.later_of(wall.try_into().unwrap_or(i64::MAX), ClockId::Monotonic)
    }

    /// Up to one kernel tick behind, and several times cheaper. It is for answers that permit nothing.
    pub(crate) fn roughly_now(&self) -> Time {
        #[cfg(target_os = "linux")]
        return self.later_of(read(ClockId::RealtimeCoarse), ClockId::MonotonicCoarse).time();
        #[cfg(not(target_os = "linux"))]
        return self.now().time();
    }

    /// [`now`](Self::now), but at most `lead` seconds past the chain's time, which must be known.
    /// It is for what is kept or cannot be undone, since a clock that jumps ahead may come back.
    pub(crate) fn steadily_now(&self, lead: u64) -> Time {
        self.now().time().min(self.later_of(i64::MIN, ClockId::Monotonic).plus(lead).time())
    }

    /// Notes that a block with this timestamp exists. Seeing it again later changes nothing.
    pub(crate) fn saw_block(&self, time: Time) {
        // By the coarse clock, so that no reading of either kind falls before the block.
        #[cfg(target_os = "linux")]
        let running = read(ClockId::MonotonicCoarse);
        #[cfg(not(target_os = "linux"))]
        let running = read(ClockId::Monotonic);
        let at_zero = time.unix().saturating_mul(MICROS).saturating_sub(running);
        self.chain_at_zero.fetch_max(at_zero, Relaxed);
    }

    fn later_of(&self, wall: i64, monotonic: ClockId) -> Moment {
        Moment(wall.max(self.chain_at_zero.load(Relaxed).saturating_add(read(monotonic))))
    }
}

impl Moment {
    pub(crate) fn time(self) -> Time {
        Time::from_unix(self.0.div_euclid(MICROS))
    }

    pub(crate) fn plus(self, seconds: u64) -> Self {
        Self(self.0.saturating_add_unsigned(seconds.saturating_mul(MICROS.unsigned_abs())))
    }

    /// How long it is until `later`; zero once that has come.
    pub(crate) fn until(self, later: Self) -> Duration {
        Duration::from_micros(later.0.saturating_sub(self.0).try_into().unwrap_or(0))
    }
}

fn read(clock: ClockId) -> i64 {
    let time = clock_gettime(clock);
    time.tv_sec.saturating_mul(MICROS).saturating_add(time.tv_nsec / 1000)
}

const MICROS: i64 = 1_000_000;

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_clock_far_ahead_of_the_chain_moves_the_steady_time_by_its_lead_alone() {
        let clock = Clock::new();
        let now = clock.now().time();
        let block = Time::from_unix(now.unix() - 40 * 86_400);
        clock.saw_block(block);
        assert!(clock.now().time() >= now);
        assert!((block.plus(120)..block.plus(1000)).contains(&clock.steadily_now(120)));

        clock.saw_block(now);
        assert!((now..now.plus(1000)).contains(&clock.steadily_now(86_400)));
    }
}
