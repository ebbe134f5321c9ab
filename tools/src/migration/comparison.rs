//! Says how two streams differ.

use std::hash::{DefaultHasher, Hash, Hasher};

use thalweg::Id;

use super::Result;
use super::model::{Group, Key, Source, StreamMetadata};

/// Redis 6.2 tells only the time that a key has left, so two readings can differ.
const EXPIRY_TOLERANCE_MS: u64 = 1000;

/// The first part in which two streams' metadata differ.
pub fn difference(one: &StreamMetadata, other: &StreamMetadata) -> Option<String> {
    let expire_together = match (one.expires_at, other.expires_at) {
        (Some(one), Some(other)) => one.abs_diff(other) <= EXPIRY_TOLERANCE_MS,
        (one, other) => one == other,
    };
    let stream_part = first_unequal([
        ("length", one.length == other.length),
        ("last ID", one.last_id == other.last_id),
        ("highest deleted ID", one.max_deleted == other.max_deleted),
        ("entries added", one.entries_added == other.entries_added),
        ("expiry", expire_together),
        ("groups", one.groups.keys().eq(other.groups.keys())),
    ]);
    stream_part.map(String::from).or_else(|| {
        let mut pairs = one.groups.iter().zip(other.groups.values());
        pairs.find_map(|((name, one), other)| {
            group_difference(one, other).map(|part| format!("{part} of group {name:?}"))
        })
    })
}

fn group_difference(one: &Group, other: &Group) -> Option<&'static str> {
    first_unequal([
        ("cursor", one.cursor == other.cursor),
        ("entries read", one.entries_read == other.entries_read),
        ("consumers", one.consumers == other.consumers),
        ("pending entries", one.pending == other.pending),
    ])
}

fn first_unequal<const N: usize>(parts: [(&'static str, bool); N]) -> Option<&'static str> {
    let mut parts = parts.into_iter();
    parts.find_map(|(part, is_equal)| (!is_equal).then_some(part))
}

/// A hash of every ID, field and value, in order.
pub fn digest(
    side: &mut dyn Source,
    key: &Key,
    last: Id,
    mut progress: impl FnMut(u64),
) -> Result<u64> {
    let (mut hasher, mut count) = (DefaultHasher::new(), 0);
    side.entries(key, last, &mut |id, fields| {
        (id, fields).hash(&mut hasher);
        count += 1;
        progress(count);
        Ok(())
    })?;
    Ok(hasher.finish())
}
