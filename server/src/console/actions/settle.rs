//! Taking pending entries from their consumers, by acknowledging or returning them.

use thalweg::{Release, ReleaseOptions};

use super::form;
use super::outcomes::{SETTLED, share, split_pending, with_dead_letters};
use super::preview::Preview;
use super::write::Write;
use crate::console::audit::Outcome;
use crate::console::problem::Answer;
use crate::console::rows::DeadLetterPolicy;
use crate::console::viewer::Right;
use crate::console::visit::Visit;

/// Both actions take every ticked row that is still pending.
pub fn preview(visit: &Visit) -> Answer {
    let group = visit.group(Right::Write)?;
    Preview::of_rows(&group, &form::ids(&visit.form)?, |_, _| "")?.render(visit)
}

pub fn ack(visit: &Visit) -> Answer {
    let write = Write::new(visit, "Acknowledge")?;
    let ids = form::ids(&visit.form)?;
    let page = write.on_group(|group, recorder| {
        let (pending, settled) = split_pending(group, &ids)?;
        recorder.record(String::new(), &ids, || {
            group.ack(pending.iter().copied())?;
            let text = format!("Acknowledged {}.", share(&pending, &ids));
            Ok(Outcome::new(text, &pending).apart(&settled, SETTLED))
        })
    })?;
    page.redirect()
}

pub fn release(visit: &Visit) -> Answer {
    let write = Write::new(visit, "Return to group")?;
    let modes = [("FAIL", Release::Fail), ("SILENT", Release::Silent), ("FATAL", Release::Fatal)];
    let (ids, (word, mode)) = (form::ids(&visit.form)?, form::choice(&visit.form, "mode", &modes)?);
    let page = write.on_group(|group, recorder| {
        let (pending, settled) = split_pending(group, &ids)?;
        let policy = DeadLetterPolicy::of(group)?;
        recorder.record(word.to_owned(), &ids, || {
            let released = group.release_with(pending, &ReleaseOptions::new(mode))?;
            let text = format!("Returned {} to the group.", share(&released.ids, &ids));
            let outcome = Outcome::new(text, &released.ids);
            let held = "Of those returned, out of deliveries but refused by the dead-letter stream";
            Ok(with_dead_letters(outcome, &released.dead_lettered, visit, policy)
                .apart(&released.held, held)
                .apart(&settled, SETTLED))
        })
    })?;
    page.redirect()
}
