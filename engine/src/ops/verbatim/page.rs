//! A run of a stream's entries, outside any store.

use crate::format::PackedFields;
use crate::storage::Entry;
use crate::types::Id;

/// An upper bound on an append's effect, without its fields.
pub(super) const ENTRY_BYTES: usize = 56;

/// Entries with their IDs, packed into one buffer.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Page {
    /// Each entry's names and then its values, as an effect has them.
    fields: Vec<u8>,
    rows: Vec<Row>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
struct Row {
    id: Id,
    count: usize,
    name_bytes: usize,
    value_bytes: usize,
    /// When it was appended, in Unix seconds, if it comes from a store.
    second: Option<u64>,
}

impl Page {
    /// Adds an entry.
    pub fn push(
        &mut self,
        id: Id,
        fields: impl IntoIterator<Item = (impl AsRef<[u8]>, impl AsRef<[u8]>)>,
    ) {
        PackedFields::pack(fields, |fields| self.push_packed(id, fields));
    }

    /// Adds an entry of a store, with the time at which it was appended there.
    pub fn push_entry(&mut self, entry: &Entry) {
        self.push_row(entry.id(), entry.packed(), Some(entry.second()));
    }

    /// The entries, in the order they were added.
    pub fn iter(
        &self,
    ) -> impl Iterator<Item = (Id, impl Iterator<Item = (&[u8], &[u8])> + Clone)> + Clone {
        self.packed().map(|(id, fields)| (id, fields.pairs()))
    }

    /// The number of entries.
    pub fn len(&self) -> usize {
        self.rows.len()
    }

    /// Whether there is no entry.
    pub fn is_empty(&self) -> bool {
        self.rows.is_empty()
    }

    /// An upper bound on what the entries take in the commit log.
    pub fn bytes(&self) -> usize {
        self.fields.len() + self.rows.len() * ENTRY_BYTES
    }

    /// The ID of the entry that was added last.
    pub fn last_id(&self) -> Option<Id> {
        self.rows.last().map(|row| row.id)
    }

    /// Removes the entries, and keeps the memory.
    pub fn clear(&mut self) {
        self.fields.clear();
        self.rows.clear();
    }

    #[inline]
    pub(crate) fn push_packed(&mut self, id: Id, fields: PackedFields) {
        self.push_row(id, fields, None);
    }

    #[inline]
    fn push_row(&mut self, id: Id, fields: PackedFields, second: Option<u64>) {
        let PackedFields { count, names, values } = fields;
        self.fields.extend_from_slice(names);
        self.fields.extend_from_slice(values);
        let (name_bytes, value_bytes) = (names.len(), values.len());
        self.rows.push(Row { id, count, name_bytes, value_bytes, second });
    }

    pub(super) fn seconds(&self) -> impl Iterator<Item = Option<u64>> {
        self.rows.iter().map(|row| row.second)
    }

    pub(crate) fn packed(&self) -> impl Iterator<Item = (Id, PackedFields<'_>)> + Clone {
        self.rows.iter().scan(&self.fields[..], |rest, row| {
            let (fields, later) = rest.split_at(row.name_bytes + row.value_bytes);
            let (names, values) = fields.split_at(row.name_bytes);
            *rest = later;
            Some((row.id, PackedFields { count: row.count, names, values }))
        })
    }
}
