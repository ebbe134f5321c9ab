//! Keeps what an earlier run copied and the source no longer has, since that may be the only copy:
//! people move keys in batches, and trim or delete on the source what they have moved.

use super::Result;
use super::model::{Found, Held, draft_of};
use super::plan::{Facts, Plan};
use super::sides::{Side, Span};
use super::status::Status;

const REPLACED: &str = "the source has replaced it since it was copied; --delete replaces the copy";
const SHORTENED: &str =
    "the copy has entries that the source has since trimmed or deleted; --delete removes them";

/// Calls off the plans that would discard such a key or such entries, unless that is allowed.
pub fn spare(source: &mut dyn Side, all: &[Facts], plans: &mut [Plan]) -> Result<()> {
    let conflict = |reason: &str| Plan::Leave(Status::Conflict(reason.into()));
    let (mut continued, mut spans) = (Vec::new(), Vec::new());
    for (index, facts) in all.iter().enumerate().filter(|(_, facts)| !facts.may_discard) {
        let plan = &mut plans[index];
        let Some(original) = &facts.original else {
            if matches!(facts.copy, Found::Held(_) | Found::Foreign { .. }) {
                *plan = Plan::Leave(Status::Kept);
            } else if earlier_copy(facts).is_some() {
                *plan = conflict(&format!(
                    "the source no longer has it, and an interrupted run left its copy as {:?}; \
                     rename that, or remove it with --delete",
                    draft_of(&facts.key)
                ));
            }
            continue;
        };
        let Some(copy) = earlier_copy(facts) else { continue };
        let is_continued = match plan {
            Plan::Leave(_) => continue,
            Plan::ContinueCopy => true,
            Plan::ContinueDraft => facts.copy.held().is_none(),
            Plan::Create | Plan::Remove => false,
        };
        match (copy.stream(), original.stream()) {
            (Some(copy), _) if copy.length == 0 => {}
            (Some(copy), Some(original)) if is_continued => {
                if original.first.map(|it| it.id) != copy.first.map(|it| it.id) {
                    *plan = conflict(SHORTENED);
                } else {
                    continued.push((index, copy.length, original.length));
                    spans.push(Span::beyond(&facts.key, Some(copy), original));
                }
            }
            (None, _) if copy.key_type() == original.key_type() => {}
            _ => *plan = conflict(REPLACED),
        }
    }

    // The counters do not tell whether it was an old entry or a new one that has been deleted, and
    // Redis 6.2 has none. So the new ones are counted.
    let mut added = vec![0; spans.len()];
    source.entries(&spans, &mut |at, page| {
        added[at] += page.len() as u64;
        Ok(())
    })?;
    for ((index, before, now), added) in continued.into_iter().zip(added) {
        if before + added > now {
            plans[index] = conflict(SHORTENED);
        }
    }
    Ok(())
}

/// The copy that an earlier run finished, even if a later one was interrupted while updating it.
fn earlier_copy(facts: &Facts) -> Option<&Held> {
    let was_finished = facts.note.is_some_and(|it| it.stamp.digest != 0);
    facts.copy.held().or(facts.own_draft().filter(|_| was_finished))
}
