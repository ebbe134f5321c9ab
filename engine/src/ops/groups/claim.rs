//! Claims: taking over pending entries by ID, or in one pass over the list.

use std::borrow::Cow;
use std::collections::HashSet;

use super::membership::delivery_bytes;
use super::pending::{MAX_DELIVERIES, counted, is_idle};
use super::pending_entries::locate;
use crate::error::Error;
use crate::format::{Notice, PendingRemoval, Tally};
use crate::ops::exec::{GroupKey, Op, Step, unless_cold};
use crate::ops::results::{AutoClaimed, Claimed};
use crate::state::{PendingRow, Retries};
use crate::types::time::{millis, to_millis};
use crate::types::{AutoClaimOptions, ClaimOptions, Id, Name};

/// A pass examines at most this many rows for each that it may claim.
const ROWS_PER_CLAIM: usize = 10;
/// A pass also ends once it has skipped this many rows, however many it may claim.
const MAX_ROWS_PASSED_OVER: usize = 100_000;

impl Op<'_> {
    pub fn claim(
        &mut self,
        key: GroupKey,
        consumer: &Name,
        ids: &[Id],
        options: &ClaimOptions,
    ) -> Step<Claimed> {
        let rows = &self.group(key).rows;
        let ids: Vec<Id> =
            ids.iter().copied().filter(|id| options.force || rows.get(id).is_some()).collect();
        let ordinals = self.locate_pending(key, ids.iter().copied().map(Some))?;
        self.claim_located(key, consumer, &Vec::from_iter(ids.into_iter().zip(ordinals)), options)
    }

    pub fn auto_claim(
        &mut self,
        key: GroupKey,
        consumer: &Name,
        options: &AutoClaimOptions,
    ) -> Step<AutoClaimed> {
        if options.count == 0 {
            return Err(Error::InvalidArgument("a pass must be allowed at least one claim").into());
        }
        let stream = &self.state[key.stream];
        let (group, retries) = (&stream.groups[key.name], self.retries(key));
        let mut rows = group.rows.iter_from(&options.start);
        let (mut chosen, mut passed_over) = (Vec::new(), 0);
        for row in rows.by_ref().take(options.count.saturating_mul(ROWS_PER_CLAIM)) {
            let ordinal = unless_cold(locate(&mut self.reader, stream, group, row.id))?;
            let is_ready = is_idle(&row, millis(options.claim.min_idle), self.now)
                && !retries.holds_back(&row, self.now);
            if ordinal == Some(None) || is_ready {
                chosen.push((row.id, ordinal.flatten()));
            } else {
                passed_over += 1;
            }
            if chosen.len() == options.count || passed_over == MAX_ROWS_PASSED_OVER {
                break;
            }
        }
        let next = rows.next().map(|row| row.id);
        drop(rows);
        self.reader.check_all_fetched()?;
        Ok(AutoClaimed {
            claimed: self.claim_located(key, consumer, &chosen, &options.claim)?,
            next,
        })
    }

    /// Claims the given IDs. Each comes with its entry's ordinal, or `None` if the entry is
    /// gone.
    fn claim_located(
        &mut self,
        key: GroupKey,
        consumer: &Name,
        located: &[(Id, Option<u64>)],
        options: &ClaimOptions,
    ) -> Step<Claimed> {
        let (now, min_idle) = (self.now, millis(options.min_idle));
        // Naming an ID with no idle time is how a client takes an entry whatever its state.
        let retries = if min_idle > 0 { self.retries(key) } else { Retries::default() };
        let is_ready =
            |row: PendingRow| is_idle(&row, min_idle, now) && !retries.holds_back(&row, now);
        // A claim of IDs only does not count as a delivery, so it sends no dead letters. A
        // worker can therefore still renew its claim during its last allowed attempt.
        let spent_at = if options.ids_only { u64::MAX } else { self.spent_at(key) };
        let rows = &self.group(key).rows;
        let is_spent = |row: PendingRow| row.deliveries >= spent_at && is_ready(row);
        let spent: Vec<(Id, u64)> = located
            .iter()
            .filter(|(id, _)| spent_at != u64::MAX && rows.get(id).is_some_and(is_spent))
            .filter_map(|(id, ordinal)| Some((*id, (*ordinal)?)))
            .collect();
        let mut letters = self.plan_dead_letters(key, &spent)?;
        let mut located = located.to_vec();
        located.retain(|(id, _)| !letters.ids.contains(id));

        let group = self.group(key);
        let cursor = options.advance_cursor.filter(|id| *id > group.cursor);
        let entries_read = group.entries_read;
        let moves = |id: &Id| group.rows.get(id).is_none_or(is_ready);
        let changed = located.iter().filter(|(id, ordinal)| ordinal.is_none() || moves(id));
        let changed = Vec::from_iter(changed.map(|(_, ordinal)| *ordinal));
        if !options.ids_only {
            self.check_pending(key, changed.iter().flatten().copied())?;
        }
        let effects =
            changed.len() + usize::from(cursor.is_some()) + usize::from(letters.bytes > 0);
        let bytes = delivery_bytes(key, consumer, effects) + letters.bytes;
        let moved = cursor.map(|it| self.tally_at(key.stream, key.name, it)).transpose()?;
        self.admit_delivery(key, consumer, effects, bytes)?;

        let dead_lettered = self.send_dead_letters(key, &mut letters)?;
        if let Some((cursor, Tally { position, loss_offset, .. })) = cursor.zip(moved) {
            let tally = Tally { position, loss_offset, ..self.group(key).tally };
            self.put_group(key.stream, key.name, cursor, entries_read, tally)?;
            self.count_changes(1);
        }
        self.touch_consumer(key, consumer, false)?;
        let backdated = options.idle.and_then(|idle| now.checked_sub(millis(idle)));
        let time =
            backdated.or(options.delivered_at.map(to_millis)).map_or(now, |time| time.min(now));
        let (mut ids, mut delivered, mut dropped) = (Vec::new(), Vec::new(), Vec::new());
        let mut gone = HashSet::new();
        // An ID that is given twice is claimed twice, so look its row up again each time.
        for (id, ordinal) in located {
            match (self.group(key).rows.get(&id), ordinal) {
                (Some(_), None) => dropped.extend(gone.insert(id).then_some(id)),
                (Some(row), _) if row.deliveries >= spent_at => {}
                (row, Some(ordinal)) if row.is_none_or(is_ready) => {
                    let before = row.map_or(1, |row| row.deliveries);
                    let deliveries = options.deliveries.unwrap_or(if options.ids_only {
                        before
                    } else {
                        counted(before)
                    });
                    self.put_pending(
                        key,
                        Some(consumer),
                        time,
                        deliveries.min(MAX_DELIVERIES),
                        id,
                    )?;
                    ids.push(id);
                    delivered.extend((!options.ids_only).then_some((id, ordinal)));
                }
                _ => {}
            }
        }
        self.remove_pending(key, &dropped, PendingRemoval::Dropped)?;
        self.count_changes(ids.len());
        if !ids.is_empty() {
            self.touch_consumer(key, consumer, true)?;
            let notice = Notice::Claimed { group: key.name, consumer, ids: Cow::Borrowed(&ids) };
            self.emit_notice(key.stream, notice)?;
        }
        let entries = self.view_pending(key, delivered.into_iter(), Vec::new());
        Ok(Claimed { ids, entries, dropped, dead_lettered, held: Vec::from_iter(letters.ids) })
    }
}
