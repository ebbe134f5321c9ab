//! Append times, and which entries they show to be old.
//!
//! Append times rise along a stream, except after one that lies in the future: a
//! clock that was ahead gave it, and later entries must not inherit it. Such an entry's
//! age is unknown, but it is at least that of any entry appended after it.

use crate::ops::exec::{Op, Step, aged_at};
use crate::state::FutureDated;
use crate::types::time::Millis;

/// A time this far ahead of now is still rounding, or another thread's reading of the clock.
const SLACK_MS: u64 = 2000;

/// Whether `time` can only have come from a clock that was ahead of this one.
#[inline]
pub(in crate::ops) fn is_future(time: Millis, now: Millis) -> bool {
    time > now.saturating_add(SLACK_MS)
}

/// The time to store with an entry, in Unix seconds, after one stored with `last_second`.
#[inline]
pub(super) fn append_second(appended_at: Millis, last_second: u64, now: Millis) -> u64 {
    if is_future(last_second.saturating_mul(1000), now) {
        // It vouches for the age of the entries before it, so it cannot be backdated.
        now.div_ceil(1000)
    } else {
        appended_at.div_ceil(1000).max(last_second)
    }
}

impl Op<'_> {
    /// The ordinal before which every entry is at least `age` old, and the believed
    /// time at which the next will be.
    pub(in crate::ops) fn find_aged(
        &mut self,
        number: u64,
        age: u64,
    ) -> Step<(u64, Option<Millis>)> {
        let (now, believed) = (self.now, self.believed_now());
        let cutoff = believed.checked_sub(age).map(|time| time / 1000);
        let is_future_dated = |second: u64| is_future(second.saturating_mul(1000), now);
        let stream = &self.state[number];
        let (mut aged, mut follows_future_dated) = (stream.counters.head, false);
        // No entry of an extent has a later time than its last, so most need not be read.
        for extent in stream.extents.list() {
            if Some(extent.span.last_second) <= cutoff {
                (aged, follows_future_dated) = (extent.span.end, false);
            } else if !(follows_future_dated && is_future_dated(extent.span.last_second)) {
                let (ordinal, second) = self.reader.seek_second(stream, extent, cutoff)?;
                if ordinal > extent.span.first {
                    aged = aged.max(ordinal);
                }
                if !is_future_dated(second) {
                    return Ok((aged, Some(aged_at(second, age))));
                }
                follows_future_dated = true;
            }
        }
        if !follows_future_dated {
            return Ok((aged, None));
        }

        // No later entry dates the last ones, so they age from when they were first found.
        let end = stream.counters.end;
        let known = stream.policies.as_ref().and_then(|it| it.future_dated);
        let future_dated =
            known.filter(|it| it.end == end).unwrap_or(FutureDated { end, since: now });
        self.state.set_future_dated(number, future_dated);
        let due = future_dated.since.saturating_add(age);
        Ok(if due <= believed { (end, None) } else { (aged, Some(due)) })
    }
}
