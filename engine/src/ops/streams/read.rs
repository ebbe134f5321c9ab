//! Reads without a group.

use crate::error::{Error, Result};
use crate::ops::exec::{
    LowestIds, Op, Outcome, PlainRead, Slot, Step, Ticket, Waiter, unless_cold,
};
use crate::state::DbKey;
use crate::storage::Entries;
use crate::types::{Id, IdRange, ReadFrom};

/// Once a read's views take this much memory, the read may not name a key more than
/// [`MAX_KEY_REPEATS`] times.
const REPEATED_VIEW_BYTES: usize = 32 << 20;

impl Op<'_> {
    pub fn count(&mut self, key: &DbKey, range: IdRange) -> Step<u64> {
        let Some(number) = self.find_stream(key)? else {
            return Ok(0);
        };
        let stream = &self.state[number];
        let ordinals = self.reader.ordinals(stream, range)?;
        self.reader.ranks(stream).count(ordinals)
    }

    pub fn first_id_since(&mut self, key: &DbKey, appends: u64) -> Step<Option<Id>> {
        let Some(number) = self.find_stream(key)? else {
            return Ok(None);
        };
        let stream = &self.state[number];
        let first = self.reader.ranks(stream).skip(appends, 0)?;
        (first < stream.counters.end).then(|| self.reader.id_at(stream, first)).transpose()
    }

    pub fn id_from_end(&mut self, key: &DbKey, newer: u64) -> Step<Option<Id>> {
        let Some(number) = self.find_stream(key)? else {
            return Ok(None);
        };
        let stream = &self.state[number];
        let older = stream.len().checked_sub(newer.saturating_add(1));
        let ordinal = older.map(|older| self.reader.ranks(stream).skip(0, older)).transpose()?;
        ordinal.map(|ordinal| self.reader.id_at(stream, ordinal)).transpose()
    }

    pub fn range(
        &mut self,
        key: &DbKey,
        range: IdRange,
        count: usize,
        from_end: bool,
    ) -> Step<Entries> {
        let Some(number) = self.find_stream(key)? else {
            return Ok(Entries::default());
        };
        let stream = &self.state[number];
        let ordinals = self.reader.ordinals(stream, range)?;
        let runs = if from_end {
            self.reader.ranks(stream).last_runs(ordinals, count)?
        } else {
            self.reader.ranks(stream).first_runs(ordinals, count)?
        };
        Ok(self.view(number, runs))
    }

    pub fn read(&mut self, request: &PlainRead) -> Step<Vec<(usize, Entries)>> {
        let (mut found, mut room) = (Vec::new(), Some(REPEATED_VIEW_BYTES));
        for (place, (key, from)) in request.streams.iter().enumerate() {
            let entries = match *from {
                ReadFrom::After(id) => self.range(key, IdRange::after(id), request.count, false),
                ReadFrom::Newest => self.range(key, IdRange::new(..), 1, true),
                ReadFrom::End => self.find_stream(key).map(|_| Entries::default()),
            };
            let Some(entries) = unless_cold(entries)?.filter(|it| it.len() > 0) else {
                continue;
            };
            if let Some(left) = room {
                room = left.checked_sub(entries.heap_bytes());
                if room.is_none() {
                    check_key_repeats(request)?;
                }
            }
            found.push((place, entries));
        }
        self.reader.check_all_fetched().map(|()| found)
    }

    pub fn read_or_wait(&mut self, request: &PlainRead) -> Step<Outcome<Vec<(usize, Entries)>>> {
        let found = self.read(request)?;
        if !found.is_empty() || self.in_transaction || request.count == 0 {
            return Ok(Outcome::Ready(found));
        }
        let mut request = request.clone();
        for (key, from) in request.streams.iter_mut().filter(|(_, from)| *from == ReadFrom::End) {
            *from = ReadFrom::After(
                self.find_stream(key)?.map_or(Id::MIN, |it| self.state[it].counters.last_id),
            );
        }
        let (lowest, slot) = (LowestIds::of(&request), Slot::new());
        let arrival = self.volatile.waiters.add(Waiter::Plain(request, lowest, slot.clone()));
        Ok(Outcome::Queued(Ticket { arrival, slot }))
    }
}

fn check_key_repeats(request: &PlainRead) -> Result<(), Error> {
    let mut keys: Vec<&DbKey> = request.streams.iter().map(|(key, _)| key).collect();
    keys.sort_unstable();
    if keys.chunk_by(|one, other| one == other).any(|mentions| mentions.len() > MAX_KEY_REPEATS) {
        return Err(Error::InvalidArgument("a read this large names a key at most 8 times"));
    }
    Ok(())
}

/// How often a read may name one key. Each repeat adds only a few bytes to the request, but may
/// cost as much as reading the whole stream.
pub(in crate::ops) const MAX_KEY_REPEATS: usize = 8;
