//! Applies the effects that change a stream: its entries and its policies. Those on its groups
//! are in `apply_group.rs`.

use std::ops::Range;

use super::budget::Budget;
use super::extents::{Extent, Place};
use super::files::FileUse;
use super::group::Group;
use super::keyspace::slot;
use super::store::State;
use super::stream::Stream;
use crate::format::{Counters, Decoded, Effect, Location, Malformed, Span, runs_in_map};
use crate::types::Id;

/// About what an entry takes besides its fields, in memory and as an effect that is spelled out.
const ENTRY_BYTES: u64 = 24;

const NO_STREAM: Malformed = Malformed("a record names an unknown stream");
const OUT_OF_BOUNDS: Malformed = Malformed("a record names entries that its stream lacks");

impl State {
    #[inline]
    pub(super) fn change_stream(&mut self, effect: &Effect) -> Decoded<()> {
        let number = effect.object().ok_or(NO_STREAM)?;
        let stream = self.objects.stream_mut(number).ok_or(NO_STREAM)?;
        let files = &mut self.files;
        // This effect does not make the stream dirty, because the checkpoint that emits it has
        // already written it to the catalog.
        if let Effect::Place { span, location, .. } = *effect {
            return stream.place(span, location, files);
        }
        self.changes.mark_dirty(&mut stream.header);
        match *effect {
            Effect::Append { ordinal, id, second, fields, .. } => {
                let counters = &mut stream.counters;
                if ordinal != counters.end || id <= counters.last_id {
                    return Err(Malformed("an entry is out of order"));
                }
                if counters.head == ordinal {
                    counters.node_base = ordinal;
                }
                let old_last_id = counters.last_id;
                (counters.end, counters.last_id, counters.last_second) = (ordinal + 1, id, second);
                counters.entries_added = counters.entries_added.saturating_add(1);
                stream.extents.append(ordinal, id, second, fields, self.block_bytes);
                self.changes.entry_bytes += fields.bytes() as u64 + ENTRY_BYTES;
                if stream.has_marks_ahead {
                    stream.change_holders(id..=id, |group| group.revive(id));
                }
                if stream.has_cursors_ahead {
                    stream.pass_cursors(old_last_id, true);
                }
            }
            Effect::MoveHead { head, .. } => stream.move_head(head, files)?,
            Effect::AdvanceHead { head, removed, .. } => {
                stream.advance_head(head, removed, files)?
            }
            Effect::Fold { first, gaps, .. } => stream.fold(first, gaps)?,
            Effect::AddTombstones { ref ordinals, .. } => {
                stream.add_tombstones(ordinals.clone(), files)?;
                self.changes.total_cost += Budget::RECORD;
            }
            Effect::AddTombstoneMap { first, bits, .. } => {
                runs_in_map(first, bits).try_for_each(|run| stream.add_tombstones(run, files))?;
            }
            Effect::SetCounters { counters, .. } => {
                if counters.end < stream.counters.end || counters.node_base > counters.head {
                    return Err(OUT_OF_BOUNDS);
                }
                let old_last_id = stream.counters.last_id;
                stream.counters = Counters { head: stream.counters.head, ..counters };
                stream.move_head(counters.head, files)?;
                if counters.last_id != old_last_id {
                    stream.pass_cursors(old_last_id, false);
                }
            }
            Effect::Rewind { end, id, .. } => {
                stream.rewinds.push(end, id);
                if let Some(reusable) = id.next() {
                    stream.change_holders(reusable..=Id::MAX, Group::forget_dangling);
                }
                stream.acked_scan.iter_mut().for_each(|scan| scan.rewind(id));
            }
            Effect::SetWindow { window, .. } => {
                (stream.window, stream.idempotency_keys) = (window, Default::default());
            }
            Effect::PutIdempotencyKey { producer, key, id, .. } => {
                let next_to_go = (stream.idempotency_keys)
                    .remember(producer, key, id, stream.window.keys_per_producer)
                    .ok_or(Malformed("an idempotency key is remembered twice"))?;
                stream.counters.keys_added += 1;
                let due = stream.forgets_at(next_to_go.ms);
                // Round up to a whole second, so that a busy stream's keys are expired only
                // once a second.
                self.schedule(number, due.saturating_add(1000) / 1000 * 1000);
            }
            Effect::ExpireIdempotencyKeys { until, .. } => stream.idempotency_keys.forget(until),
            Effect::SetPolicy { ref policy, .. } => {
                stream.set_policy(policy);
                self.may_have_policies = true;
            }
            Effect::SetGroupPolicy { group, ref policy, .. } => {
                stream.set_group_policy(group, policy);
                self.may_have_policies = true;
            }
            _ => {
                let redriven_before = stream.redriven_bytes;
                let applied = stream.change_groups(effect, &mut self.changes);
                if stream.redriven_bytes != redriven_before {
                    let total =
                        &mut self.keyspaces[slot(stream.header.database.get())].redriven_bytes;
                    *total = *total - redriven_before + stream.redriven_bytes;
                }
                applied?;
            }
        }
        Ok(())
    }
}

impl Stream {
    fn move_head(&mut self, head: u64, files: &mut FileUse) -> Decoded<()> {
        if head < self.counters.head || head > self.counters.end {
            return Err(OUT_OF_BOUNDS);
        }
        let head = self.deleted.advance(head);
        self.counters.head = head;
        self.rewinds.move_head(head);
        self.drop_extents(0..head, files);
        Ok(())
    }

    /// If the head stops inside a fold, the stream's new length tells how many gaps it has passed.
    fn advance_head(&mut self, head: u64, removed: u64, files: &mut FileUse) -> Decoded<()> {
        let len = self.len().checked_sub(removed).ok_or(OUT_OF_BOUNDS)?;
        self.move_head(head, files)?;
        let Range { start, end } = self.ordinals();
        let passed = (len + self.deleted.count()).checked_sub(end - start);
        match (passed, self.deleted.fold_at(head)) {
            _ if start != head => Err(OUT_OF_BOUNDS),
            (Some(0), _) => Ok(()),
            (Some(passed), Some(fold)) if passed <= fold.gaps => {
                self.set_gaps(fold.segment, fold.gaps - passed)
            }
            _ => Err(OUT_OF_BOUNDS),
        }
    }

    pub(super) fn add_tombstones(
        &mut self,
        ordinals: Range<u64>,
        files: &mut FileUse,
    ) -> Decoded<()> {
        if ordinals.is_empty()
            || ordinals.start < self.counters.head
            || ordinals.end > self.counters.end
        {
            return Err(OUT_OF_BOUNDS);
        }
        if ordinals.start == self.counters.head {
            return self.move_head(ordinals.end, files);
        }
        let mut run = self.deleted.tombstones_mut().insert(ordinals.clone());
        // A fold's map goes with its segment, so one that has no live entry left becomes a run.
        let spans = self.deleted.folds_in(&ordinals).iter().map(|it| it.segment.span);
        for span in Vec::from_iter(spans.filter(|it| self.live_in(it) == 0)) {
            self.deleted.remove_folds(&span.ordinals());
            let dead = span.first.max(self.counters.head)..span.end;
            run = self.deleted.tombstones_mut().insert(dead);
        }
        let tombstoned = &mut self.changes.get_or_insert_default().tombstoned;
        if !tombstoned.last().is_some_and(|last| run.contains(last)) {
            tombstoned.push(run.start);
        }
        self.drop_extents(run, files);
        Ok(())
    }

    fn drop_extents(&mut self, dead: Range<u64>, files: &mut FileUse) {
        let number = self.number();
        self.extents.remove_within(dead, |extent| files.release(number, &extent));
        files.note_change(self);
    }

    pub(super) fn place(
        &mut self,
        span: Span,
        location: Location,
        files: &mut FileUse,
    ) -> Decoded<()> {
        if span.end > self.counters.end {
            return Err(OUT_OF_BOUNDS);
        }
        // Trims continue while a checkpoint writes. They may have removed every entry that it
        // wrote here, or every entry that a segment held before the checkpoint extended it.
        let (number, extent) = (self.number(), Extent { span, place: Place::Stored(location) });
        if self.count_at_most(span.ordinals()) == 0 {
            files.dead_segments.extend(extent.own_file(number));
            return Ok(());
        }
        self.deleted.remove_folds(&span.ordinals());
        // Release before acquiring. A segment that has grown replaces its own older extent, and
        // in the other order its file would end up marked as dead and be unlinked.
        self.extents.replace(extent.clone(), |old| files.release(number, &old));
        files.acquire(number, &extent);
        files.note_change(self);
        Ok(())
    }
}
