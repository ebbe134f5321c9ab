//! Keeps each group's [`Tally`].
//!
//! A trim or a delete does no work for the count of entries that were removed before delivery. A
//! group knows its *position*, the ordinal that follows its cursor, and the tombstones can count
//! the dead entries from there on at any time. When the cursor moves, the tally's offset makes up
//! for what that does to their number. So a capped stream reads no block for its groups, and
//! takes no step for each.

use std::convert::Infallible;

use super::store::State;
use super::stream::Stream;
use crate::format::{Effect, Notice, PendingRemoval, Tally};
use crate::types::Id;

impl State {
    /// Counts the acknowledgements, dead letters and redeliveries of a logged effect, before it is
    /// applied. The journals' records must not come here, since their tallies include them.
    #[inline]
    pub fn tally(&mut self, effect: &Effect) {
        if let Effect::PutPending { stream, group, owner: Some(_), is_delivery: false, .. }
        | Effect::RemovePending { stream, group, .. }
        | Effect::Notice { object: stream, notice: Notice::Claimed { group, .. } } = *effect
        {
            self.tally_rows(stream, group, effect);
        }
    }

    /// The effect, or one beside it in its commit, marks the group as changed.
    fn tally_rows(&mut self, stream: u64, group: &[u8], effect: &Effect) {
        let Some(group) = self.objects.stream_mut(stream).and_then(|it| it.groups.get_mut(group))
        else {
            return;
        };
        let (rows, tally) = (&group.rows, &mut group.tally);
        match effect {
            // A claim that leaves the delivery count alone only renews or moves the entry.
            Effect::PutPending { deliveries, ids, .. } => {
                let rises = |id: &&Id| rows.get(id).is_some_and(|it| it.deliveries < *deliveries);
                tally.redelivered += ids.iter().filter(rises).count() as u64;
            }
            // A reader that acknowledges nothing leaves no row whose count could rise.
            Effect::Notice { notice: Notice::Claimed { ids, .. }, .. }
                if ids.first().is_some_and(|id| rows.get(id).is_none()) =>
            {
                tally.redelivered += ids.len() as u64;
            }
            Effect::RemovePending { ids, cause: PendingRemoval::Acked, .. } => {
                tally.acked += ids.len() as u64;
            }
            Effect::RemovePending { ids, cause: PendingRemoval::DeadLettered { .. }, .. } => {
                tally.dead_lettered += ids.len() as u64;
            }
            _ => {}
        }
    }
}

impl Stream {
    /// How many entries were trimmed or deleted while the group had yet to read them. `unread` is
    /// the number of live entries from its position on.
    pub fn removed_undelivered(&self, tally: &Tally, unread: u64) -> u64 {
        self.dead_from(tally.position, unread).saturating_add_signed(tally.loss_offset)
    }

    /// The tally of a group, which may be new, once its cursor is at `cursor`. `position` is the
    /// ordinal that follows that, if it is known. No count changes. `unread` counts the live
    /// entries from an ordinal on.
    #[inline]
    pub fn moved_tally<E>(
        &self,
        group: &[u8],
        cursor: Id,
        position: Option<u64>,
        mut unread: impl FnMut(u64) -> Result<u64, E>,
    ) -> Result<Tally, E> {
        let old = self.groups.get(group).map(|it| it.tally).unwrap_or_default();
        let position = position.filter(|_| cursor <= self.counters.last_id);
        let position = position.unwrap_or(Tally::UNPLACED);
        let lost = self.removed_undelivered(&old, unread(old.position)?);
        let loss_offset = lost.wrapping_sub(self.dead_from(position, unread(position)?));
        Ok(Tally { position, loss_offset: loss_offset.cast_signed(), ..old })
    }

    /// The same without any gap map, for a group that has at most `most` live entries left to read.
    /// Those are the stream's last.
    pub(super) fn moved_tally_at_end(
        &self,
        group: &[u8],
        cursor: Id,
        position: Option<u64>,
        most: u64,
    ) -> Tally {
        let unread = |from| Ok::<_, Infallible>(self.count_at_most(from..u64::MAX).min(most));
        let Ok(tally) = self.moved_tally(group, cursor, position, unread);
        tally
    }

    fn dead_from(&self, ordinal: u64, live: u64) -> u64 {
        self.counters.end.saturating_sub(ordinal) - live
    }

    /// Places anew the groups whose cursors the last ID has just passed, in either direction.
    /// A group is never given the entries at or below its cursor, so their removal is no loss to
    /// it. `appended` says whether the last ID is that of a new entry.
    pub(super) fn pass_cursors(&mut self, old_last_id: Id, appended: bool) {
        let (last_id, end) = (self.counters.last_id, self.counters.end);
        let passed = self.cursors_between(old_last_id.min(last_id), old_last_id.max(last_id));
        for (name, cursor) in Vec::from_iter(passed.map(|(name, at)| (name.clone(), at))) {
            let position = end - u64::from(appended && cursor < last_id);
            // No live entry has an ID above the cursor, unless it is the new one.
            let tally = self.moved_tally_at_end(&name, cursor, Some(position), appended.into());
            if let Ok((group, _)) = self.dirty_group(&name) {
                group.tally = tally;
            }
        }
        let is_any_ahead = self.cursors_between(last_id, Id::MAX).next().is_some();
        self.has_cursors_ahead = is_any_ahead;
    }
}
