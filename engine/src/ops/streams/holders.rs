//! Which groups still need the entries that a delete names.

use std::collections::{BTreeMap, BTreeSet};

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
            for id in group.pending_among(ids) {
                holders.groups.entry(id).or_default().push(name.clone());
            }
        }
        holders
    }

    /// Whether some group has yet to read or to acknowledge this ID.
    pub fn need(&self, id: Id) -> bool {
        self.read_by_all.is_some_and(|cursor| cursor < id) || self.groups.contains_key(&id)
    }

    /// The group of every pending row.
    pub fn rows(&self) -> impl Iterator<Item = &Name> {
        self.groups.values().flatten()
    }

    /// The groups that have this ID pending, for a caller that removes their rows.
    pub fn take(&mut self, id: Id) -> Vec<Name> {
        self.groups.remove(&id).unwrap_or_default()
    }
}
