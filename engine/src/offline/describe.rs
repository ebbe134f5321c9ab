//! Describes a record as text for people to read.

use crate::format::{Effect, KeyRemoval, Location, Notice, PendingRemoval};
use crate::types::{Id, Name, References};

/// Names are cut to this many bytes.
const SHOWN_BYTES: usize = 200;

/// The record's kind and what it says, with names quoted.
pub(super) fn describe(effect: &Effect) -> String {
    let name = |bytes: &[u8]| match bytes.split_at_checked(SHOWN_BYTES) {
        Some((start, [_, ..])) => format!("{:?}...", Name::new(start)),
        _ => format!("{:?}", Name::new(bytes)),
    };
    let group = effect.group().map(name).unwrap_or_default();
    match *effect {
        Effect::CreateStream { database, key, .. } => {
            format!("CreateStream {} in database {database}", name(key))
        }
        Effect::Value { database, key, .. } => {
            format!("Change the value {} in database {database}", name(key))
        }
        Effect::Rename { database, key, .. } => {
            format!("Rename to {} in database {database}", name(key))
        }
        Effect::Append { ordinal, fields, .. } => {
            let (count, bytes) = (fields.count, fields.bytes());
            format!("Append at ordinal {ordinal}: {count} fields, {bytes} bytes")
        }
        Effect::SetCounters { counters: it, .. } => format!(
            "SetCounters: ordinals {}..{}, last ID {}, {} added",
            it.head, it.end, it.last_id, it.entries_added
        ),
        Effect::Place { span, location, .. } => {
            let place = match location {
                Location::Segment { len, sealed: true } => {
                    format!("a sealed segment of {len} bytes")
                }
                Location::Segment { len, .. } => format!("an open segment of {len} bytes"),
                Location::Tail { file, offset, len, .. } => {
                    format!("tail file {file}, {len} bytes at offset {offset}")
                }
            };
            format!("Place ordinals {:?} in {place}", span.ordinals())
        }
        Effect::PutIdempotencyKey { producer, key, .. } => {
            format!("PutIdempotencyKey {} from {}", name(key), name(producer))
        }
        Effect::PutGroup { cursor, .. } => format!("PutGroup {group}: cursor {cursor}"),
        Effect::RemoveGroup { .. } => format!("RemoveGroup {group}"),
        Effect::PutConsumer { consumer, .. } => {
            format!("PutConsumer {} in {group}", name(consumer))
        }
        Effect::RemoveConsumer { consumer, .. } => {
            format!("RemoveConsumer {} from {group}", name(consumer))
        }
        Effect::PutPending { owner, deliveries, ref ids, .. } => {
            let owner = owner.map_or("no one".into(), name);
            format!("PutPending {} in {group} for {owner}: delivery {deliveries}", ids.len())
        }
        Effect::RemovePending { ref ids, cause, .. } => {
            let cause = match cause {
                PendingRemoval::Unknown => String::new(),
                PendingRemoval::Acked => ": acknowledged".into(),
                PendingRemoval::Dropped => ": their entries are gone".into(),
                PendingRemoval::DeadLettered { target } => format!(": moved to {}", name(target)),
            };
            format!("RemovePending {} in {group}{cause}", ids.len())
        }
        Effect::RemoveKey { cause: KeyRemoval::Deleted, .. } => "RemoveKey".into(),
        Effect::RemoveKey { cause: KeyRemoval::Expired, .. } => "RemoveKey: expired".into(),
        Effect::RemoveKey { cause: KeyRemoval::Replaced, .. } => "RemoveKey: replaced".into(),
        Effect::Notice { ref notice, .. } => match *notice {
            Notice::Duplicate { id } => format!("Notice: a repeat of {id}"),
            Notice::Trimmed { removed } => format!("Notice: {removed} trimmed"),
            Notice::Deleted { ref ids } => format!("Notice: {} deleted", ids.len()),
            Notice::CopyBegun => "Notice: a copy of a stream begins".into(),
            Notice::Copied => "Notice: the copy is complete".into(),
            Notice::LastIdSet => "Notice: the last ID was set".into(),
            Notice::IdempotencyRecorded { id } => format!("Notice: a key was recorded for {id}"),
            Notice::CursorSet { group } => format!("Notice: the cursor of {} was set", name(group)),
            Notice::Delivered { group, consumer, ref ids } => {
                format!("Notice: {} delivered to {} in {}", ids.len(), name(consumer), name(group))
            }
            Notice::Claimed { group, consumer, ref ids } => {
                format!("Notice: {} claimed by {} in {}", ids.len(), name(consumer), name(group))
            }
            Notice::Released { group, ref ids } => {
                format!("Notice: {} released in {}", ids.len(), name(group))
            }
        },
        Effect::ClearDatabase { database } => format!("ClearDatabase {database}"),
        Effect::SwapDatabases { one, other } => format!("SwapDatabases {one} and {other}"),
        Effect::SetExpiry { at: Some(at), .. } => format!("SetExpiry to {at} ms after the epoch"),
        Effect::SetExpiry { at: None, .. } => "SetExpiry to never".into(),
        Effect::MoveHead { head, .. } => format!("MoveHead to ordinal {head}"),
        Effect::AddTombstones { ref ordinals, .. } => {
            format!("AddTombstones ordinals {ordinals:?}")
        }
        Effect::Rewind { end, id, .. } => format!("Rewind the last ID to {id} at ordinal {end}"),
        Effect::SetWindow { window: it, .. } => {
            format!(
                "SetWindow: {} seconds, {} keys for each producer",
                it.seconds, it.keys_per_producer
            )
        }
        Effect::ExpireIdempotencyKeys { until, .. } => {
            format!("ExpireIdempotencyKeys up to {until} ms after the epoch")
        }
        Effect::SetPolicy { policy: ref it, .. } => {
            let references = it.references.map_or("", |references| match references {
                References::Keep => " KEEPREF",
                References::Delete => " DELREF",
                References::Acked => " ACKED",
            });
            let limits = limits([
                ("MAXAGE", it.max_age_ms),
                ("MAXBYTES", it.max_bytes),
                ("MAXLEN", it.max_len),
                ("QUOTA", it.quota),
            ]);
            format!("SetPolicy{limits}{references}")
        }
        Effect::SetGroupPolicy { group, policy: ref it, .. } => {
            let limits =
                limits([("CONSUMERIDLE", it.consumer_idle_ms), ("MAXPENDING", it.max_pending)]);
            let dead_letter = it
                .dead_letter
                .as_ref()
                .map(|(most, target)| format!(" MAXDELIVERIES {most} DEADLETTER {}", name(target)));
            format!("SetGroupPolicy {}{limits}{}", name(group), dead_letter.unwrap_or_default())
        }
    }
}

/// The limits that are set, in XPOLICY's words, each after a space.
fn limits<const N: usize>(limits: [(&str, Option<u64>); N]) -> String {
    limits.into_iter().filter_map(|(word, value)| Some(format!(" {word} {}", value?))).collect()
}

/// The lowest and highest IDs that a record names.
pub(super) fn ids_of(effect: &Effect) -> Option<(Id, Id)> {
    match effect {
        Effect::Append { id, .. } | Effect::PutIdempotencyKey { id, .. } => Some((*id, *id)),
        Effect::Place { span, .. } => Some((span.first_id, span.last_id)),
        Effect::PutPending { ids, .. } | Effect::RemovePending { ids, .. } => {
            Some((*ids.iter().min()?, *ids.iter().max()?))
        }
        _ => None,
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::types::{GroupPolicy, StreamPolicy};

    #[test]
    fn records_read_as_words() {
        let policy = StreamPolicy::new().max_len(5).references(References::Acked);
        assert_eq!(describe(&Effect::SetPolicy { stream: 1, policy }), "SetPolicy MAXLEN 5 ACKED");
        let policy = GroupPolicy::new().dead_letter(3, "dead");
        assert_eq!(
            describe(&Effect::SetGroupPolicy { stream: 1, group: b"g", policy }),
            r#"SetGroupPolicy "g" MAXDELIVERIES 3 DEADLETTER "dead""#
        );
        assert_eq!(describe(&Effect::SetExpiry { object: 1, at: None }), "SetExpiry to never");
    }
}
