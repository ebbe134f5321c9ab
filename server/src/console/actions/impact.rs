//! Counts of the entries that a write affects without naming them, and the check that they hold.
//!
//! On a busy stream such a count never stands still, so a write may exceed its preview by a little.

use thalweg::Error;

use super::agreed::changed;
use super::form;
use super::preview::Preview;
use crate::console::address::Parameters;
use crate::console::format::number;
use crate::console::problem::Problem;

/// A count may grow by one part in this many.
const SLACK: u64 = 10;

pub(super) struct Impact {
    /// The hidden field that carries the count.
    pub field: &'static str,
    /// Such as `entries to skip`.
    pub what: &'static str,
    /// `None` if damage keeps it from being known.
    pub count: Option<u64>,
}

/// Damage must not stop the write that gets a group past it, or the retention that removes it.
pub(super) fn unless_damaged<T>(result: thalweg::Result<T>) -> thalweg::Result<Option<T>> {
    match result {
        Err(Error::Damaged(_)) => Ok(None),
        result => result.map(Some),
    }
}

/// Holds the preview's write to these counts.
pub(super) fn promise(preview: &mut Preview, impacts: &[Impact]) {
    for Impact { field, what, count } in impacts {
        match count {
            Some(count) => preview.fields.push((field, count.to_string())),
            None => preview.warnings.push(format!("Damage keeps the {what} from being counted.")),
        }
    }
    preview.may_grow = !impacts.is_empty();
}

/// Refuses a write that would affect materially more than its form's preview said.
pub(super) fn check(form: &Parameters, impacts: &[Impact]) -> Result<(), Problem> {
    for Impact { field, what, count } in impacts {
        let Some(shown) = form::count(form, field)? else {
            continue;
        };
        match count {
            None => return Err(changed(&format!("the {what} can no longer be counted"))),
            Some(now)
                if now.saturating_sub(shown) > shown / SLACK && !form.is_ticked("allow-more") =>
            {
                let (now, shown) = (number(*now), number(shown));
                return Err(changed(&format!("the {what} have gone from {shown} to {now}")));
            }
            Some(_) => {}
        }
    }
    Ok(())
}
