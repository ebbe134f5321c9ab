//! What the outcomes of several actions share.

use thalweg::Id;

use crate::console::audit::{Link, Outcome};
use crate::console::format::{entries, number};
use crate::console::rows::DeadLetterPolicy;
use crate::console::text::label;
use crate::console::visit::Visit;

pub(super) const SETTLED: &str = "No longer pending";

/// Such as `2 of 5 entries`.
pub(super) fn share(done: &[Id], named: &[Id]) -> String {
    format!("{} of {}", number(done.len() as u64), entries(named.len() as u64))
}

/// Adds the line about the entries that became dead letters, with a link to where they went.
pub(super) fn with_dead_letters(
    outcome: Outcome,
    ids: &[Id],
    visit: &Visit,
    policy: Option<DeadLetterPolicy>,
) -> Outcome {
    let link = policy.map(|DeadLetterPolicy { target, .. }| Link {
        text: label(&target),
        href: visit.link("/stream").with("stream", &target).to_string(),
    });
    outcome.apart_with_link(ids, "Moved to the dead-letter stream", link)
}
