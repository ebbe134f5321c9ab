//! Applies effects to values. It knows nothing of streams, so that the value journal can be
//! read apart from the catalog.

use std::mem;
use std::sync::Arc;

use super::Values;
use super::collections::{WRONG_TYPE, change_collection, new_collection};
use super::table::{Detached, SHORT_STRING_BYTES, Table};
use super::value::{Held, Value};
use crate::format::{Decoded, Effect, Expiry, MAX_GAP_BYTES, Malformed, ValueChange};
use crate::state::changes::Garbage;
use crate::state::keyspace::{known, slot};

const NO_VALUE: Malformed = Malformed("a record names an unknown key");

/// Freeing a value with more memory than this is left to a checkpoint.
const SLOW_TO_FREE_BYTES: usize = 256 << 10;

impl Values {
    /// Applies an effect of the value journal. What it removes goes to `garbage` if it is large.
    pub fn apply(&mut self, effect: &Effect, garbage: &mut Garbage) -> Decoded<()> {
        match *effect {
            Effect::Value { database, key, ref change, .. } => {
                let removed = self.change(known(database)?, key, change)?;
                if let Some(value) = removed.filter(|it| it.bytes() > SLOW_TO_FREE_BYTES) {
                    garbage.push(Box::new(value));
                }
            }
            Effect::ClearDatabase { database } => {
                let table = self.with_table(known(database)?, mem::take);
                if table.bytes() > SLOW_TO_FREE_BYTES {
                    garbage.push(Box::new(table));
                }
            }
            Effect::SwapDatabases { one, other } => {
                self.tables.swap(slot(known(one)?), slot(known(other)?));
            }
            Effect::Checkpoint { .. } => {}
            _ => return Err(Malformed("a record is not about a value")),
        }
        Ok(())
    }

    /// Returns the object that the change removed, if any.
    #[inline]
    fn change(&mut self, database: u8, key: &[u8], change: &ValueChange) -> Decoded<Option<Value>> {
        if let Some((to_database, to_key)) = change.target() {
            if self.table(known(to_database)?).get(to_key).is_some() {
                return Err(Malformed("two values have one key"));
            }
            let moved = match change {
                ValueChange::Copy { .. } => self.table(database).copy_of(key),
                _ => self.with_table(database, |table| table.remove(key)),
            };
            let Detached { expires_at, short, value } = moved.ok_or(NO_VALUE)?;
            return Ok(self.with_table(to_database, |it| it.put(to_key, expires_at, &short, value)));
        }
        self.with_table(database, |table| match *change {
            ValueChange::SetString { string, expiry } => {
                let expires_at = match expiry {
                    Expiry::Never => None,
                    Expiry::At(at) => Some(at),
                    Expiry::Keep => table.get(key).and_then(|held| held.expires_at),
                };
                Ok(table.put_string(key, string, expires_at))
            }
            ValueChange::WriteString { offset, bytes } => write_string(table, key, offset, bytes),
            ValueChange::SetExpiry { at } => {
                let Detached { short, value, .. } = table.copy_of(key).ok_or(NO_VALUE)?;
                table.put(key, at, &short, value);
                Ok(None)
            }
            ValueChange::Remove { .. } => Ok(table.remove(key).ok_or(NO_VALUE)?.value),
            _ => change_elements(table, key, change),
        })
    }

    /// Changes a table, and brings the figures that follow from the tables up to date.
    #[inline]
    fn with_table<R>(&mut self, database: u8, change: impl FnOnce(&mut Table) -> R) -> R {
        let table = &mut self.tables[slot(database)];
        let (bytes, expiries) = (table.bytes(), (table.expiry_sum, table.expiring()));
        let result = change(table);
        self.bytes = self.bytes + table.bytes() - bytes;
        if expiries != (table.expiry_sum, table.expiring()) {
            let firsts = self.tables.iter().filter_map(Table::first_to_expire);
            self.next_expiry = firsts.map(|(at, _)| at).min();
        }
        result
    }
}

fn write_string(
    table: &mut Table,
    key: &[u8],
    offset: usize,
    bytes: &[u8],
) -> Decoded<Option<Value>> {
    if offset > MAX_GAP_BYTES && offset - MAX_GAP_BYTES > table.get(key).map_or(0, Held::len) {
        return Err(Malformed("a record writes too far past a string's end"));
    }
    let write = |string: &mut Vec<u8>| {
        let end = offset + bytes.len();
        if end > string.capacity() {
            // Doubling would let a string take twice the memory that it is counted for.
            string.reserve_exact(end - string.len() + string.len() / 8);
        }
        string.resize(string.len().max(end), 0);
        string[offset..end].copy_from_slice(bytes);
    };
    let written = table.change(key, |value| match value {
        Value::LongString(string) => {
            write(Arc::make_mut(string));
            Ok(None)
        }
        _ => Err(WRONG_TYPE),
    });
    written.unwrap_or_else(|| {
        let (expires_at, mut string) =
            table.get(key).map(|it| (it.expires_at, it.short.to_vec())).unwrap_or_default();
        write(&mut string);
        Ok(if string.len() <= SHORT_STRING_BYTES {
            table.put(key, expires_at, &string, None)
        } else {
            table.put(key, expires_at, &[], Some(Value::LongString(Arc::new(string))))
        })
    })
}

/// Changes a collection. It is made if it is missing, and removed if it ends up empty.
#[inline]
fn change_elements(table: &mut Table, key: &[u8], change: &ValueChange) -> Decoded<Option<Value>> {
    match table.change(key, |value| change_collection(value, change)).transpose()? {
        Some(0) => Ok(table.remove(key).and_then(|removed| removed.value)),
        Some(_) => Ok(None),
        None if table.get(key).is_some() => Err(WRONG_TYPE),
        None => {
            let mut value = new_collection(change).ok_or(NO_VALUE)?;
            if change_collection(&mut value, change)? > 0 {
                table.put(key, None, &[], Some(value));
            }
            Ok(None)
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::format::Verb;

    #[test]
    fn a_short_record_cannot_make_a_huge_string() {
        let mut values = Values::default();
        let mut write = |offset| {
            let change = ValueChange::WriteString { offset, bytes: b"x" };
            let effect = Effect::Value { database: 0, key: b"k", verb: Verb::Setrange, change };
            values.apply(&effect, &mut Vec::new()).is_ok()
        };
        let offsets = [500 << 20, (1 << 20) + 1, 1 << 20, (2 << 20) + 2, (2 << 20) + 1];
        assert_eq!(offsets.map(&mut write), [false, false, true, false, true]);
    }
}
