//! What a write would act on, as its dialog shows it, and the check that it destroys no more.
//!
//! A preview puts what it named into hidden fields of the dialog's form. The write is held to
//! those, however long the dialog stays open and whatever happens to the stream meanwhile.

use axum::http::StatusCode;
use minijinja::{Value, context};
use serde::Serialize;
use thalweg::{Group, Id, PendingEntry};

use crate::console::address::Parameters;
use crate::console::format::{entries, number};
use crate::console::problem::{Answer, Problem};
use crate::console::rows::{self, DeadLetterPolicy, ShownRow};
use crate::console::visit::Visit;

#[derive(Default, Serialize)]
pub(super) struct Preview {
    pub headline: String,
    pub notes: Vec<String>,
    pub warnings: Vec<String>,
    pub rows: Vec<Value>,
    /// The hidden fields, by name.
    pub fields: Vec<(&'static str, String)>,
    pub toll: Option<Toll>,
}

impl Preview {
    /// Lists `ids` as they are now. `fate` says what the write would do with a pending one.
    pub fn of_rows(
        group: &Group,
        ids: &[Id],
        fate: impl Fn(&PendingEntry, &ShownRow) -> &'static str,
    ) -> thalweg::Result<Self> {
        let policy = DeadLetterPolicy::of(group)?;
        let describe = |id: &Id| {
            let pending = rows::find(group, *id)?.map(|row| {
                let shown = ShownRow::new(group, &row, policy.as_ref());
                context! { fate => fate(&row, &shown), row => shown }
            });
            Ok(context! { id => id.to_string(), pending })
        };
        let rows = ids.iter().map(describe).collect::<thalweg::Result<_>>()?;
        Ok(Self { rows, ..Self::default() })
    }

    pub fn render(self, visit: &Visit) -> Answer {
        visit.templates.render("preview", Value::from_serialize(self))
    }
}

/// What a delete would take from its stream.
#[derive(Clone, Copy, Serialize)]
pub(super) struct Toll {
    pub deleted: u64,
    /// Named, but kept because a group still needs them.
    pub spared: u64,
    /// All that stay in the stream, the spared ones included.
    pub left: u64,
}

impl Toll {
    pub fn headline(self) -> String {
        format!("{} will be deleted, and {} will stay.", entries(self.deleted), number(self.left))
    }

    /// Refuses a delete that goes beyond what its form agreed to. A form with no count comes from a
    /// script, which needs no confirmation to empty the stream if it `names_all` that goes.
    pub fn check(self, form: &Parameters, names_all: bool) -> Result<(), Problem> {
        let counted = form.text("counted").map(|text| text.parse::<u64>()).transpose();
        let counted = counted.map_err(|_| Problem::invalid("The form's count is not a number."))?;
        if let Some(counted) = counted
            && self.deleted > counted
            && !form.is_ticked("allow-more")
        {
            let (now, counted) = (entries(self.deleted), number(counted));
            return Err(Problem::new(
                StatusCode::CONFLICT,
                format!(
                    "Nothing was deleted: {now} would go now, where you were shown {counted}. \
                     Check the new count."
                ),
            ));
        }
        let is_confirmed = form.is_ticked("confirm-empty") || (counted.is_none() && names_all);
        if self.deleted > 0 && self.left == 0 && !is_confirmed {
            return Err(Problem::invalid(
                "Nothing was deleted: this would empty the stream. Confirm that you mean it.",
            ));
        }
        Ok(())
    }
}
