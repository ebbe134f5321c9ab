//! A record, in words.

use crate::format::Effect;
use crate::types::{Id, Name};

/// Names are cut to this many bytes.
const SHOWN_BYTES: usize = 200;

/// Records that hold names get those quoted. The debug form serves for the others.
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
            format!("Place ordinals {:?} in {location:?}", span.ordinals())
        }
        Effect::Remember { producer, key, .. } => {
            format!("Remember {} from {}", name(key), name(producer))
        }
        Effect::PutGroup { cursor, .. } => format!("PutGroup {group}: cursor {cursor}"),
        Effect::RemoveGroup { .. } => format!("RemoveGroup {group}"),
        Effect::PutConsumer { consumer, .. } => {
            format!("PutConsumer {} in {group}", name(consumer))
        }
        Effect::RemoveConsumer { consumer, .. } => {
            format!("RemoveConsumer {} from {group}", name(consumer))
        }
        Effect::Pend { owner, deliveries, ref ids, .. } => {
            let owner = owner.map_or("no one".into(), name);
            format!("Pend {} in {group} for {owner}: delivery {deliveries}", ids.len())
        }
        Effect::Unpend { ref ids, .. } => format!("Unpend {} in {group}", ids.len()),
        _ => format!("{effect:?}"),
    }
}

/// The lowest and highest IDs that a record names.
pub(super) fn ids_of(effect: &Effect) -> Option<(Id, Id)> {
    match effect {
        Effect::Append { id, .. } | Effect::Remember { id, .. } => Some((*id, *id)),
        Effect::Place { span, .. } => Some((span.first_id, span.last_id)),
        Effect::Pend { ids, .. } | Effect::Unpend { ids, .. } => {
            Some((*ids.iter().min()?, *ids.iter().max()?))
        }
        _ => None,
    }
}
