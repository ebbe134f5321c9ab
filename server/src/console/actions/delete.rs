//! Acknowledging pending entries and deleting them.

use thalweg::{Group, Id, References};

use super::agreed::Toll;
use super::fates::{Fate, Fates};
use super::form;
use super::outcomes::share;
use super::preview::Preview;
use super::write::Write;
use crate::console::audit::Outcome;
use crate::console::problem::Answer;
use crate::console::viewer::Right;
use crate::console::visit::Visit;

/// What a delete of the ticked IDs would do.
struct Plan {
    fates: Fates,
    toll: Toll,
    /// How many are deleted although a group still needs them.
    needed: u64,
}

impl Plan {
    fn of(group: &Group, ids: &[Id], references: References) -> thalweg::Result<Self> {
        // Each ID is looked for in every group, so asking for one at a time keeps each step short.
        let mut needed = Vec::new();
        for &id in ids {
            needed.extend(group.needed_after_ack([id])?);
        }
        let is_needed = |id: &Id| needed.binary_search(id).is_ok();
        let fates = Fates::of(group, ids, |row, shown| {
            if shown.is_gone {
                Fate::Acknowledged
            } else if references == References::Acked && is_needed(&row.id) {
                Fate::Spared
            } else {
                Fate::Deleted
            }
        })?;
        let deleted = fates.ids(&[Fate::Deleted]);
        let needed = deleted.iter().filter(|id| is_needed(id)).count() as u64;
        let (deleted, spared) = (deleted.len() as u64, fates.ids(&[Fate::Spared]).len() as u64);
        let toll = Toll { deleted, spared, left: group.stream().len()?.saturating_sub(deleted) };
        Ok(Self { fates, toll, needed })
    }
}

pub fn preview(visit: &Visit) -> Answer {
    let group = visit.group(Right::Write)?;
    let (ids, (_, references)) = (form::ids(&visit.form)?, form::references(&visit.form)?);
    let mut preview = Preview::of(group.stream())?;
    let Plan { fates, toll, needed } = Plan::of(&group, &ids, references)?;
    if needed > 0 {
        preview.warn_of_needed(needed);
    }
    Preview { headline: toll.headline(), toll: Some(toll), ..preview.listing(&fates) }.render(visit)
}

pub fn ack_and_delete(visit: &Visit) -> Answer {
    let write = Write::new(visit, "Ack & delete")?.destructive();
    let (ids, (word, references)) = (form::ids(&visit.form)?, form::references(&visit.form)?);
    let page = write.on_group(|group, recorder| {
        // The transaction has the stream to itself, so these fates are the ones that come about.
        let Plan { fates, toll, .. } = Plan::of(group, &ids, references)?;
        toll.check(&visit.form, true)?;
        fates.check(&visit.form)?;
        let [deleted, spared, gone, settled] =
            [Fate::Deleted, Fate::Spared, Fate::Acknowledged, Fate::Settled]
                .map(|fate| fates.ids(&[fate]));
        // A cursor that was set back makes this group need an entry that it has acknowledged.
        let cursor = group.info().map_or(Id::MAX, |info| info.last_delivered);
        let (read, unread) = spared.split_at(spared.partition_point(|id| *id <= cursor));
        recorder.record(word.to_owned(), &ids, || {
            group.ack_and_delete(ids.iter().copied(), references)?;
            let text = format!("Acknowledged and deleted {}.", share(&deleted, &ids));
            Ok(Outcome::new(text, &deleted)
                .apart(read, "Acknowledged, but kept for another group")
                .apart(unread, "Acknowledged, but kept because this group has yet to read that far")
                .apart(&gone, "Acknowledged, and already gone from the stream")
                .apart(&settled, "No longer pending, so not deleted"))
        })
    })?;
    page.redirect()
}
