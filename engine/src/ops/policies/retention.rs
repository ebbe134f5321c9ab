//! Retention by length, age and size.

use super::idle_consumers::WORK_PER_TURN;
use crate::ops::exec::{Op, Step, Stop};
use crate::ops::streams::{Weight, share};
use crate::state::DbKey;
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
            // Retention runs again after each survey by compaction. Only then is it safe to
            // estimate the size of the entries deleted since the survey. It cannot wait for an
            // exact figure, because the deletes may never pause.
            let guesses = self.state[stream].surveyed().is_fresh;
            let first = self.first_that_fits(stream, most, guesses)?;
            if !self.trim_by_policy(stream, Trim::before(first))? {
                return Ok(Some(self.now));
            }
            self.state.note_retention_by_size(stream);
            // Entries in memory count towards the limit only once a checkpoint has compressed
            // them. At their raw size they would push out several times as much stored data. So
            // ask for an early checkpoint, and look again after it.
            if self.hasten_checkpoint_at(stream, most) {
                due = Some(self.next_second().min(due.unwrap_or(Millis::MAX)));
            }
        }
        if let Some(quota) = self.state[stream].limit(|it| it.quota) {
            self.hasten_checkpoint_at(stream, quota);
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

    /// Asks for an early checkpoint if the stream has reached `limit` with entries in memory.
    fn hasten_checkpoint_at(&mut self, stream: u64, limit: u64) -> bool {
        let bytes = self.state[stream].extents.bytes();
        let helps = bytes.memory > 0 && bytes.stored() >= limit;
        self.state.changes.is_urgent |= helps;
        helps
    }

    /// The ordinal from which a stream's files take at most `most` bytes and the allowance.
    ///
    /// The bytes that compaction is about to free are left out, so that no live entry is trimmed to
    /// make up for them.
    pub(super) fn first_that_fits(&mut self, stream: u64, most: u64, guesses: bool) -> Step<u64> {
        let stream = &self.state[stream];
        let (allowance, mut room) = (self.allowance(stream, most), most);
        for extent in stream.extents.list().iter().rev().filter(|it| !it.is_in_memory()) {
            let weight = Weight::of(stream, extent, &self.state.files, guesses);
            if weight.at_rest <= room {
                room -= weight.at_rest;
                continue;
            }
            // A segment stays on disk whole for as long as one of its entries is kept.
            let must_go = extent.is_segment() && weight.at_rest - room > allowance.bytes;
            let (span, count) = (extent.span, stream.live_in(&extent.span));
            let kept = match must_go && !allowance.exempts(extent) {
                true => 0,
                false => share(count, room.min(weight.live), weight.live),
            };
            return self.reader.ranks(stream).skip(span.first, count - kept);
        }
        Ok(stream.counters.head)
    }
}
