//! Which groups still need the entries that a delete names.

use std::collections::{BTreeMap, BTreeSet};

use crate::ops::exec::EFFECT_BYTES;
use crate::state::Stream;
use crate::types::{Id, Name, References};

/// The groups that still need each ID of a delete.
///
/// This is computed once for the whole delete. Asking every group about every ID would cost
/// groups times IDs lookups, however few entries are pending.
#[derive(Default)]
pub(super) struct Holders {
    /// The lowest cursor of any group. Every group has read the IDs up to it.
    read_by_all: Option<Id>,
    /// The groups that have each ID pending, by name.
    groups: BTreeMap<Id, Vec<Name>>,
    /// The rows that the delete has dropped so far, by group.
    dropped: BTreeMap<Name, Vec<Id>>,
    /// About how much it takes to log the removal of every row.
    removal_bytes: usize,
}

impl Holders {
    /// The rows of `acker` are left out, because it acknowledges each ID before the delete.
    pub fn find(stream: &Stream, ids: &[Id], references: References, acker: Option<&Name>) -> Self {
        let mut holders = Self::default();
        if references == References::Keep {
            return holders;
        }
        holders.read_by_all = stream.groups.values().map(|group| group.cursor).min();
        let mut distinct: Option<BTreeSet<Id>> = None;
        for (name, group) in &stream.groups {
            if Some(name) == acker || group.rows.len() == 0 {
                continue;
            }
            let ids = distinct.get_or_insert_with(|| ids.iter().copied().collect());
            let mut rows = 0;
            for id in group.pending_among(ids) {
                holders.groups.entry(id).or_default().push(name.clone());
                rows += 1;
            }
            if rows > 0 {
                holders.removal_bytes += name.len() + rows * (EFFECT_BYTES / 3);
            }
        }
        holders
    }

    /// Whether some group has yet to read or to acknowledge this ID.
    pub fn need(&self, id: Id) -> bool {
        self.read_by_all.is_some_and(|cursor| cursor < id) || self.groups.contains_key(&id)
    }

    pub fn removal_bytes(&self) -> usize {
        self.removal_bytes
    }

    /// Notes that every group's row for this ID is to be removed.
    pub fn drop_rows(&mut self, id: Id) {
        for group in self.groups.remove(&id).unwrap_or_default() {
            self.dropped.entry(group).or_default().push(id);
        }
    }

    /// The rows to remove, by group.
    pub fn into_dropped(self) -> BTreeMap<Name, Vec<Id>> {
        self.dropped
    }
}
