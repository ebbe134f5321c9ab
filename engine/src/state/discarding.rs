//! Takes removed streams out of the state.
//!
//! Clearing a database only *hides* its streams, all at once: no lookup finds them again. The
//! next checkpoint then discards them in turns, before its cut, so the cut knows which files they
//! have freed. Until then they still count in the totals.

use std::mem;

use super::budget::Budget;
use super::keyspace::{Keyspace, slot};
use super::object::Footprint;
use super::store::State;
use super::stream::Stream;

impl State {
    pub(super) fn clear(&mut self, database: u8) {
        let mut old = mem::replace(&mut self.keyspaces[slot(database)], Keyspace::new(database));
        old.database.set_cleared();
        self.objects.has_hidden = true;
        self.cleared.push(mem::take(&mut old.members));
        self.changes.garbage.push(Box::new(old));
        self.find_next_expiry();
        if self.is_serving {
            self.key_orders(database);
            // A small database is gone at once: by default, one of up to a thousand streams. The
            // share follows the size of a block, so that the tiny stores in tests hide some too.
            self.discard_cleared(&mut Budget::new(self.block_bytes as u64));
        } else {
            self.discard_cleared(&mut Budget::unlimited());
        }
    }

    /// Whether some streams are hidden, and may hold files that a checkpoint would free.
    pub fn has_hidden_streams(&self) -> bool {
        self.objects.has_hidden
    }

    /// Whether this stream is one of them.
    pub fn is_hidden(&self, number: u64) -> bool {
        self.objects.is_hidden(number)
    }

    /// Discards hidden streams within `budget`, and returns whether none is left.
    pub(super) fn discard_cleared(&mut self, budget: &mut Budget) -> bool {
        let mut streams = Vec::new();
        while let Some(numbers) = self.cleared.last_mut() {
            match numbers.first() {
                None => drop(self.cleared.pop()),
                Some(_) if budget.is_spent() => break,
                Some(number) => {
                    numbers.remove(number);
                    let stream = self.discard(number);
                    let extents = stream.as_ref().map_or(0, |it| it.extents.count() as u64);
                    budget.spend(Budget::OBJECT + extents);
                    streams.push(stream);
                }
            }
        }
        if !streams.is_empty() {
            self.changes.garbage.push(Box::new(streams));
        }
        self.objects.has_hidden = !self.cleared.is_empty();
        self.cleared.is_empty()
    }

    /// Takes out a stream that no keyspace has any more, and all that refers to it.
    pub(super) fn discard(&mut self, number: u64) -> Option<Box<Stream>> {
        let stream = self.objects.remove(number)?;
        stream.timer.inspect(|due| _ = self.timers.remove(&(due.get(), number)));
        self.totals.replace(stream.header.counted, Footprint::default());
        self.redrive_cursors.remove(&number);
        self.changes.removed.push(number);
        self.changes.removed_bytes += stream.header.counted.blocks();
        stream.extents.stored_from(0).for_each(|it| self.files.release(number, &it));
        Some(stream)
    }
}
