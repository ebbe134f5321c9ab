//! Taking pending entries from their consumers: by acknowledging, deleting or returning them.

use thalweg::{Deletion, Release, ReleaseOptions};

use super::form;
use super::outcomes::{DEAD_LETTERED, SETTLED, share, split_pending};
use super::write::Write;
use crate::console::audit::Outcome;
use crate::console::problem::Answer;
use crate::console::visit::Visit;

pub fn ack(visit: &Visit) -> Answer {
    let write = Write::new(visit, "Acknowledge")?;
    let ids = form::ids(&visit.form)?;
    let page = write.describe(String::new(), &ids).on_group(|group| {
        let (pending, settled) = split_pending(group, &ids)?;
        group.ack(pending.iter().copied())?;
        let text = format!("Acknowledged {}.", share(&pending, &ids));
        Ok(Outcome::new(text, &pending).apart(&settled, SETTLED))
    })?;
    page.redirect()
}

pub fn ack_and_delete(visit: &Visit) -> Answer {
    let write = Write::new(visit, "Ack & delete")?.destructive();
    let (ids, (word, references)) = (form::ids(&visit.form)?, form::references(&visit.form)?);
    let page = write.describe(word.to_owned(), &ids).on_group(|group| {
        let fates = group.ack_and_delete(ids.iter().copied(), references)?;
        let met = |fate| {
            let matching = ids.iter().zip(&fates).filter(|(_, it)| **it == fate);
            Vec::from_iter(matching.map(|(id, _)| *id))
        };
        let deleted = met(Deletion::Deleted);
        let text = format!("Acknowledged and deleted {}.", share(&deleted, &ids));
        Ok(Outcome::new(text, &deleted)
            .apart(&met(Deletion::Referenced), "Acknowledged, but kept for another group")
            .apart(&met(Deletion::NotFound), "No longer pending, so not deleted"))
    })?;
    page.redirect()
}

pub fn release(visit: &Visit) -> Answer {
    let write = Write::new(visit, "Return to group")?;
    let modes = [("FAIL", Release::Fail), ("SILENT", Release::Silent), ("FATAL", Release::Fatal)];
    let (ids, (word, mode)) = (form::ids(&visit.form)?, form::choice(&visit.form, "mode", &modes)?);
    let page = write.describe(word.to_owned(), &ids).on_group(|group| {
        let (pending, settled) = split_pending(group, &ids)?;
        let released = group.release_with(pending, &ReleaseOptions::new(mode))?;
        let text = format!("Returned {} to the group.", share(&released.ids, &ids));
        Ok(Outcome::new(text, &released.ids)
            .apart(&released.dead_lettered, DEAD_LETTERED)
            .apart(
                &released.held,
                "Of those returned, out of deliveries but refused by the dead-letter stream",
            )
            .apart(&settled, SETTLED))
    })?;
    page.redirect()
}
