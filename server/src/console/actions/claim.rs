//! Giving pending entries to a consumer: those that were ticked, or those that one pass finds.

use std::time::Duration;

use thalweg::{AutoClaimOptions, ClaimOptions, Claimed, Id};

use super::form::{self, MAX_IDS};
use super::outcomes::{DEAD_LETTERED, SETTLED, share, split_pending};
use super::write::Write;
use crate::console::audit::Outcome;
use crate::console::format::{entries, span, typed_span};
use crate::console::problem::{Answer, Problem};
use crate::console::text::{label, typed_name};
use crate::console::viewer::Right;
use crate::console::visit::Visit;

const MAX_CONSUMER_BYTES: usize = 1024;

/// The new owner, and the interlock that protects entries which someone is still working on.
struct Handover {
    consumer: Vec<u8>,
    min_idle: Duration,
}

impl Handover {
    fn read(visit: &Visit) -> Result<Self, Problem> {
        // A claim hands the entries' contents to a consumer of the viewer's choosing.
        visit.stream(Right::Read)?;
        let consumer = typed_name(visit.form.get("consumer").unwrap_or_default().trim_ascii());
        if consumer.is_empty() || consumer.len() > MAX_CONSUMER_BYTES {
            return Err(Problem::invalid("Name the consumer, in at most 1,024 bytes."));
        }
        let min_idle = typed_span(&visit.form.text("min-idle").unwrap_or_default())?;
        if min_idle.as_millis() == 0 && visit.form.get("confirm-zero") != Some(b"yes") {
            return Err(Problem::invalid(
                "A minimum idle time of zero takes entries from consumers that are working on \
                 them. Confirm that you mean it.",
            ));
        }
        Ok(Self { consumer, min_idle })
    }

    fn detail(&self) -> String {
        format!("to “{}”, minimum idle {}", label(&self.consumer), span(self.min_idle))
    }

    fn outcome(&self, count: String, claimed: &Claimed) -> Outcome {
        Outcome::new(format!("Claimed {count} for “{}”.", label(&self.consumer)), &claimed.ids)
            .apart(&claimed.dead_lettered, DEAD_LETTERED)
            .apart(
                &claimed.held,
                "Left pending, out of deliveries but refused by the dead-letter stream",
            )
            .apart(&claimed.dropped, "Dropped from the pending list, gone from the stream")
    }
}

pub fn claim(visit: &Visit) -> Answer {
    let write = Write::new(visit, "Claim")?;
    let (to, ids) = (Handover::read(visit)?, form::ids(&visit.form)?);
    let write = write.describe(to.detail(), &ids);
    let page = write.on_group(|group| {
        let (mut busy, settled) = split_pending(group, &ids)?;
        let options = ClaimOptions::new(to.min_idle);
        let claimed = group.consumer(&to.consumer).claim(ids.iter().copied(), &options)?;
        let met = [&claimed.ids, &claimed.dead_lettered, &claimed.held, &claimed.dropped];
        busy.retain(|id| !met.iter().any(|ids| ids.contains(id)));
        let count = share(&claimed.ids, &ids);
        let interlock = format!("Left alone, idle for less than {}", span(to.min_idle));
        Ok(to.outcome(count, &claimed).apart(&busy, &interlock).apart(&settled, SETTLED))
    })?;
    page.redirect()
}

pub fn sweep(visit: &Visit) -> Answer {
    let write = Write::new(visit, "Sweep")?;
    let to = Handover::read(visit)?;
    let count = visit.form.text("count").and_then(|count| count.parse().ok());
    let count = (count.filter(|count| (1..=MAX_IDS).contains(count)))
        .ok_or_else(|| Problem::invalid("A sweep claims from 1 to 1,000 entries."))?;
    let start = visit.form.text("cursor").map_or(Ok(Id::MIN), |cursor| cursor.parse());
    let start = start.map_err(|_| Problem::invalid("The sweep's cursor is not an ID."))?;

    let mut next = None;
    let write = write.describe(format!("{}, at most {count}, from {start}", to.detail()), &[]);
    let page = write.on_group(|group| {
        let options = AutoClaimOptions::new(to.min_idle).start(start).count(count);
        let pass = group.consumer(&to.consumer).auto_claim(&options)?;
        next = pass.next;
        let mut outcome = to.outcome(entries(pass.claimed.ids.len() as u64), &pass.claimed);
        if pass.claimed.dropped.is_empty() {
            outcome = outcome.note("None dropped: no entry that it met was gone.");
        }
        Ok(outcome.note(&match next {
            Some(next) => format!("More is left. Sweep again to go on from {next}."),
            None => "The pass reached the end of the pending list.".to_owned(),
        }))
    })?;
    match next {
        Some(next) => page.with("cursor", next.to_string()).with("to", &to.consumer).redirect(),
        None => page.without(&["cursor", "to"]).redirect(),
    }
}
