//! Append times, and which entries they show to be old.
//!
//! Append times never decrease along a stream, with one exception. An entry that was appended
//! while the clock was ahead is *future-dated*, and later entries must not inherit its time.
//! The age of such an entry is unknown, but it is at least as old as any entry appended after
//! it.

use crate::ops::exec::{Op, Step, aged_at};
use crate::state::FutureDated;
use crate::types::time::Millis;

/// A time at most this far ahead of now does not count as future-dated. Rounding up, or another
/// thread's later reading of the clock, can explain it.
const SLACK_MS: u64 = 2000;

/// Whether `time` can only have come from a clock that was ahead of this one.
#[inline]
pub(in crate::ops) fn is_future(time: Millis, now: Millis) -> bool {
    time > now.saturating_add(SLACK_MS)
}

/// The time to store with an entry, in Unix seconds, after one stored with `last_second`.
#[inline]
pub(in crate::ops) fn append_second(appended_at: Millis, last_second: u64, now: Millis) -> u64 {
    if is_future(last_second.saturating_mul(1000), now) {
        // This entry's time will bound the age of the future-dated entries before it.
        // Backdating it would make them look older than they are.
        now.div_ceil(1000)
    } else {
        appended_at.div_ceil(1000).max(last_second)
    }
}

impl Op<'_> {
    /// Returns the ordinal before which every entry is at least `age` milliseconds old, and the
    /// believed time at which the next entry will reach that age.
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
        // An extent's last entry has its latest append time, so most extents need not be read.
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

        // The stream ends with future-dated entries, so no later entry bounds their age. Count
        // it from when retention first found them.
        let end = stream.counters.end;
        let known = stream.policies.as_ref().and_then(|it| it.future_dated);
        let future_dated =
            known.filter(|it| it.end == end).unwrap_or(FutureDated { end, since: now });
        self.state.set_future_dated(number, future_dated);
        let due = future_dated.since.saturating_add(age);
        Ok(if due <= believed { (end, None) } else { (aged, Some(due)) })
    }
}
