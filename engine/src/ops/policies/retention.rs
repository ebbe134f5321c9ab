//! Retention by length, age and size.

use super::idle_consumers::WORK_PER_TURN;
use crate::ops::exec::{Op, Step, Stop};
use crate::ops::streams::{live_bytes, live_share, share};
use crate::state::{DbKey, FileUse, Stream};
use crate::types::Trim;
use crate::types::time::Millis;

/// How long retention waits after it has met a block that cannot be read.
const RETRY_MS: u64 = 60_000;

impl Op<'_> {
    /// Trims the stream to its limits. Returns when retention must run again even if the stream
    /// does not change.
    pub(super) fn apply_retention(&mut self, key: &DbKey, stream: u64) -> Step<Option<Millis>> {
        match self.trim_to_limits(stream) {
            Err(Stop::Refused(error)) => {
                let warning =
                    format!("retention of {:?} is put off for a minute: {error}", key.name);
                self.volatile.deferred.warn(warning);
                Ok(Some(self.now.saturating_add(RETRY_MS)))
            }
            step => step,
        }
    }

    /// Applies the limit on age first. When groups hold some entries back, the limits on length
    /// and size would otherwise remove young entries to make up for old ones.
    fn trim_to_limits(&mut self, stream: u64) -> Step<Option<Millis>> {
        let mut due = None;
        if let Some(age) = self.state[stream].limit(|it| it.max_age_ms) {
            let (ordinal, next) = self.find_aged(stream, age)?;
            if !self.trim_by_policy(stream, Trim::before(ordinal))? {
                return Ok(Some(self.now));
            }
            due = next.map(|next| self.wall_time_of(next));
        }
        if let Some(len) = self.state[stream].limit(|it| it.max_len)
            && !self.trim_by_policy(stream, Trim::max_len(len))?
        {
            return Ok(Some(self.now));
        }
        if let Some(most) = self.state[stream].limit(|it| it.max_bytes) {
            let first = first_that_fits(&self.state[stream], &self.state.files, most);
            if !self.trim_by_policy(stream, Trim::before(first))? {
                return Ok(Some(self.now));
            }
            // Entries in memory count towards the limit only once a checkpoint has compressed
            // them. At their raw size they would push out several times as much stored data. So
            // ask for an early checkpoint, and look again after it.
            let limited = &self.state[stream];
            if limited.extents.bytes().memory > 0 && live_bytes(limited, &self.state.files) > most {
                self.state.changes.is_urgent = true;
                due = Some(self.next_second().min(due.unwrap_or(Millis::MAX)));
            }
        }
        Ok(due)
    }

    /// Does one turn of a trim, which takes a step for each pending ID in its way unless it keeps
    /// references. Says whether the trim is complete.
    fn trim_by_policy(&mut self, stream: u64, trim: Trim) -> Step<bool> {
        let trim = trim.references(self.state[stream].retention_references());
        let (removed, is_cut_short) = self.trim_in_part(stream, trim, WORK_PER_TURN)?;
        self.count_changes(removed as usize);
        self.commit();
        Ok(!is_cut_short)
    }
}

/// The ordinal from which the live entries that are in files take at most `room` bytes.
///
/// Dead entries are left out, so that no live one is trimmed to make up for bytes that compaction
/// is about to free.
pub(super) fn first_that_fits(stream: &Stream, files: &FileUse, mut room: u64) -> u64 {
    for extent in stream.extents.list().iter().rev().filter(|it| !it.is_in_memory()) {
        let (span, bytes) = (extent.span, live_share(stream, extent, files));
        if bytes > room {
            let live = stream.count(span.ordinals());
            let first = span.first.max(stream.counters.head);
            return stream.skip(first, live - share(live, room, bytes));
        }
        room -= bytes;
    }
    stream.counters.head
}
