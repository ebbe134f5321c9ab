//! Builds one stream on the target, with ordinary stream operations.

use std::collections::BTreeSet;

use thalweg::{Id, Name};

use super::Result;
use super::model::{Key, Source, Step, StreamMetadata, Target, UNFINISHED};

/// The consumer that owns released entries on a target where every pending entry needs an owner.
pub const RELEASED_OWNER: &str = "thalweg-released";

/// Gives each released entry an owner. They keep their delivery
/// time of 0, so any claim takes them at once, as before.
pub fn adopt_released(metadata: &mut StreamMetadata) {
    for group in metadata.groups.values_mut() {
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
    metadata: &StreamMetadata,
    mut progress: impl FnMut(u64),
) -> Result<u64> {
    target.apply(draft, Step::CreateGroup(UNFINISHED.as_bytes()))?;
    build_groups(target, draft, metadata)?;
    let mut count = 0;
    source.entries(from, metadata.last_id, &mut |id, fields| {
        count += 1;
        progress(count);
        target.apply(draft, Step::Append(id, fields))
    })?;
    // A different count means that the source changed during the copy. The target could then refuse
    // the counters, so they are not set.
    if count == metadata.length {
        target.apply(draft, Step::SetCounters(metadata))?;
        // Cursors are set after the counters, since a group cannot have read more than was added.
        for (name, group) in &metadata.groups {
            target.apply(draft, Step::SetCursor(name, group))?;
        }
    }
    Ok(count)
}

/// Only a live entry can be made pending, but some pending entries have been deleted from the
/// source. So a placeholder is appended and made pending for each, and all placeholders are trimmed
/// before the real entries are copied. Deleting placeholders afterwards would raise the highest
/// deleted ID.
fn build_groups(target: &mut dyn Target, draft: &Key, metadata: &StreamMetadata) -> Result<()> {
    let groups = metadata.groups.values();
    let ids: BTreeSet<Id> = groups.flat_map(|it| it.pending.keys().copied()).collect();
    for id in &ids {
        target.apply(draft, Step::AppendPlaceholder(*id))?;
    }
    for (name, group) in &metadata.groups {
        target.apply(draft, Step::CreateGroup(name))?;
        for consumer in &group.consumers {
            target.apply(draft, Step::CreateConsumer(name, consumer))?;
        }
        for (id, row) in &group.pending {
            target.apply(draft, Step::MakePending(name, *id, row))?;
        }
    }
    if !ids.is_empty() {
        target.apply(draft, Step::Rewind)?;
    }
    Ok(())
}
