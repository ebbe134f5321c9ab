//! Reads without a group.

use super::op::Op;
use super::step::{Step, unless_cold};
use super::waiters::{Outcome, PlainRead, Slot, Ticket, Waiter};
use crate::state::Key;
use crate::storage::Entries;
use crate::types::{Id, IdRange, ReadFrom};

impl Op<'_> {
    pub fn count(&mut self, key: &Key, range: IdRange) -> Step<u64> {
        let Some(number) = self.find(key)? else {
            return Ok(0);
        };
        let stream = &self.state[number];
        Ok(stream.count(self.reader.ordinals(stream, range)?))
    }

    pub fn id_from_end(&mut self, key: &Key, newer: u64) -> Step<Option<Id>> {
        let Some(number) = self.find(key)? else {
            return Ok(None);
        };
        let stream = &self.state[number];
        let older = stream.len().checked_sub(newer.saturating_add(1));
        let ordinal = older.map(|older| stream.skip(stream.counters.head, older));
        ordinal.map(|ordinal| self.reader.id_at(stream, ordinal)).transpose()
    }

    pub fn range(
        &mut self,
        key: &Key,
        range: IdRange,
        count: usize,
        from_end: bool,
    ) -> Step<Entries> {
        let Some(number) = self.find(key)? else {
            return Ok(Entries::default());
        };
        let stream = &self.state[number];
        let ordinals = self.reader.ordinals(stream, range)?;
        let runs = if from_end {
            stream.last_runs(ordinals, count)
        } else {
            stream.first_runs(ordinals, count)
        };
        Ok(self.reader.view(stream, runs))
    }

    pub fn read(&mut self, request: &PlainRead) -> Step<Vec<(usize, Entries)>> {
        let mut found = Vec::new();
        for (place, (key, from)) in request.streams.iter().enumerate() {
            let entries = match *from {
                ReadFrom::After(id) => self.range(key, IdRange::after(id), request.count, false),
                ReadFrom::Newest => self.range(key, IdRange::new(..), 1, true),
                ReadFrom::End => continue,
            };
            found.extend(unless_cold(entries)?.filter(|it| it.len() > 0).map(|it| (place, it)));
        }
        self.reader.settled().map(|()| found)
    }

    pub fn read_or_wait(&mut self, request: &PlainRead) -> Step<Outcome<Vec<(usize, Entries)>>> {
        let found = self.read(request)?;
        if !found.is_empty() || self.in_transaction || request.count == 0 {
            return Ok(Outcome::Ready(found));
        }
        let mut request = request.clone();
        for (key, from) in request.streams.iter_mut().filter(|(_, from)| *from == ReadFrom::End) {
            *from = ReadFrom::After(
                self.find(key)?.map_or(Id::MIN, |it| self.state[it].counters.last_id),
            );
        }
        let slot = Slot::new();
        let arrival = self.live.waiters.add(Waiter::Plain(request, slot.clone()));
        Ok(Outcome::Queued(Ticket { arrival, slot }))
    }
}
