//! Builds one stream on the target, with ordinary stream operations.

use std::collections::BTreeSet;

use thalweg::{Id, Name};

use super::Result;
use super::model::{Key, Outline, Source, Step, Target, UNFINISHED};

/// Owns released entries on a target that has no such thing.
pub const RELEASED_OWNER: &str = "thalweg-released";

/// Gives each released entry an owner. They keep their delivery
/// time of 0, so any claim takes them at once, as before.
pub fn adopt_released(outline: &mut Outline) {
    for group in outline.groups.values_mut() {
        for row in group.pending.values_mut().filter(|it| it.owner.is_none()) {
            row.owner = Some(Name::new(RELEASED_OWNER));
            group.consumers.insert(Name::new(RELEASED_OWNER));
        }
    }
}

/// Builds `draft` as a copy of the stream at `from`, and counts the entries.
pub fn build(
    (source, from): (&mut dyn Source, &Key),
    (target, draft): (&mut dyn Target, &Key),
    outline: &Outline,
    mut progress: impl FnMut(u64),
) -> Result<u64> {
    target.apply(draft, Step::CreateGroup(UNFINISHED.as_bytes()))?;
    build_groups(target, draft, outline)?;
    let mut count = 0;
    source.entries(from, outline.last_id, &mut |id, fields| {
        count += 1;
        progress(count);
        target.apply(draft, Step::Append(id, fields))
    })?;
    // With another count the source has changed, and its counters could be refused.
    if count == outline.length {
        target.apply(draft, Step::SetCounters(outline))?;
        // After the counters, since a group cannot have read more than was added.
        for (name, group) in &outline.groups {
            target.apply(draft, Step::SetCursor(name, group))?;
        }
    }
    Ok(count)
}

/// Only a live entry can be made pending, and some pending entries are gone. So
/// all are made pending as placeholders, which are trimmed before the real entries
/// come. Deleting placeholders afterwards would raise the highest deleted ID.
fn build_groups(target: &mut dyn Target, draft: &Key, outline: &Outline) -> Result<()> {
    let groups = outline.groups.values();
    let ids: BTreeSet<Id> = groups.flat_map(|it| it.pending.keys().copied()).collect();
    for id in &ids {
        target.apply(draft, Step::AppendPlaceholder(*id))?;
    }
    for (name, group) in &outline.groups {
        target.apply(draft, Step::CreateGroup(name))?;
        for consumer in &group.consumers {
            target.apply(draft, Step::CreateConsumer(name, consumer))?;
        }
        for (id, row) in &group.pending {
            target.apply(draft, Step::Pend(name, *id, row))?;
        }
    }
    if !ids.is_empty() {
        target.apply(draft, Step::Rewind)?;
    }
    Ok(())
}
