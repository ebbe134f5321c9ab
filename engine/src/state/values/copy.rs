//! Compacts the value journal, by writing out the values as they were at one moment.
//!
//! The copy shares its trees with the state, so making it takes no time, and writing it needs no
//! lock. The records made since that moment follow it in the new journal.

use std::collections::VecDeque;

use super::Values;
use super::node::Place;
use super::table::held;
use super::tree::Tree;
use super::value::{Held, Value};
use crate::format::{Effect, ElementList, Expiry, ValueChange, Verb};
use crate::state::keyspace::database_in;

/// A collection is written as effects of about this size, so that a slice can end inside it.
const PIECE_BYTES: usize = 64 << 10;

pub(crate) struct ValueCopy {
    /// The databases that are not yet wholly written.
    tables: VecDeque<(u8, Tree<u32, Value>)>,
    /// The ranks of the next key of the first database, and of that key's next element.
    key: usize,
    element: usize,
}

impl ValueCopy {
    pub fn new(values: &Values) -> Self {
        let tables = values.tables.iter().enumerate().filter(|(_, table)| table.len() > 0);
        let tables = tables.map(|(slot, table)| (database_in(slot), table.by_hash.clone()));
        Self { tables: tables.collect(), key: 0, element: 0 }
    }

    /// Adds records to `out` until it has about `bytes`, and returns whether none is left.
    pub fn advance(&mut self, bytes: usize, out: &mut Vec<u8>) -> bool {
        while let Some((database, table)) = self.tables.front() {
            let Some(entry) = table.get(Place::Rank(self.key)) else {
                self.tables.pop_front();
                self.key = 0;
                continue;
            };
            if out.len() >= bytes {
                return false;
            }
            let (database, key, held) = (*database, entry.key, held(&entry));
            let write = |change: ValueChange| {
                Effect::Value { database, key, verb: Verb::None, change }.encode(out);
            };
            // Each piece repeats the key, so a long key gets long pieces.
            let piece_bytes = bytes.min(PIECE_BYTES).max(key.len());
            self.element = write_piece(held, self.element, piece_bytes, write);
            if self.element == held.len() {
                (self.key, self.element) = (self.key + 1, 0);
            }
        }
        true
    }
}

/// Writes about `bytes` of elements from the rank `start` on, and returns where they end.
fn write_piece(
    held: Held,
    start: usize,
    bytes: usize,
    mut write: impl FnMut(ValueChange),
) -> usize {
    let (mut list, ranks, mut end) = (ElementList::default(), start..held.len(), start);
    let mut has_room = |list: &ElementList| {
        end += 1;
        list.bytes() < bytes
    };
    let change = match held.value {
        None | Some(Value::LongString(_)) => {
            let expiry = held.expires_at.map_or(Expiry::Never, Expiry::At);
            write(ValueChange::SetString { string: held.string().unwrap_or_default(), expiry });
            return held.len();
        }
        Some(Value::Hash(hash)) => {
            hash.range(ranks).all(|(field, value)| has_room(list.push(field).push(value)));
            ValueChange::PutFields(list.as_elements())
        }
        Some(Value::Set(set)) => {
            // A new set sorts its members for as long as all are integers. One that is not, added
            // and removed at once, makes it keep the order that clients have seen.
            if let Some(first) = set.first_if_misleading().filter(|_| start == 0) {
                let (mut added, mut removed) = (ElementList::default(), ElementList::default());
                write(ValueChange::AddMembers(added.push(b"").push(first).as_elements()));
                write(ValueChange::RemoveElements(removed.push(b"").as_elements()));
            }
            set.range(ranks).all(|(member, _)| has_room(list.push(member)));
            ValueChange::AddMembers(list.as_elements())
        }
        Some(Value::SortedSet(set)) => {
            set.range(ranks).all(|(member, score)| has_room(list.push_scored(member, score)));
            ValueChange::PutScores(list.as_elements())
        }
        Some(Value::List(elements)) => {
            elements.range(ranks).all(|element| has_room(list.push(element)));
            ValueChange::Insert { index: start, elements: list.as_elements() }
        }
    };
    write(change);
    if end == held.len() && held.expires_at.is_some() {
        write(ValueChange::SetExpiry { at: held.expires_at });
    }
    end
}

#[cfg(test)]
mod tests {
    use std::sync::Arc;

    use super::*;
    use crate::state::values::Map;
    use crate::state::values::collections::change_collection;

    #[test]
    fn a_copy_keeps_the_order_of_a_set_that_starts_with_integers() {
        let mut set = Map::new_set();
        ["f", "285", "3", "m", ""].iter().for_each(|it| _ = set.insert(it.as_bytes(), b""));
        set.remove(b"f");
        let (set, mut copy) = (Value::Set(Arc::new(set)), Value::Set(Arc::new(Map::new_set())));
        let held = |value| Held { expires_at: None, short: &[], value: Some(value) };
        write_piece(held(&set), 0, PIECE_BYTES, |change| {
            assert!(change_collection(&mut copy, &change).unwrap() > 0);
        });
        let members = held(&copy).set().unwrap().iter().map(|(member, _)| member);
        assert_eq!(Vec::from_iter(members), [&b"285"[..], b"3", b"m", b""]);
    }
}
