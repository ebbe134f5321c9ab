//! Says how two keys differ.

use thalweg::rdb::GroupState;

use super::digest::EXPIRY_TOLERANCE_MS;
use super::model::{Content, Held, Outline};

/// The first part in which they differ. Of a stream's entries it sees only the first and the last.
pub fn difference(one: &Held, other: &Held) -> Option<String> {
    let [one_time, other_time] = [one, other].map(|it| it.expires_at.unwrap_or(0));
    let expire_together = one_time.abs_diff(other_time) <= EXPIRY_TOLERANCE_MS;
    content_difference(one, other).or((!expire_together).then(|| "expiry".into()))
}

/// Like [`difference`], but for the expiry.
pub fn content_difference(one: &Held, other: &Held) -> Option<String> {
    match (&one.content, &other.content) {
        (Content::Stream(one), Content::Stream(other)) => stream_difference(one, other),
        (Content::Value { digest: one, .. }, Content::Value { digest: other, .. })
            if one == other =>
        {
            None
        }
        _ if one.key_type() == other.key_type() => Some("contents".into()),
        _ => Some("type".into()),
    }
}

fn stream_difference(one: &Outline, other: &Outline) -> Option<String> {
    let names = |outline: &Outline| Vec::from_iter(outline.groups.iter().map(|it| it.name.clone()));
    let (counters, others) = (one.counters, other.counters);
    let stream_part = first_unequal([
        ("length", one.length == other.length),
        ("last ID", counters.last_id == others.last_id),
        ("highest deleted ID", counters.max_deleted == others.max_deleted),
        ("entries added", counters.entries_added == others.entries_added),
        ("entries", (one.first, one.last) == (other.first, other.last)),
        ("idempotency window", one.window.zip(other.window).is_none_or(|it| it.0 == it.1)),
        ("groups", names(one) == names(other)),
    ]);
    stream_part.map(String::from).or_else(|| {
        one.groups.iter().zip(&other.groups).find_map(|(one, other)| {
            group_difference(one, other).map(|part| format!("{part} of group {:?}", one.name))
        })
    })
}

fn group_difference(one: &GroupState, other: &GroupState) -> Option<&'static str> {
    let [ones, others] = [one, other].map(|group| group.consumers.iter().map(|it| &it.name));
    first_unequal([
        ("cursor", one.cursor == other.cursor),
        ("entries read", one.entries_read == other.entries_read),
        ("consumers", ones.eq(others)),
        ("pending entries", one.pending == other.pending),
    ])
}

fn first_unequal<const N: usize>(parts: [(&'static str, bool); N]) -> Option<&'static str> {
    let mut parts = parts.into_iter();
    parts.find_map(|(part, is_equal)| (!is_equal).then_some(part))
}
