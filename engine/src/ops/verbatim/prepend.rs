//! Puts entries back before a stream's first.
//!
//! Ordinals only grow, so a stream cannot take an entry at its head. The old entries are gathered
//! in another stream, the *source*. One commit then appends the stream's own entries to that, gives
//! it the stream's groups, counters and policies, and puts it in the stream's place.
//!
//! That commit has the limits of a copy. So that a longer stream can be mended, the source may
//! already go on with the stream's entries, and only the rest are appended.

use std::collections::BTreeMap;

use super::checks::MAX_DUMP_BYTES;
use super::page::ENTRY_BYTES;
use crate::error::Error;
use crate::format::{CommitDecoder, Counters, Effect, Notice, Tally};
use crate::ops::exec::{Change, EFFECT_BYTES, Op, Step, Stop, unless_cold};
use crate::ops::streams::append_second;
use crate::state::DbKey;
use crate::types::{Id, Name};

const MAX_RECORDS: u64 = 1_000_000;
const TOO_LARGE: Error = Error::InvalidArgument(
    "the stream is too large to prepend to: the limit is 128 MiB, and a million entries, pending \
     entries, consumers and idempotency keys together, not counting entries that the source has",
);
const MISMATCH: Error = Error::InvalidArgument(
    "the source must have that many entries before the stream's first, and after those only the \
     stream's own",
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
        let (earlier_count, earlier_bytes) = self.own_transaction().map_or((0, 0), |it| it.copied);
        let (most, room) =
            if limited { (MAX_RECORDS, MAX_DUMP_BYTES as u64) } else { (u64::MAX / 2, u64::MAX) };
        let own = &self.state[old];
        let len = own.count(rest..own.counters.end);
        let copied = earlier_count + len + own.record_count(most + 1);
        if copied > most {
            return Err(TOO_LARGE.into());
        }
        let state_bytes = earlier_bytes.saturating_add(own.record_bytes());
        let room = room.checked_sub(state_bytes).ok_or(TOO_LARGE)?;
        let standings = self.standings(old, stream, rest)?;

        let own = &self.state[old];
        let runs = own.first_runs(rest..own.counters.end, len as usize);
        let parts = self.reader.blocks(own, &runs, room)?.ok_or(TOO_LARGE)?;
        let entries = parts.iter().flat_map(|(block, ordinals)| {
            (block.index_of(ordinals.start)..block.index_of(ordinals.end))
                .map(move |it| (block, it))
        });
        let field_bytes: usize = entries.clone().map(|(block, it)| block.fields(it).bytes()).sum();
        if field_bytes as u64 > room {
            return Err(TOO_LARGE.into());
        }
        let (records, window, counted) = (own.describe_as(stream, 0), own.window, own.counters);
        let names = key.name.len() + 8 * EFFECT_BYTES;
        self.admit(
            Change::Append,
            names + records.len() + field_bytes + len as usize * ENTRY_BYTES,
        )?;

        if let Some(open) = self.own_transaction() {
            open.copied = (copied, state_bytes + field_bytes as u64);
        }
        self.vacate(key)?;
        self.emit(Effect::Rename { object: stream, database: key.database, key: &key.name })?;
        self.emit_notice(stream, Notice::CopyBegun)?;
        let (Counters { end, mut last_second, .. }, now) = (self.state[stream].counters, self.now);
        for (ordinal, (block, index)) in (end..).zip(entries) {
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
                let placed =
                    self.state[stream].moved_tally(group, *cursor, Some(standing.position));
                let loss_offset = placed.loss_offset.wrapping_add_unsigned(standing.lost);
                *tally = Some(Tally { position: placed.position, loss_offset, ..standing.tally });
                *entries_read = entries_read.map(|it| it.saturating_add(uncounted));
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
        if stream == source || !older.groups.is_empty() {
            let problem = "the source must be another stream, and have no groups";
            return Err(Error::InvalidArgument(problem).into());
        }
        if older.counters.last_id > own.counters.last_id {
            let problem = "the source's last ID must not be above the stream's";
            return Err(Error::InvalidArgument(problem).into());
        }
        let below_first = match own.len() {
            0 => Id::MAX,
            _ => self.reader.id_at(own, own.counters.head)?.previous().unwrap_or(Id::MIN),
        };
        let before = older.count(0..self.reader.seek_after(older, below_first)?);
        let rest = self.reader.seek_after(own, older.counters.last_id)?;
        if before != count || older.len() - before != own.count(0..rest) {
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
            let position =
                if is_in_source { next } else { older.counters.end + own.count(rest..next) };
            let (tally, lost) = (group.tally, own.removed_undelivered(&group.tally));
            standings.insert(name.clone(), Standing { tally, lost, position });
        }
        self.reader.check_all_fetched().map(|()| standings)
    }
}
