//! Group reads: new entries, a consumer's own pending ones, and others' that it claims or retries.

use std::ops::Range;

use super::dead_letters::DeadLetters;
use super::membership::delivery_bytes;
use super::multi_key_reads::Part;
use super::pending::counted;
use super::progress::{NewEntries, entries_read_after};
use super::redelivery::Redeliveries;
use crate::format::{Effect, Notice, PendingRemoval};
use crate::ops::exec::{GroupRead, Op, Outcome, Slot, Step, Ticket, Waiter, Wake, unless_cold};
use crate::ops::results::{Deliveries, Redelivery};
use crate::types::time::elapsed;
use crate::types::{GroupReadFrom, Id};

/// A `NOACK` read of more entries than this does not list their IDs. It makes nothing pending,
/// so its memory use must not grow with the number of entries.
const MAX_LISTED_NO_ACK_IDS: u64 = 1 << 16;

/// What a read will deliver from one stream.
#[derive(Default)]
struct Plan {
    again: Redeliveries,
    letters: DeadLetters,
    new: Option<NewEntries>,
    new_runs: Vec<Range<u64>>,
    /// The IDs of the new entries. This is left empty past [`MAX_LISTED_NO_ACK_IDS`].
    new_ids: Vec<Id>,
}

impl Plan {
    /// The number of effects that the plan will have on pending rows and the cursor.
    fn effects(&self) -> usize {
        self.again.live().count()
            + usize::from(!self.again.gone.is_empty())
            + 2 * usize::from(self.new.is_some())
            + usize::from(self.letters.bytes > 0)
    }

    fn payload_bytes(&self) -> usize {
        size_of_val(&self.new_ids[..]) + size_of_val(&self.again.gone[..]) + self.letters.bytes
    }
}

impl Op<'_> {
    pub fn read_group(&mut self, request: &GroupRead) -> Step<Vec<(usize, Deliveries)>> {
        let parts = self.parts_of(request)?;
        if parts.iter().any(|part| part.follows_change) {
            self.reader.keep_blocks();
        }

        // Plan every stream before changing any, so that a cold or damaged block in one of them
        // stops the read before it has an effect. If a key is repeated, its later plans cover
        // all the reads of that key so far. They serve only to fetch blocks, and the read is
        // planned again below.
        let plans = parts
            .iter()
            .map(|part| unless_cold(self.plan_read(request, *part, part.occurrence)))
            .collect::<Step<Vec<_>>>()?;
        self.reader.check_all_fetched()?;
        let effects = plans.iter().flatten().map(Plan::effects).sum();
        let bytes = parts.iter().zip(plans.iter().flatten()).map(|(part, plan)| {
            delivery_bytes(part.group, &request.consumer, plan.effects()) + plan.payload_bytes()
        });
        let bytes = bytes.sum();
        for part in &parts {
            self.admit_delivery(part.group, &request.consumer, effects, bytes)?;
        }

        let mut found = Vec::new();
        for (place, (part, mut plan)) in parts.iter().zip(plans.into_iter().flatten()).enumerate() {
            if part.follows_change {
                let replanned = self.plan_read(request, *part, 1);
                plan = self.reader.expect_fetched(replanned)?;
            }
            let deliveries = self.deliver(request, *part, plan)?;
            if deliveries.len() > 0 || part.from != GroupReadFrom::New {
                found.push((place, deliveries));
            }
        }
        Ok(found)
    }

    /// Whether the read would deliver anything, drop a row or send a dead letter.
    pub(in crate::ops) fn would_deliver(&mut self, request: &GroupRead) -> Step<bool> {
        for part in self.parts_of(request)? {
            if self.plan_read(request, part, 1)?.effects() > 0 {
                return Ok(true);
            }
        }
        Ok(false)
    }

    pub fn read_group_or_wait(
        &mut self,
        request: &GroupRead,
    ) -> Step<Outcome<Vec<(usize, Deliveries)>>> {
        let letters_before = self.volatile.dead_letters;
        let found = self.read_group(request)?;
        if !found.is_empty() || self.in_transaction || request.options.count == Some(0) {
            return Ok(Outcome::Ready(found));
        }
        self.schedule_redelivery(request);
        let slot = Slot::new();
        let arrival = self.volatile.waiters.add(Waiter::Group(request.clone(), slot.clone()));
        // This read's own dead letters may have made room in the group, or added entries to a
        // stream that it reads. It was not yet queued then, so wake it now.
        if self.volatile.dead_letters != letters_before {
            for (key, _) in &request.streams {
                self.wake(key, Wake::All);
            }
        }
        Ok(Outcome::Queued(Ticket { arrival, slot }))
    }

    /// Plans what a read will deliver from one stream.
    ///
    /// If `reads` is more than 1, the plan must not be delivered. Its purpose is then to
    /// request every block that so many consecutive reads of the stream could need.
    fn plan_read(&mut self, request: &GroupRead, part: Part, reads: usize) -> Step<Plan> {
        let count = request.options.count.unwrap_or(usize::MAX).saturating_mul(reads);
        let spent_at = self.spent_at(part.group);
        let mut again = self.rows_to_redeliver(request, part, count, reads)?;
        let mut letters = DeadLetters::default();
        if spent_at != u64::MAX {
            let spent = again
                .rows
                .extract_if(.., |(row, ordinal)| ordinal.is_some() && row.deliveries >= spent_at);
            let spent: Vec<_> =
                spent.filter_map(|(row, ordinal)| Some((row.id, ordinal?))).collect();
            letters = self.plan_dead_letters(part.group, &spent)?;
        }
        self.check_pending(part.group, again.live().map(|(_, ordinal)| ordinal))?;
        let mut plan = Plan { again, letters, ..Plan::default() };
        if part.from != GroupReadFrom::New || (plan.again.is_cut_short && reads == 1) {
            return Ok(plan);
        }

        // How consecutive reads will share out the pending rows is unknown, so fetch for them all.
        let mut count = if reads == 1 { count - plan.again.rows.len() } else { count };
        if let Some((limit, room)) = self.pending_room(part.group)? {
            // With a repeated key, one read may leave room under the pending limit for the
            // next. It may send dead letters, retry entries without making them pending, or deliver
            // entries that were already pending, as happens after the cursor is moved back. So
            // fetch for the most that all the reads could deliver.
            let may_go_on =
                reads > 1 && (room > 0 || spent_at != u64::MAX || request.options.no_ack);
            match if may_go_on { limit.saturating_mul(reads as u64) } else { room } {
                0 => return Ok(plan),
                _ if request.options.no_ack => {}
                room => count = count.min(room.try_into().unwrap_or(usize::MAX)),
            }
        }
        let (stream, reader) = (&self.state[part.group.stream], &mut self.reader);
        let group = &stream.groups[part.group.name];
        let unread = reader.seek_after(stream, group.cursor)?..stream.counters.end;
        if stream.deleted.has_folds() {
            // The delivery counts from here for the group's tally, after its first effect.
            reader.unread_from(stream, group.tally.position)?;
        }
        // A cursor that was moved back may be before a retried entry. New entries then stop short
        // of it, so that the reply does not have it twice. With `CLAIM` it does, as in Redis.
        if reads == 1
            && part.claim_idle_ms.is_none()
            && let Some(retried) =
                plan.again.live().map(|(row, _)| row.id).filter(|id| *id > group.cursor).min()
        {
            let most = count.min(MAX_LISTED_NO_ACK_IDS as usize);
            let runs = reader.ranks(stream).first_runs(unread.clone(), most)?;
            let ids = reader.ids(stream, &runs)?;
            count = ids.partition_point(|id| *id < retried);
        }
        plan.new_runs = reader.ranks(stream).first_runs(unread, count)?;
        let (Some(first), Some(last)) = (plan.new_runs.first(), plan.new_runs.last()) else {
            return Ok(plan);
        };
        let count = plan.new_runs.iter().map(|run| run.end - run.start).sum();
        if request.options.no_ack && count > MAX_LISTED_NO_ACK_IDS && reads == 1 {
            reader.check(stream, &plan.new_runs)?;
        } else {
            plan.new_ids = reader.ids(stream, &plan.new_runs)?;
        }
        plan.new = Some(NewEntries {
            count,
            first_ordinal: first.start,
            first_id: plan
                .new_ids
                .first()
                .map_or_else(|| reader.id_at(stream, first.start), |id| Ok(*id))?,
            last_id: plan
                .new_ids
                .last()
                .map_or_else(|| reader.id_at(stream, last.end - 1), |id| Ok(*id))?,
        });
        Ok(plan)
    }

    fn deliver(&mut self, request: &GroupRead, part: Part, mut plan: Plan) -> Step<Deliveries> {
        let (key, consumer) = (part.group, &request.consumer);
        let is_new_read = part.from == GroupReadFrom::New;
        let makes_pending = plan.new.is_some() && !request.options.no_ack;
        if !plan.letters.ids.is_empty() {
            self.send_dead_letters(key, &mut plan.letters)?;
        }
        self.remove_pending(key, &plan.again.gone, PendingRemoval::Dropped)?;
        self.touch_consumer(
            key,
            consumer,
            is_new_read && (makes_pending || !plan.again.rows.is_empty()),
        )?;
        let position = plan.new_runs.last().map(|run| run.end);
        // The view comes first, because the effects below may free redriven entries.
        let located = plan.again.live().map(|(row, ordinal)| (row.id, ordinal));
        let entries = self.view_pending(key, located, plan.new_runs);

        let ids = Vec::from_iter(plan.again.live().map(|(row, _)| row.id));
        if is_new_read && request.options.no_ack && part.claim_idle_ms.is_none() {
            // This reader will never acknowledge them, so they would come back for ever.
            self.remove_pending(key, &ids, PendingRemoval::Acked)?;
        } else {
            for (row, _) in plan.again.live() {
                self.put_pending(key, Some(consumer), self.now, counted(row.deliveries), row.id)?;
            }
        }
        let (stream, group) = (key.stream, &**key.name);
        if !ids.is_empty() {
            let ids = ids.into();
            if is_new_read {
                self.emit_notice(stream, Notice::Claimed { group, consumer, ids })?;
                self.count_changes(1);
            } else {
                self.emit_notice(stream, Notice::Delivered { group, consumer, ids })?;
            }
        }
        if let Some(new) = plan.new {
            let entries_read = entries_read_after(&self.state[key.stream], self.group(key), new);
            let cursor = new.last_id;
            let mut tally =
                self.reader.moved_tally(&self.state[stream], group, cursor, position)?;
            tally.delivered += new.count;
            self.put_group(stream, group, cursor, entries_read, tally)?;
            let ids = plan.new_ids.into();
            if makes_pending {
                self.emit(Effect::PutPending {
                    stream,
                    group,
                    owner: Some(consumer),
                    time: self.now,
                    deliveries: 1,
                    order: self.group(key).next_order,
                    ids,
                    is_delivery: true,
                })?;
            } else {
                self.emit_notice(stream, Notice::Delivered { group, consumer, ids })?;
            }
            self.count_changes(1);
        }

        let again = plan.again.rows.iter().map(|(row, ordinal)| Redelivery {
            id: row.id,
            is_live: ordinal.is_some(),
            idle: elapsed(row.delivered_at(), self.now),
            deliveries: row.deliveries,
        });
        Ok(Deliveries::new(again.collect(), entries))
    }
}
