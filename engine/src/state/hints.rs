//! Cached findings and statistics that operations record in the state without an effect. None
//! of it is stored: it can be computed again, or it only counts from when the store was opened.

use super::acked_scan::AckedProgress;
use super::group::{DanglingScan, Group};
use super::keyspace::DbKey;
use super::policies::FutureDated;
use super::store::State;
use crate::types::Id;
use crate::types::time::Millis;

impl State {
    /// Keeps what a trim of acknowledged entries has found.
    pub fn advance_acked_scan(&mut self, number: u64, progress: AckedProgress) {
        if let Some(stream) = self.objects.stream_mut(number) {
            stream.acked_scan.get_or_insert_default().advance(progress);
        }
    }

    pub fn note_acks(&mut self, number: u64, group: &[u8], count: usize) {
        let stream = self.objects.stream_mut(number);
        if let Some(group) = stream.and_then(|stream| stream.groups.get_mut(group)) {
            group.acked += count as u64;
        }
    }

    pub fn set_future_dated(&mut self, number: u64, future_dated: FutureDated) {
        if let Some(policies) = self.policies_mut(number) {
            policies.future_dated = Some(future_dated);
        }
    }

    /// Records which of a group's rows are dangling, and how far the scan that found them got.
    pub fn mark_dangling(
        &mut self,
        number: u64,
        group: &[u8],
        verdicts: &[(Id, bool)],
        dangling_scan: DanglingScan,
    ) {
        if let Some(group) = self.group_to_mark(number, group) {
            verdicts.iter().for_each(|&(id, is_dangling)| group.mark_dangling(id, is_dangling));
            group.dangling_scan = Some(dangling_scan);
        }
    }

    /// Has claims skip rows whose entries are gone.
    pub fn mark_unclaimable(&mut self, number: u64, group: &[u8], ids: &[Id]) {
        if let Some(group) = self.group_to_mark(number, group) {
            ids.iter().for_each(|id| group.rows.mark_unclaimable(*id));
        }
    }

    /// Has claims and reads meet those rows again.
    pub fn forget_unclaimable(&mut self, number: u64, group: &[u8]) {
        let stream = self.objects.stream_mut(number);
        if let Some(group) = stream.and_then(|stream| stream.groups.get_mut(group)) {
            group.rows.forget_unclaimable();
        }
    }

    /// Has housekeeping go on with a group's spent rows at this one, or at the first.
    pub fn resume_spent_rows_at(&mut self, number: u64, group: &[u8], id: Option<Id>) {
        let stream = self.objects.stream_mut(number);
        if let Some(group) = stream.and_then(|stream| stream.groups.get_mut(group)) {
            group.spent_scan = id;
        }
    }

    /// Has the next redrive of the stream's oldest letters start at this ordinal, or at the head.
    pub fn resume_redrive_at(&mut self, number: u64, ordinal: Option<u64>) {
        match ordinal {
            Some(ordinal) => self.redrive_cursors.insert(number, ordinal),
            None => self.redrive_cursors.remove(&number),
        };
    }

    fn group_to_mark(&mut self, number: u64, group: &[u8]) -> Option<&mut Group> {
        let stream = self.objects.stream_mut(number)?;
        let group = stream.groups.get_mut(group)?;
        stream.has_marks_ahead |=
            group.rows.last().is_some_and(|it| it.id > stream.counters.last_id);
        Some(group)
    }

    /// Marks the rows of entries that were just deleted as dangling, in the groups that track
    /// dangling rows.
    pub fn note_deletes(&mut self, number: u64, ids: &[Id]) {
        let Some(stream) = self.objects.stream_mut(number) else {
            return;
        };
        for &id in ids {
            stream.change_holders(id..=id, |group| {
                if group.dangling_scan.is_some() && group.redriven_entry(id).is_none() {
                    group.mark_dangling(id, true);
                }
            });
        }
    }

    /// Notes that a consumer was waiting in a read until `now`.
    pub fn note_wait(&mut self, key: &DbKey, group: &[u8], consumer: &[u8], now: Millis) {
        let stream = self.find(key).and_then(|number| self.objects.stream_mut(number));
        if let Some(group) = stream.and_then(|stream| stream.groups.get_mut(group)) {
            group.note_wait(consumer, now);
        }
    }
}
