//! Notices steps of the wall clock, by comparing it with the monotonic clock.
//!
//! A step forward makes everything look old at once, and data that is removed for its age
//! cannot be brought back. So removal by age uses the *believed* time, which is the clock as it
//! ran before the step, until the new time has lasted for [`PROBATION_MS`]. A step back only
//! makes things look younger, so it is believed at once.

use std::fmt;

use super::op::Op;
use crate::env::Clock;
use crate::types::time::Millis;

/// A smaller change in the difference between the two clocks counts as drift.
const TOLERANCE_MS: u64 = 1000;
/// How long a step forward must last before it is believed.
const PROBATION_MS: u64 = 60 * 60 * 1000;
/// After a step, one turn at the state lock resets the timers of this many streams.
const STREAMS_PER_TURN: usize = 64;

#[derive(Default)]
pub(crate) struct ClockWatch {
    /// The believed wall clock, minus the monotonic clock.
    offset: i64,
    unconfirmed: Option<UnconfirmedStep>,
    /// After a step, the number of the first stream whose timer may still go by the old clock.
    pub(super) stale_timers_from: Option<u64>,
}

/// A step forward that is not yet believed.
#[derive(Clone, Copy)]
struct UnconfirmedStep {
    offset: i64,
    /// When it was first seen, by the monotonic clock.
    since: u64,
}

/// What the wall clock has done since it was last looked at.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum ClockStep {
    Ahead {
        by_ms: u64,
    },
    Back {
        by_ms: u64,
    },
    /// It has come back from a step forward that was never believed.
    Returned,
    /// It has stayed ahead for the whole probation.
    Believed,
}

impl ClockWatch {
    pub fn new(clock: &dyn Clock) -> Self {
        Self { offset: Reading::take(clock).offset(), ..Self::default() }
    }

    /// Returns the wall clock's time, and its step if it has made one.
    pub(super) fn observe(&mut self, clock: &dyn Clock) -> (Millis, Option<ClockStep>) {
        let reading = Reading::take(clock);
        let offset = reading.offset();
        let by_ms = offset.abs_diff(self.offset);
        let step = match self.unconfirmed {
            unconfirmed if by_ms <= TOLERANCE_MS => unconfirmed.map(|_| ClockStep::Returned),
            _ if offset < self.offset => Some(ClockStep::Back { by_ms }),
            Some(UnconfirmedStep { offset: seen, since })
                if seen.abs_diff(offset) <= TOLERANCE_MS =>
            {
                if reading.monotonic.saturating_sub(since) < PROBATION_MS {
                    self.unconfirmed = Some(UnconfirmedStep { offset, since });
                    return (reading.wall, None);
                }
                Some(ClockStep::Believed)
            }
            _ => {
                self.unconfirmed = Some(UnconfirmedStep { offset, since: reading.monotonic });
                return (reading.wall, Some(ClockStep::Ahead { by_ms }));
            }
        };
        (self.offset, self.unconfirmed) = (offset, None);
        (reading.wall, step)
    }

    pub(super) fn mark_timers_stale(&mut self) {
        self.stale_timers_from = Some(0);
    }

    /// How far the wall clock is ahead of the time that is believed.
    pub(super) fn lead_ms(&self) -> u64 {
        self.unconfirmed.map_or(0, |it| it.offset.abs_diff(self.offset))
    }
}

/// Both clocks at one moment.
struct Reading {
    wall: Millis,
    monotonic: u64,
}

impl Reading {
    fn take(clock: &dyn Clock) -> Self {
        loop {
            let (before, wall) = (clock.monotonic_ms(), clock.now_ms());
            // If the thread was suspended between the two readings, the delay would look like a
            // step of the clock. In that case, read both again.
            if clock.monotonic_ms().abs_diff(before) <= TOLERANCE_MS / 10 {
                return Self { wall, monotonic: before };
            }
        }
    }

    fn offset(&self) -> i64 {
        self.wall.wrapping_sub(self.monotonic).cast_signed()
    }
}

impl fmt::Display for ClockStep {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Ahead { by_ms } => write!(
                f,
                "the wall clock has stepped {} s ahead: for {} minutes, or until it is put back, \
                 retention and other clean-up go by the time as it was",
                by_ms / 1000,
                PROBATION_MS / 60_000
            ),
            Self::Back { by_ms } => write!(f, "the wall clock has stepped {} s back", by_ms / 1000),
            Self::Returned => f.write_str("the wall clock has been put back"),
            Self::Believed => {
                f.write_str("the wall clock has stayed ahead: retention now goes by its time")
            }
        }
    }
}

impl Op<'_> {
    /// Reads the clock, checks it for a step, and makes that reading the operation's time. If
    /// housekeeping used a separate reading, a step between the two would go unnoticed.
    pub(in crate::ops) fn read_clock(&mut self, clock: &dyn Clock) {
        let step;
        (self.now, step) = self.volatile.clock_watch.observe(clock);
        let Some(step) = step else { return };
        self.volatile.deferred.warn(step.to_string());
        // Timers and idle times were computed before the step, so they are no longer valid.
        self.volatile.clock_watch.mark_timers_stale();
        self.state.idle_since = self.believed_now();
    }

    /// Resets some of the timers that were set before the clock's last step. Says whether any
    /// may be left.
    pub(in crate::ops) fn reset_stale_timers(&mut self) -> bool {
        let from = &mut self.volatile.clock_watch.stale_timers_from;
        *from = from.and_then(|from| self.state.expire_timers(from, STREAMS_PER_TURN, self.now));
        from.is_some()
    }

    /// The time by which things are removed for their age.
    pub(in crate::ops) fn believed_now(&self) -> Millis {
        self.now.saturating_sub(self.volatile.clock_watch.lead_ms())
    }

    /// What the wall clock will say when the believed time is `believed`.
    pub(in crate::ops) fn wall_time_of(&self, believed: Millis) -> Millis {
        believed.saturating_add(self.volatile.clock_watch.lead_ms())
    }

    /// The start of the next whole second. Timed work is put off until then, so that a busy
    /// stream is trimmed once a second rather than after every append.
    pub(in crate::ops) fn next_second(&self) -> Millis {
        self.now.saturating_add(1000) / 1000 * 1000
    }
}
