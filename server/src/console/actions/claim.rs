//! Giving pending entries to a consumer: those that were ticked, or those that one pass finds.

use std::time::Duration;

use thalweg::{ClaimOptions, Group, Id, PendingEntry, PendingQuery};

use super::fates::{Fate, Fates};
use super::form::{self, MAX_IDS};
use super::outcomes::{SETTLED, share, with_dead_letters};
use super::preview::Preview;
use super::write::Write;
use crate::console::address::Parameters;
use crate::console::audit::{Outcome, joined};
use crate::console::format::{entries, exact_span};
use crate::console::problem::{Answer, Problem};
use crate::console::rows::{DeadLetterPolicy, due_in, is_gone};
use crate::console::text::{label, typed_name};
use crate::console::typed;
use crate::console::viewer::Right;
use crate::console::visit::Visit;

const MAX_CONSUMER_BYTES: usize = 1024;
/// A pass examines this many rows for each that it may take, as `XAUTOCLAIM` does.
const ROWS_PER_CLAIM: usize = 10;

/// The new owner, and the interlock that protects entries which someone is still working on.
struct Handover {
    consumer: Vec<u8>,
    min_idle: Duration,
}

impl Handover {
    fn read(visit: &Visit) -> Result<Self, Problem> {
        // A claim hands the entries' contents to a consumer of the viewer's choosing.
        visit.stream(Right::Read)?;
        let typed = visit.form.get("consumer").unwrap_or_default();
        let consumer = typed_name(typed);
        if typed.trim_ascii().is_empty() || consumer.len() > MAX_CONSUMER_BYTES {
            return Err(Problem::invalid("Name the consumer, in at most 1,024 bytes."));
        }
        let min_idle = min_idle(&visit.form)?;
        if min_idle.is_zero() && !visit.form.is_ticked("confirm-zero") {
            return Err(Problem::invalid(
                "A minimum idle time of zero takes entries from consumers that are working on \
                 them. Confirm that you mean it.",
            ));
        }
        Ok(Self { consumer, min_idle })
    }

    fn detail(&self) -> String {
        format!("to “{}”, minimum idle {}", label(&self.consumer), exact_span(self.min_idle))
    }

    /// What a claim of `ids` would do now, unless that is worse than the form's preview said.
    fn agreed_fates(&self, visit: &Visit, group: &Group, ids: &[Id]) -> Result<Fates, Problem> {
        let fates = fates_of(group, ids, self.min_idle)?;
        fates.check(&visit.form).map(|()| fates)
    }

    /// Makes the claim, and also says whether any ID was dropped. `count` puts the number claimed
    /// into words.
    fn claim(
        &self,
        visit: &Visit,
        group: &Group,
        fates: &Fates,
        count: impl Fn(&[Id]) -> String,
    ) -> thalweg::Result<(Outcome, bool)> {
        // Busy rows are left out, or one that became idle just after the check could be a dead letter.
        let ids = fates.ids(&[Fate::Claimed, Fate::DeadLettered, Fate::Dropped]);
        let (busy, settled) = (fates.ids(&[Fate::Busy]), fates.ids(&[Fate::Settled]));
        let policy = DeadLetterPolicy::of(group)?;
        let options = ClaimOptions::new(self.min_idle);
        let claimed = group.consumer(&self.consumer).claim(ids, &options)?;

        let (consumer, min_idle) = (label(&self.consumer), exact_span(self.min_idle));
        let interlock = match self.min_idle.is_zero() {
            true => "the interlock off".to_owned(),
            false => format!("an interlock of {min_idle}"),
        };
        let text = format!("Claimed {} for “{consumer}”, with {interlock}.", count(&claimed.ids));
        let outcome = match claimed.ids.is_empty() {
            true => Outcome::partial(text),
            false => Outcome::new(text, &claimed.ids),
        };
        let held = "Left pending, out of deliveries but refused by the dead-letter stream";
        let outcome = with_dead_letters(outcome, &claimed.dead_lettered, visit, policy)
            .apart(&claimed.held, held)
            .apart(&claimed.dropped, "Dropped from the pending list, gone from the stream")
            .apart(&busy, &format!("Left alone, idle for less than {min_idle}"))
            .apart(&fates.ids(&[Fate::BackingOff]), "Left alone, waiting out a back-off")
            .apart(&settled, SETTLED);
        Ok((outcome, !claimed.dropped.is_empty()))
    }
}

fn min_idle(form: &Parameters) -> Result<Duration, Problem> {
    typed::min_idle(&form.text("min-idle").unwrap_or_default())
}

fn is_claimable(row: &PendingEntry, min_idle: Duration) -> bool {
    match row.consumer {
        Some(_) => row.idle >= min_idle,
        // Only a claim with the interlock off cuts a back-off short.
        None => min_idle.is_zero() || due_in(row).is_none(),
    }
}

fn fates_of(group: &Group, ids: &[Id], min_idle: Duration) -> thalweg::Result<Fates> {
    Fates::of(group, ids, |row, shown| {
        if shown.is_gone {
            Fate::Dropped
        } else if !is_claimable(row, min_idle) {
            if row.consumer.is_some() { Fate::Busy } else { Fate::BackingOff }
        } else if shown.is_spent {
            Fate::DeadLettered
        } else {
            Fate::Claimed
        }
    })
}

pub fn preview(visit: &Visit) -> Answer {
    let group = visit.group(Right::Write)?;
    let (ids, min_idle) = (form::ids(&visit.form)?, min_idle(&visit.form)?);
    Preview::of(group.stream())?.listing(&fates_of(&group, &ids, min_idle)?).render(visit)
}

pub fn claim(visit: &Visit) -> Answer {
    let write = Write::new(visit, "Claim")?;
    let (to, ids) = (Handover::read(visit)?, form::ids(&visit.form)?);
    let page = write.on_group(|group, recorder| {
        let fates = to.agreed_fates(visit, group, &ids)?;
        recorder.record(to.detail(), &ids, || {
            Ok(to.claim(visit, group, &fates, |claimed| share(claimed, &ids))?.0)
        })
    })?;
    page.redirect()
}

/// One bounded pass over the pending list.
struct Pass {
    start: Id,
    count: usize,
}

impl Pass {
    fn read(form: &Parameters) -> Result<Self, Problem> {
        let count = form.text("count").and_then(|count| count.parse().ok());
        let count = (count.filter(|count| (1..=MAX_IDS).contains(count)))
            .ok_or_else(|| Problem::invalid("A sweep claims from 1 to 1,000 entries."))?;
        Ok(Self { start: form::id(form, "cursor")?.unwrap_or(Id::MIN), count })
    }

    /// The rows that are idle long enough or whose entries are gone, and where the next pass starts.
    fn find(&self, group: &Group, min_idle: Duration) -> thalweg::Result<(Vec<Id>, Option<Id>)> {
        let examined = self.count * ROWS_PER_CLAIM;
        let rows = group.pending(&PendingQuery::new(examined + 1).range(self.start..))?;
        let mut rows = rows.iter();
        let found = (rows.by_ref().take(examined))
            .filter(|row| is_claimable(row, min_idle) || is_gone(group, row.id));
        let ids = found.take(self.count).map(|row| row.id).collect();
        Ok((ids, rows.next().map(|row| row.id)))
    }
}

pub fn preview_sweep(visit: &Visit) -> Answer {
    let (group, min_idle) = (visit.group(Right::Write)?, min_idle(&visit.form)?);
    let mut preview = Preview::of(group.stream())?;
    let (ids, next) = Pass::read(&visit.form)?.find(&group, min_idle)?;
    preview.fields.push(("ids", joined(&ids)));
    preview.fields.extend(next.map(|next| ("next", next.to_string())));
    preview.headline = format!("This pass takes {}.", entries(ids.len() as u64));
    preview.listing(&fates_of(&group, &ids, min_idle)?).render(visit)
}

pub fn sweep(visit: &Visit) -> Answer {
    let write = Write::new(visit, "Sweep")?;
    let (to, pass) = (Handover::read(visit)?, Pass::read(&visit.form)?);
    // A dialog sends the rows that it listed, and the pass takes no other.
    let listed = visit.form.get("ids").map(|_| form::any_ids(&visit.form)).transpose()?;
    let mut next = form::id(&visit.form, "next")?;
    let page = write.on_group(|group, recorder| {
        let ids;
        (ids, next) = match listed {
            Some(listed) => (listed, next),
            None => pass.find(group, to.min_idle)?,
        };
        let fates = to.agreed_fates(visit, group, &ids)?;
        let detail = format!("{}, at most {}, from {}", to.detail(), pass.count, pass.start);
        recorder.record(detail, &ids, || {
            let (mut outcome, has_dropped) =
                to.claim(visit, group, &fates, |claimed| entries(claimed.len() as u64))?;
            if !has_dropped {
                outcome = outcome.note("None dropped: no entry that it met was gone.");
            }
            Ok(outcome.note(&match next {
                Some(next) => format!("More is left. Sweep again to go on from {next}."),
                None => "The pass reached the end of the pending list.".to_owned(),
            }))
        })
    })?;
    // The next pass opens with these settings: a longer interlock must not fall back to the default.
    let page = (page.with("to", &to.consumer))
        .with("interlock", to.min_idle.as_secs_f64().to_string())
        .with("count", pass.count.to_string());
    match next {
        Some(next) => page.with("cursor", next.to_string()).redirect(),
        None => page.without(&["cursor"]).redirect(),
    }
}
