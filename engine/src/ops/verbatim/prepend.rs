//! Puts entries back before a stream's first.
//!
//! Ordinals only grow, so a stream cannot take an entry at its head. The old entries are gathered
//! in another stream, the *source*. One commit then appends the stream's own entries to that, gives
//! it the stream's groups, counters and policies, and puts it in the stream's place.
//!
//! The source stands for the stream up to its own last ID, and only the later entries are appended.
//! So it can fill holes, and a stream can be mended that is too long for the limits of a copy.

use std::collections::BTreeMap;

use crate::error::Error;
use crate::format::{CommitDecoder, Counters, Effect, Notice, Tally};
use crate::ops::exec::{Change, EFFECT_BYTES, Op, Step, Stop, unless_cold};
use crate::ops::keys::CopyLimits;
use crate::ops::streams::append_second;
use crate::state::DbKey;
use crate::types::Name;

const LIMITS: CopyLimits = CopyLimits::usual(
    "the stream is too large to prepend to: the limit is 128 MiB, and a million entries, pending \
     entries, consumers and idempotency keys together, not counting entries that the source has",
);
const MISMATCH: Error = Error::InvalidArgument(
    "the stream would not gain that many entries: it may have lost some since they were copied",
);

/// What a group's tally is made from in the new stream.
struct Standing {
    tally: Tally,
    /// The entries that were removed before it read them.
    lost: u64,
    /// The ordinal that follows its cursor.
    position: u64,
}

impl Op<'_> {
    /// `count` is how many entries the caller expects the stream to gain. If the stream has lost
    /// entries since the source copied them, the counts differ, and they are not brought back.
    pub fn prepend(&mut self, key: &DbKey, from: &DbKey, count: u64, limited: bool) -> Step<()> {
        let (old, stream) = (self.require_stream(key)?, self.require_stream(from)?);
        let rest = self.check_seam(old, stream, count)?;
        let limits = if limited {
            LIMITS
        } else {
            CopyLimits { records: u64::MAX, bytes: u64::MAX, ..LIMITS }
        };
        let gathered = self.gather(old, rest, &limits)?;
        let standings = self.standings(old, stream, rest)?;
        let own = &self.state[old];
        let records = self.reader.describe_as(own, stream, 0)?;
        let (window, counted) = (own.window, own.counters);
        let names = 2 * key.name.len() + 9 * EFFECT_BYTES;
        self.admit(Change::Append, names + records.len() + gathered.effect_bytes)?;

        self.vacate(key)?;
        self.count_copied(&gathered);
        self.emit(Effect::Rename { object: stream, database: key.database, key: &key.name })?;
        self.emit_notice(stream, Notice::CopyBegun)?;
        let (Counters { end, mut last_second, .. }, now) = (self.state[stream].counters, self.now);
        for (ordinal, (block, index)) in (end..).zip(gathered.entries()) {
            let second = append_second(block.second(index).saturating_mul(1000), last_second, now);
            let (id, fields) = (block.ids()[index], block.fields(index));
            self.emit(Effect::Append { stream, ordinal, id, second, fields })?;
            last_second = second;
        }
        // A stream that was deleted and made again has never counted the older entries.
        let uncounted = self.state[stream].len().saturating_sub(counted.entries_added);
        let Counters { head, end, node_base, last_second, .. } = self.state[stream].counters;
        let entries_added = counted.entries_added + uncounted;
        let counters = Counters { head, end, node_base, last_second, entries_added, ..counted };
        // A group is placed by the last ID, so the counters come before the groups. They come again
        // afterwards, because the idempotency keys change them.
        self.emit(Effect::SetCounters { stream, counters })?;
        self.emit(Effect::SetWindow { stream, window })?;
        self.emit(Effect::SetPolicy { stream, policy: Default::default() })?;
        self.emit(Effect::SetExpiry { object: stream, at: None })?;
        for effect in CommitDecoder::new(&records) {
            let mut effect = effect.map_err(|problem| Stop::Poisoned(problem.0))?;
            if let Effect::PutGroup { group, cursor, entries_read, tally, .. } = &mut effect
                && let Some(standing) = standings.get(*group)
            {
                let (joined, position) = (&self.state[stream], standing.position);
                let placed = self.reader.moved_tally(joined, group, *cursor, Some(position))?;
                let loss_offset = placed.loss_offset.wrapping_add_unsigned(standing.lost);
                *tally = Some(Tally { position: placed.position, loss_offset, ..standing.tally });
                // Entries that neither stream had may lie ahead of the cursor. A read counts up
                // from here unless a deletion lies ahead too, so they would stay in the lag for good.
                let counts_up = (counted.max_deleted..counted.last_id).contains(cursor);
                let unread = self.reader.unread_from(joined, position)?;
                *entries_read = entries_read.map(|read| {
                    if counts_up { entries_added - unread } else { read.saturating_add(uncounted) }
                });
            }
            self.emit(effect)?;
        }
        self.emit(Effect::SetCounters { stream, counters })?;
        self.count_changes(1);
        self.emit_notice(stream, Notice::Restored)
    }

    /// Checks that `source` leads into `stream`. Returns the ordinal from which the stream's
    /// entries are not in the source.
    fn check_seam(&mut self, stream: u64, source: u64, count: u64) -> Step<u64> {
        let (own, older) = (&self.state[stream], &self.state[source]);
        if stream == source || !older.groups.is_empty() || older.idempotency_keys.key_count() > 0 {
            let problem = "the source must be another stream, with no groups or idempotency keys";
            return Err(Error::InvalidArgument(problem).into());
        }
        if older.counters.last_id > own.counters.last_id {
            let problem = "the source's last ID must not be above the stream's";
            return Err(Error::InvalidArgument(problem).into());
        }
        let rest = self.reader.seek_after(own, older.counters.last_id)?;
        if older.len().checked_sub(self.reader.ranks(own).count(0..rest)?) != Some(count) {
            return Err(MISMATCH.into());
        }
        Ok(rest.max(own.counters.head))
    }

    fn standings(&mut self, stream: u64, source: u64, rest: u64) -> Step<BTreeMap<Name, Standing>> {
        let (own, older) = (&self.state[stream], &self.state[source]);
        let mut standings = BTreeMap::new();
        for (name, group) in &own.groups {
            let is_in_source = group.cursor < older.counters.last_id;
            let holder = if is_in_source { older } else { own };
            let Some(next) = unless_cold(self.reader.seek_after(holder, group.cursor))? else {
                continue;
            };
            // This also fetches the gap map that placing the group in the source will need.
            let passed =
                self.reader.ranks(holder).count(if is_in_source { 0 } else { rest }..next)?;
            let position = if is_in_source { next } else { older.counters.end + passed };
            let unread = self.reader.unread_from(own, group.tally.position)?;
            let (tally, lost) = (group.tally, own.removed_undelivered(&group.tally, unread));
            standings.insert(name.clone(), Standing { tally, lost, position });
        }
        self.reader.check_all_fetched().map(|()| standings)
    }
}
