//! Describes a record as text for people to read.

use crate::format::{Effect, Expiry, KeyRemoval, Location, Notice, PendingRemoval, ValueChange};
use crate::types::{Id, Name, References};

/// Names are cut to this many bytes.
const SHOWN_BYTES: usize = 200;

pub(super) fn quote(bytes: &[u8]) -> String {
    match bytes.split_at_checked(SHOWN_BYTES) {
        Some((start, [_, ..])) => format!("{:?}...", Name::new(start)),
        _ => format!("{:?}", Name::new(bytes)),
    }
}

/// The record's kind and what it says, with names quoted.
pub(super) fn describe(effect: &Effect) -> String {
    let group = effect.group().map(quote).unwrap_or_default();
    match *effect {
        Effect::CreateStream { database, key, .. } => {
            format!("CreateStream {} in database {database}", quote(key))
        }
        Effect::Value { database, key, verb, ref change } => {
            let (kind, detail) = describe_change(change);
            let verb = verb.event().map(|(_, event)| format!(" ({event})")).unwrap_or_default();
            let colon = if detail.is_empty() { "" } else { ": " };
            format!("{kind} {} in database {database}{verb}{colon}{detail}", quote(key))
        }
        Effect::Checkpoint { sequence } => format!("Checkpoint at commit {sequence}"),
        Effect::Rename { database, key, .. } => {
            format!("Rename to {} in database {database}", quote(key))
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
                Location::Segment { len, rewrite: number @ 1.., .. } => {
                    format!("compacted segment {number}, of {len} bytes")
                }
                Location::Segment { len, sealed: true, .. } => {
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
            format!("PutIdempotencyKey {} from {}", quote(key), quote(producer))
        }
        Effect::PutGroup { cursor, .. } => format!("PutGroup {group}: cursor {cursor}"),
        Effect::RemoveGroup { .. } => format!("RemoveGroup {group}"),
        Effect::PutConsumer { consumer, .. } => {
            format!("PutConsumer {} in {group}", quote(consumer))
        }
        Effect::RemoveConsumer { consumer, .. } => {
            format!("RemoveConsumer {} from {group}", quote(consumer))
        }
        Effect::PutPending { owner, deliveries, ref ids, .. } => {
            let owner = owner.map_or("no one".into(), quote);
            format!("PutPending {} in {group} for {owner}: delivery {deliveries}", ids.len())
        }
        Effect::RemovePending { ref ids, cause, .. } => {
            let cause = match cause {
                PendingRemoval::Unknown => String::new(),
                PendingRemoval::Acked => ": acknowledged".into(),
                PendingRemoval::Dropped => ": their entries are gone".into(),
                PendingRemoval::DeadLettered { target } => format!(": moved to {}", quote(target)),
            };
            format!("RemovePending {} in {group}{cause}", ids.len())
        }
        Effect::KeepEntry { fields, .. } => {
            format!("KeepEntry in {group}: {} fields, {} bytes", fields.count, fields.bytes())
        }
        Effect::DropFromGroups { ref ids, .. } => format!("DropFromGroups {}", ids.len()),
        Effect::RemoveKey { cause: KeyRemoval::Deleted, .. } => "RemoveKey".into(),
        Effect::RemoveKey { cause: KeyRemoval::Expired, .. } => "RemoveKey: expired".into(),
        Effect::RemoveKey { cause: KeyRemoval::Replaced, .. } => "RemoveKey: replaced".into(),
        Effect::Notice { ref notice, .. } => match *notice {
            Notice::Duplicate { id } => format!("Notice: a repeat of {id}"),
            Notice::Trimmed { removed } => format!("Notice: {removed} trimmed"),
            Notice::Deleted { ref ids } => format!("Notice: {} deleted", ids.len()),
            Notice::CopyBegun => "Notice: a copy of a stream begins".into(),
            Notice::Copied => "Notice: the copy is complete".into(),
            Notice::Restored => "Notice: the stream is restored".into(),
            Notice::LastIdSet => "Notice: the last ID was set".into(),
            Notice::IdempotencyRecorded { id } => format!("Notice: a key was recorded for {id}"),
            Notice::CursorSet { group } => {
                format!("Notice: the cursor of {} was set", quote(group))
            }
            Notice::Delivered { group, consumer, ref ids } => {
                format!(
                    "Notice: {} delivered to {} in {}",
                    ids.len(),
                    quote(consumer),
                    quote(group)
                )
            }
            Notice::Claimed { group, consumer, ref ids } => {
                format!("Notice: {} claimed by {} in {}", ids.len(), quote(consumer), quote(group))
            }
            Notice::Released { group, ref ids } => {
                format!("Notice: {} released in {}", ids.len(), quote(group))
            }
        },
        Effect::ClearDatabase { database } => format!("ClearDatabase {database}"),
        Effect::SwapDatabases { one, other } => format!("SwapDatabases {one} and {other}"),
        Effect::SetExpiry { at: Some(at), .. } => format!("SetExpiry to {at} ms after the epoch"),
        Effect::SetExpiry { at: None, .. } => "SetExpiry to never".into(),
        Effect::MoveHead { head, .. } => format!("MoveHead to ordinal {head}"),
        Effect::AdvanceHead { head, removed, is_trim, .. } => {
            let cause = if is_trim { "trimming" } else { "deleting" };
            format!("AdvanceHead to ordinal {head}, {cause} {removed} entries")
        }
        Effect::Fold { first, gaps, .. } => {
            format!("Fold the segment at ordinal {first}: {gaps} gaps from the head on")
        }
        Effect::AddTombstones { ref ordinals, .. } => {
            format!("AddTombstones ordinals {ordinals:?}")
        }
        Effect::AddTombstoneMap { first, bits, .. } => {
            let count: u32 = bits.iter().map(|it| it.count_ones()).sum();
            format!("AddTombstoneMap of {count} ordinals from {first}")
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
            let limits = limits([
                ("CONSUMERIDLE", it.consumer_idle_ms),
                ("MAXPENDING", it.max_pending),
                ("ACKWAIT", it.ack_wait_ms),
            ]);
            let backoff =
                it.backoff_ms.map(|(first, longest)| format!(" BACKOFF {first} {longest}"));
            let limits = limits + &backoff.unwrap_or_default();
            let dead_letter = it.dead_letter.as_ref().map(|(most, target)| {
                format!(" MAXDELIVERIES {most} DEADLETTER {}", quote(target))
            });
            format!("SetGroupPolicy {}{limits}{}", quote(group), dead_letter.unwrap_or_default())
        }
    }
}

/// The change's kind, and what it says besides the contents of the value.
fn describe_change(change: &ValueChange) -> (&'static str, String) {
    let counted =
        |count: usize, noun| format!("{count} {noun}{}", if count == 1 { "" } else { "s" });
    let time = |at| format!("{at} ms after the epoch");
    match *change {
        ValueChange::SetString { string, expiry } => {
            let expiry = match expiry {
                Expiry::Never => String::new(),
                Expiry::At(at) => format!(", expiring {}", time(at)),
                Expiry::Keep => ", keeping the expiry".into(),
            };
            ("SetString", counted(string.len(), "byte") + &expiry)
        }
        ValueChange::WriteString { offset, bytes } => {
            ("WriteString", format!("{} at offset {offset}", counted(bytes.len(), "byte")))
        }
        ValueChange::PutFields(it) => ("PutFields", counted(it.pairs().count(), "field")),
        ValueChange::AddMembers(it) => ("AddMembers", counted(it.iter().count(), "member")),
        ValueChange::PutScores(it) => ("PutScores", counted(it.pairs().count(), "member")),
        ValueChange::RemoveElements(it) => ("RemoveElements", counted(it.iter().count(), "name")),
        ValueChange::Insert { index, elements } => {
            ("Insert", format!("{} at index {index}", counted(elements.iter().count(), "element")))
        }
        ValueChange::SetElement { index, element } => {
            ("SetElement", format!("{} at index {index}", counted(element.len(), "byte")))
        }
        ValueChange::RemoveRanks(ref runs) => match &runs[..] {
            [run] => ("RemoveRanks", format!("{run:?}")),
            _ => {
                let elements = counted(runs.iter().map(|run| run.len()).sum(), "element");
                ("RemoveRanks", format!("{elements} in {} runs", runs.len()))
            }
        },
        ValueChange::SetExpiry { at } => ("SetValueExpiry", at.map_or("never".into(), time)),
        ValueChange::Remove { cause: KeyRemoval::Deleted } => ("RemoveValue", String::new()),
        ValueChange::Remove { cause: KeyRemoval::Expired } => ("RemoveValue", "expired".into()),
        ValueChange::Remove { cause: KeyRemoval::Replaced } => ("RemoveValue", "replaced".into()),
        ValueChange::Rename { database, key } => {
            ("RenameValue", format!("to {} in database {database}", quote(key)))
        }
        ValueChange::Copy { database, key } => {
            ("CopyValue", format!("to {} in database {database}", quote(key)))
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
        Effect::Append { id, .. }
        | Effect::PutIdempotencyKey { id, .. }
        | Effect::KeepEntry { id, .. } => Some((*id, *id)),
        Effect::Place { span, .. } => Some((span.first_id, span.last_id)),
        Effect::PutPending { ids, .. }
        | Effect::RemovePending { ids, .. }
        | Effect::DropFromGroups { ids, .. } => Some((*ids.iter().min()?, *ids.iter().max()?)),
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
