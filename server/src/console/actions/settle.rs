//! Taking pending entries from their consumers, by acknowledging or returning them.

use thalweg::{Group, Id, Release, ReleaseOptions};

use super::fates::{Fate, Fates};
use super::form;
use super::outcomes::{SETTLED, share, with_dead_letters};
use super::preview::Preview;
use super::write::Write;
use crate::console::audit::Outcome;
use crate::console::problem::Answer;
use crate::console::rows::DeadLetterPolicy;
use crate::console::viewer::Right;
use crate::console::visit::Visit;

const MODES: [(&str, Release); 3] =
    [("FAIL", Release::Fail), ("SILENT", Release::Silent), ("FATAL", Release::Fatal)];

fn fates_of_ack(group: &Group, ids: &[Id]) -> thalweg::Result<Fates> {
    Fates::of(group, ids, |_, _| Fate::Acknowledged)
}

pub fn preview_ack(visit: &Visit) -> Answer {
    let (group, ids) = (visit.group(Right::Write)?, form::ids(&visit.form)?);
    Preview::of(group.stream())?.listing(&fates_of_ack(&group, &ids)?).render(visit)
}

pub fn ack(visit: &Visit) -> Answer {
    let write = Write::new(visit, "Acknowledge")?;
    let ids = form::ids(&visit.form)?;
    let page = write.on_group(|group, recorder| {
        let fates = fates_of_ack(group, &ids)?;
        fates.check(&visit.form)?;
        let (pending, settled) = (fates.ids(&[Fate::Acknowledged]), fates.ids(&[Fate::Settled]));
        recorder.record(String::new(), &ids, || {
            group.ack(pending.iter().copied())?;
            let text = format!("Acknowledged {}.", share(&pending, &ids));
            Ok(Outcome::new(text, &pending).apart(&settled, SETTLED))
        })
    })?;
    page.redirect()
}

fn fates_of_release(group: &Group, ids: &[Id], mode: Release) -> thalweg::Result<Fates> {
    let policy = DeadLetterPolicy::of(group)?;
    Fates::of(group, ids, |row, shown| {
        let is_spent = policy.as_ref().is_some_and(|policy| policy.takes_returned(row, mode));
        if is_spent && !shown.is_gone { Fate::DeadLettered } else { Fate::Returned }
    })
}

pub fn preview_release(visit: &Visit) -> Answer {
    let group = visit.group(Right::Write)?;
    let (ids, (_, mode)) = (form::ids(&visit.form)?, form::choice(&visit.form, "mode", &MODES)?);
    Preview::of(group.stream())?.listing(&fates_of_release(&group, &ids, mode)?).render(visit)
}

pub fn release(visit: &Visit) -> Answer {
    let write = Write::new(visit, "Return to group")?;
    let (ids, (word, mode)) = (form::ids(&visit.form)?, form::choice(&visit.form, "mode", &MODES)?);
    let page = write.on_group(|group, recorder| {
        let fates = fates_of_release(group, &ids, mode)?;
        fates.check(&visit.form)?;
        let pending = fates.ids(&[Fate::Returned, Fate::DeadLettered]);
        let settled = fates.ids(&[Fate::Settled]);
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
