//! Acknowledging pending entries and deleting them.

use thalweg::{Group, Id, References};

use super::form;
use super::outcomes::{share, split_pending};
use super::preview::{Preview, Toll};
use super::write::Write;
use crate::console::audit::Outcome;
use crate::console::format::entries;
use crate::console::problem::Answer;
use crate::console::rows::is_gone;
use crate::console::viewer::Right;
use crate::console::visit::Visit;

/// The ticked IDs by what would become of them, each list in order.
struct Fates {
    deleted: Vec<Id>,
    /// Kept, because a group still needs them.
    spared: Vec<Id>,
    /// Pending, with their entries already trimmed or deleted.
    gone: Vec<Id>,
    /// No longer pending.
    settled: Vec<Id>,
    /// How many are deleted although a group still needs them.
    needed: u64,
}

impl Fates {
    fn of(group: &Group, ids: &[Id], references: References) -> thalweg::Result<Self> {
        let (pending, settled) = split_pending(group, ids)?;
        let (gone, mut deleted): (Vec<Id>, Vec<Id>) =
            pending.into_iter().partition(|id| is_gone(group.stream(), *id));
        // Each ID is looked for in every group, so asking for one at a time keeps each step short.
        let mut needed = Vec::new();
        for &id in &deleted {
            needed.extend(group.needed_after_ack([id])?);
        }
        if references == References::Acked {
            deleted.retain(|id| needed.binary_search(id).is_err());
            return Ok(Self { deleted, spared: needed, gone, settled, needed: 0 });
        }
        Ok(Self { deleted, spared: Vec::new(), gone, settled, needed: needed.len() as u64 })
    }

    fn toll(&self, group: &Group) -> thalweg::Result<Toll> {
        let (deleted, spared) = (self.deleted.len() as u64, self.spared.len() as u64);
        Ok(Toll { deleted, spared, left: group.stream().len()?.saturating_sub(deleted) })
    }
}

pub fn preview(visit: &Visit) -> Answer {
    let group = visit.group(Right::Write)?;
    let (ids, (_, references)) = (form::ids(&visit.form)?, form::references(&visit.form)?);
    let fates = Fates::of(&group, &ids, references)?;
    let mut preview = Preview::of_rows(&group, &ids, |row, shown| {
        if shown.is_gone {
            "Will only be acknowledged"
        } else if fates.spared.binary_search(&row.id).is_ok() {
            "Will stay: a group needs it"
        } else {
            "Will be deleted"
        }
    })?;
    if fates.needed > 0 {
        let needed = entries(fates.needed);
        preview.warnings.push(format!("A group has yet to read or acknowledge {needed} of these."));
    }
    let toll = fates.toll(&group)?;
    Preview { headline: toll.headline(), toll: Some(toll), ..preview }.render(visit)
}

pub fn ack_and_delete(visit: &Visit) -> Answer {
    let write = Write::new(visit, "Ack & delete")?.destructive();
    let (ids, (word, references)) = (form::ids(&visit.form)?, form::references(&visit.form)?);
    let page = write.on_group(|group, recorder| {
        // The transaction has the stream to itself, so these fates are the ones that come about.
        let fates = Fates::of(group, &ids, references)?;
        fates.toll(group)?.check(&visit.form, true)?;
        // A cursor that was set back makes this group need an entry that it has acknowledged.
        let cursor = group.info().map_or(Id::MAX, |info| info.last_delivered);
        let (read, unread) =
            fates.spared.split_at(fates.spared.partition_point(|id| *id <= cursor));
        recorder.record(word.to_owned(), &ids, || {
            group.ack_and_delete(ids.iter().copied(), references)?;
            let text = format!("Acknowledged and deleted {}.", share(&fates.deleted, &ids));
            Ok(Outcome::new(text, &fates.deleted)
                .apart(read, "Acknowledged, but kept for another group")
                .apart(unread, "Acknowledged, but kept because this group has yet to read that far")
                .apart(&fates.gone, "Acknowledged, and already gone from the stream")
                .apart(&fates.settled, "No longer pending, so not deleted"))
        })
    })?;
    page.redirect()
}
