//! What the outcomes of several actions share.

use thalweg::{Group, Id, PendingQuery};

use crate::console::format::{entries, number};

pub(super) const SETTLED: &str = "No longer pending";
pub(super) const DEAD_LETTERED: &str = "Moved to the dead-letter stream";

/// Such as `2 of 5 entries`.
pub(super) fn share(done: &[Id], named: &[Id]) -> String {
    format!("{} of {}", number(done.len() as u64), entries(named.len() as u64))
}

/// Those of `ids` that are pending, and those that are not.
pub(super) fn split_pending(group: &Group, ids: &[Id]) -> thalweg::Result<(Vec<Id>, Vec<Id>)> {
    let (mut pending, mut settled) = (Vec::new(), Vec::new());
    for &id in ids {
        let rows = group.pending(&PendingQuery::new(1).range(id..=id))?;
        if rows.is_empty() { &mut settled } else { &mut pending }.push(id);
    }
    Ok((pending, settled))
}
