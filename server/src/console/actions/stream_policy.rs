//! Editing a stream's own policy.

use thalweg::collections::RetentionForecast;
use thalweg::{References, Stream, StreamLimits, StreamPolicy};

use super::agreed::changed;
use super::changes::Changes;
use super::impact::{Impact, unless_damaged};
use super::preview::Preview;
use super::write::Write;
use crate::console::audit::Outcome;
use crate::console::format::{entries, number};
use crate::console::problem::{Answer, Problem};
use crate::console::settings::{self, Edit};
use crate::console::viewer::Right;
use crate::console::visit::Visit;

struct Plan {
    policy: StreamPolicy,
    limits: StreamLimits,
    changes: Changes,
    /// `None` if damage keeps it from being made.
    forecast: Option<RetentionForecast>,
}

impl Plan {
    fn of(visit: &Visit, stream: &Stream) -> Result<Self, Problem> {
        let plan = Self::without_forecast(visit, stream)?;
        Ok(Self { forecast: unless_damaged(stream.forecast_retention(&plan.policy))?, ..plan })
    }

    fn without_forecast(visit: &Visit, stream: &Stream) -> Result<Self, Problem> {
        let current = settings::of_stream(&stream.limits_without_groups()?);
        let policy = Edit { form: &visit.form, current: &current }.stream_policy()?;
        let limits = stream.limits_if(&policy)?;
        Ok(Self {
            changes: Changes::between(&current, &settings::of_stream(&limits)),
            forecast: None,
            policy,
            limits,
        })
    }

    fn impacts(&self) -> [Impact; 2] {
        let (removed, needed) = self.forecast.map(|it| (it.removed, it.needed)).unzip();
        [
            Impact { field: "removed", what: "entries to remove", count: removed },
            Impact { field: "needed", what: "entries to remove that a group needs", count: needed },
        ]
    }

    fn effect(&self) -> String {
        match self.forecast {
            None => "Retention will remove an unknown number of entries.".to_owned(),
            Some(RetentionForecast { removed: 0, .. }) => {
                "Retention removes nothing now.".to_owned()
            }
            Some(RetentionForecast { removed, left, .. }) => {
                format!(
                    "Retention will remove {} now, and leave {}.",
                    entries(removed),
                    number(left)
                )
            }
        }
    }

    /// Whether retention is on, so that entries will go, now or later.
    fn removes_entries(&self) -> bool {
        let StreamLimits { max_age, max_len, max_bytes, .. } = &self.limits;
        max_age.as_ref().is_some_and(|it| !it.value.is_zero())
            || [max_len, max_bytes].into_iter().flatten().any(|it| it.value > 0)
    }
}

pub fn preview(visit: &Visit) -> Answer {
    let stream = visit.existing_stream(Right::Write)?;
    let mut preview = Preview::of(&stream)?;
    let plan = Plan::of(visit, &stream)?;
    preview.headline = plan.effect();
    if let Some(forecast) = plan.forecast {
        let spares =
            plan.limits.references.as_ref().is_some_and(|it| it.value == References::Acked);
        if forecast.needed > 0 {
            preview.warn_of_needed(forecast.needed);
        } else if spares && plan.removes_entries() {
            preview.notes.push("It spares the entries that a group still needs.".to_owned());
        }
        if forecast.removed > 0 && forecast.left == 0 {
            preview.warnings.push("This empties the stream.".to_owned());
        }
        if forecast.is_at_quota {
            let warning = "The stream is at this quota, and refuses appends until it shrinks.";
            preview.warnings.push(warning.to_owned());
        }
    }
    if plan.limits.max_bytes.as_ref().is_some_and(|it| it.value > 0) {
        let note =
            "The newest entries count towards the size only once a checkpoint has stored them.";
        preview.notes.push(note.to_owned());
    }
    plan.changes.show(&mut preview, &plan.impacts());
    preview.render(visit)
}

pub fn set(visit: &Visit) -> Answer {
    let write = Write::new(visit, "Edit policy")?.destructive();
    // The forecast may walk every pending row, and in the transaction every client would wait for
    // that. Nothing is lost by making it first, since retention itself runs only after the commit.
    let counted = Plan::of(visit, &visit.existing_stream(Right::Write)?)?;
    let page = write.on_stream(|stream, recorder| {
        let plan = Plan { forecast: counted.forecast, ..Plan::without_forecast(visit, stream)? };
        if plan.limits != counted.limits {
            return Err(changed("the stream’s limits have changed"));
        }
        plan.changes.check(&visit.form, &plan.impacts())?;
        recorder.record(plan.changes.detail(), &[], || {
            stream.replace_policy(&plan.policy)?;
            Ok(Outcome::new("Changed the stream’s policy.".to_owned(), &[]).note(&plan.effect()))
        })
    })?;
    page.redirect()
}
