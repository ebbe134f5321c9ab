//! Editing a group's own policy.

use std::time::Duration;

use thalweg::{Group, GroupLimits, GroupPolicy, Id, Limit, PendingQuery};

use super::changes::Changes;
use super::impact::Impact;
use super::preview::Preview;
use super::write::Write;
use crate::console::audit::Outcome;
use crate::console::format::{entries, number};
use crate::console::problem::{Answer, Problem};
use crate::console::rows::{MAX_DESCRIBED, MAX_EXAMINED, ROWS_PER_FETCH, redelivers};
use crate::console::settings::{self, Edit};
use crate::console::text::label;
use crate::console::viewer::Right;
use crate::console::visit::Visit;

/// What new limits mean for the entries that are pending now. A limit that stays counts nothing.
#[derive(Default)]
struct Tally {
    examined: u64,
    is_partial: bool,
    /// Out of deliveries.
    spent: u64,
    /// Owned for longer than the time to acknowledge.
    overdue: u64,
    /// Without an owner, and not yet offered to ordinary reads.
    returning: u64,
}

impl Tally {
    fn of(group: &Group, before: &GroupLimits, after: &GroupLimits) -> thalweg::Result<Self> {
        let most = new_value(&before.max_deliveries, &after.max_deliveries);
        let wait = new_value(&before.ack_wait, &after.ack_wait);
        let starts_redelivery = redelivers(after) && !redelivers(before);
        let (mut tally, mut next) = (Self::default(), Id::MIN);
        for _ in 0..MAX_EXAMINED / ROWS_PER_FETCH {
            let rows = group.pending(&PendingQuery::new(ROWS_PER_FETCH + 1).range(next..))?;
            for row in rows.iter().take(ROWS_PER_FETCH) {
                let is_owned = row.consumer.is_some();
                tally.examined += 1;
                tally.spent += u64::from(most.is_some_and(|most| row.deliveries >= most));
                tally.overdue += u64::from(is_owned && wait.is_some_and(|wait| row.idle >= wait));
                tally.returning += u64::from(!is_owned && starts_redelivery);
            }
            match rows.get(ROWS_PER_FETCH) {
                Some(row) => next = row.id,
                None => return Ok(tally),
            }
        }
        Ok(Self { is_partial: true, ..tally })
    }

    fn impacts(&self) -> [Impact; 2] {
        [
            Impact { field: "spent", what: "entries out of deliveries", count: Some(self.spent) },
            Impact { field: "overdue", what: "entries out of time", count: Some(self.overdue) },
        ]
    }

    fn effects(&self) -> Vec<String> {
        let counts = [
            (self.overdue, "Out of time, and taken from their consumers at once"),
            (self.spent, "Out of deliveries, and dead letters unless they are acknowledged first"),
            (self.returning, "Returned to the group earlier, and now given to ordinary reads"),
        ];
        let counts = counts.into_iter().filter(|(count, _)| *count > 0);
        let lines = counts.map(|(count, fate)| format!("{fate}: {}.", entries(count)));
        let caveat = format!("Only the oldest {} pending were examined.", number(self.examined));
        lines.chain(self.is_partial.then_some(caveat)).collect()
    }
}

/// A limit's value after an edit, if it is on and the edit changes it.
fn new_value<T: Copy + Default + PartialEq>(
    before: &Option<Limit<T>>,
    after: &Option<Limit<T>>,
) -> Option<T> {
    let value = |limit: &Option<Limit<T>>| limit.as_ref().map(|it| it.value).unwrap_or_default();
    Some(value(after)).filter(|new| *new != T::default() && *new != value(before))
}

struct Plan {
    policy: GroupPolicy,
    before: GroupLimits,
    after: GroupLimits,
    changes: Changes,
    tally: Tally,
}

impl Plan {
    /// It needs the rights that XPOLICY does: to read the stream, whose entries dead letters copy,
    /// and to write to a target that it names.
    fn of(visit: &Visit, group: &Group) -> Result<Self, Problem> {
        let before = group.limits()?;
        let current = settings::of_group(&before);
        let policy = Edit { form: &visit.form, current: &current }.group_policy()?;
        if policy != GroupPolicy::new() {
            visit.viewer.require(Right::Read, group.stream().key())?;
        }
        let after = group.limits_if(&policy)?;
        if let Some(Limit { value: target, pattern: None, .. }) = &after.dead_letter
            && (&before.dead_letter, &before.max_deliveries)
                != (&after.dead_letter, &after.max_deliveries)
        {
            visit.viewer.require(Right::Write, target)?;
        }
        Ok(Self {
            changes: Changes::between(&current, &settings::of_group(&after)),
            tally: Tally::of(group, &before, &after)?,
            policy,
            before,
            after,
        })
    }

    /// What the limits do to the group as a whole.
    fn warnings(&self, visit: &Visit, group: &Group) -> Result<Vec<String>, Problem> {
        let (before, after, mut warnings) = (&self.before, &self.after, Vec::new());
        if new_value(&before.max_pending, &after.max_pending)
            .is_some_and(|it| self.tally.examined >= it)
        {
            warnings.push(
                "The group has that many pending, so it gets nothing new for now.".to_owned(),
            );
        }
        if let Some(limit) = new_value(&before.consumer_idle, &after.consumer_idle) {
            warnings.extend(idle_consumers(group, limit)?);
        }
        if let Some(Limit { value: target, .. }) = &after.dead_letter
            && let Some(kind) = visit.value_at(target)?
        {
            warnings.push(format!(
                "“{}” holds a {}, so it takes no letters.",
                label(target),
                kind.name
            ));
        }
        Ok(warnings)
    }
}

fn idle_consumers(group: &Group, limit: Duration) -> thalweg::Result<Option<String>> {
    if !group.info().is_ok_and(|info| info.consumers <= MAX_DESCRIBED) {
        return Ok(Some(
            "The consumers that have been idle that long were not counted.".to_owned(),
        ));
    }
    let count = group.consumers()?.iter().filter(|it| it.idle >= limit).count() as u64;
    let text = "Consumers idle that long, which are removed unless they are blocked in a read";
    Ok((count > 0).then(|| format!("{text}: {}.", number(count))))
}

pub fn preview(visit: &Visit) -> Answer {
    let group = visit.group(Right::Write)?;
    let mut preview = Preview::of(group.stream())?;
    let plan = Plan::of(visit, &group)?;
    preview.warnings = plan.tally.effects();
    preview.headline = match preview.warnings.is_empty() {
        true => "No entry that is pending now is affected at once.",
        false => "This affects entries that are pending now.",
    }
    .to_owned();
    preview.warnings.extend(plan.warnings(visit, &group)?);
    plan.changes.show(&mut preview, &plan.tally.impacts());
    preview.render(visit)
}

pub fn set(visit: &Visit) -> Answer {
    let write = Write::new(visit, "Edit policy")?;
    let page = write.on_group(|group, recorder| {
        let plan = Plan::of(visit, group)?;
        plan.changes.check(&visit.form, &plan.tally.impacts())?;
        recorder.record(plan.changes.detail(), &[], || {
            group.replace_policy(&plan.policy)?;
            let outcome = Outcome::new("Changed the group’s policy.".to_owned(), &[]);
            Ok(plan.tally.effects().iter().fold(outcome, |outcome, line| outcome.note(line)))
        })
    })?;
    page.redirect()
}
