//! The events that each effect raises.

use std::borrow::Cow;

use super::op::Op;
use super::step::Stop;
use crate::format::{Effect, KeyRemoval, Notice, PendingRemoval};
use crate::state::{DbKey, SYSTEM_DATABASE, Stream};
use crate::types::{Event, EventKind, KeyType, Name};

impl Op<'_> {
    /// Adds the effect's events to the open commit. Call this before the effect is applied,
    /// because the events describe the state as it was.
    pub(super) fn raise_events(&mut self, effect: &Effect) {
        let whole = |database| DbKey::new(database, "");
        match *effect {
            Effect::Notice { notice: Notice::CopyBegun, .. } => {
                self.open_commit().is_copying = true
            }
            Effect::Notice { object, notice: Notice::Copied } => {
                self.open_commit().is_copying = false;
                if let Some(key) = self.state.stream(object).map(Stream::key) {
                    self.raise_copied(&key, KeyType::Stream);
                }
            }
            Effect::Notice { object, notice: Notice::Restored } => {
                self.open_commit().is_copying = false;
                if let Some(key) = self.state.stream(object).map(Stream::key) {
                    self.raise_restored(&key, KeyType::Stream);
                }
            }
            _ if self.open_commit().is_copying => {}
            Effect::Value { database, key, verb, ref change } => {
                self.raise_value_events(DbKey::new(database, key), verb, change);
            }
            Effect::CreateStream { database, key, .. } => {
                self.raise(DbKey::new(database, key), EventKind::Created);
            }
            Effect::RemoveKey { cause: KeyRemoval::Replaced, .. } => {
                self.open_commit().replaced = Some(KeyType::Stream);
            }
            Effect::ClearDatabase { database } => self.raise(whole(database), EventKind::Cleared),
            Effect::SwapDatabases { one, other } => {
                self.raise(whole(one), EventKind::Swapped { other: other.into() });
            }
            Effect::Rename { object, database, key } => {
                if let Some(from) = self.state.stream(object).map(Stream::key) {
                    self.raise_renamed(from, DbKey::new(database, key), KeyType::Stream);
                }
            }
            Effect::DropFromGroups { stream, ref ids } => {
                let Some(stream) = self.state.stream(stream) else { return };
                let (key, rows) = (stream.key(), stream.rows_by_group(ids));
                for (group, ids) in rows {
                    self.raise(key.clone(), EventKind::PendingDropped { group, ids });
                }
            }
            _ => {
                if let Some(stream) = effect.object().and_then(|it| self.state.stream(it))
                    && let Some(kind) = event_of(effect, stream)
                {
                    self.raise(stream.key(), kind);
                }
            }
        }
    }

    /// Raises a `Missed` event if the key does not exist. This is the only event that no effect
    /// causes, so it is not logged and only this store's subscribers see it.
    #[cfg(feature = "collections")]
    pub fn report_if_missing(&mut self, key: &DbKey) -> super::Step<()> {
        if self.find_key(key)?.is_none() && !self.volatile.subscribers.is_empty() {
            self.raise(key.clone(), EventKind::Missed);
            self.misses += 1;
        }
        Ok(())
    }

    /// Ends an attempt that has deferred expiry and now wants to write. Its only events so far are
    /// its misses, which the next attempt will raise again.
    #[cold]
    pub(super) fn stop_for_expiry(&mut self) -> Stop {
        let misses = std::mem::take(&mut self.misses);
        let events = &mut self.open_commit().events;
        events.truncate(events.len().saturating_sub(misses));
        Stop::DeferredExpiry
    }

    pub(super) fn raise_renamed(&mut self, from: DbKey, to: DbKey, key_type: KeyType) {
        let (left, arrived) = if from.database == to.database {
            (EventKind::RenamedFrom, EventKind::RenamedTo)
        } else {
            (EventKind::MovedFrom, EventKind::MovedTo)
        };
        self.raise(to.clone(), EventKind::Created);
        self.raise(from, left);
        self.raise(to.clone(), arrived);
        self.raise_if_replaced(&to, key_type);
    }

    pub(super) fn raise_copied(&mut self, to: &DbKey, key_type: KeyType) {
        self.raise(to.clone(), EventKind::CopiedTo);
        self.raise_if_replaced(to, key_type);
    }

    pub(super) fn raise_restored(&mut self, key: &DbKey, key_type: KeyType) {
        self.raise(key.clone(), EventKind::Changed { key_type, operation: "restore" });
        self.raise_if_replaced(key, key_type);
    }

    /// Reports that `key` is overwritten with a `key_type`, if the last effect vacated it for
    /// that. Says whether it did.
    pub(super) fn raise_if_replaced(&mut self, key: &DbKey, key_type: KeyType) -> bool {
        let Some(replaced) = self.open_commit().replaced.take() else {
            return false;
        };
        self.raise(key.clone(), EventKind::Overwritten);
        if replaced != key_type {
            self.raise(key.clone(), EventKind::TypeChanged);
        }
        true
    }

    pub(super) fn raise(&mut self, key: DbKey, kind: EventKind) {
        let database = (key.database != SYSTEM_DATABASE).then_some(key.database.into());
        self.open_commit().events.push(Event { database, key: key.name, kind });
    }
}

/// The event for an effect that does not give `stream` a new key.
fn event_of(effect: &Effect, stream: &Stream) -> Option<EventKind> {
    match *effect {
        Effect::RemoveKey { cause: KeyRemoval::Deleted, .. } => Some(EventKind::Removed),
        Effect::RemoveKey { cause: KeyRemoval::Expired, .. } => Some(EventKind::Expired),
        Effect::SetExpiry { at: Some(_), .. } => Some(EventKind::ExpirySet),
        Effect::SetExpiry { at: None, .. } => Some(EventKind::Persisted),
        Effect::Notice { ref notice, .. } => noticed(notice),
        _ => stream_event_of(effect, stream),
    }
}

fn stream_event_of(effect: &Effect, stream: &Stream) -> Option<EventKind> {
    Some(match *effect {
        Effect::Append { id, .. } => EventKind::Appended { id },
        Effect::MoveHead { head, .. } => {
            EventKind::Trimmed { removed: stream.count_at_most(0..head) }
        }
        Effect::AdvanceHead { removed, is_trim: true, .. } => EventKind::Trimmed { removed },
        Effect::SetWindow { .. } => EventKind::IdempotencyConfigured,
        Effect::PutGroup { group, .. } if !stream.groups.contains_key(group) => {
            EventKind::GroupCreated { group: Name::new(group) }
        }
        Effect::RemoveGroup { group, .. } => EventKind::GroupDestroyed { group: Name::new(group) },
        Effect::PutConsumer { group, consumer, .. }
            if stream.groups.get(group)?.consumer(consumer).is_none() =>
        {
            EventKind::ConsumerCreated { group: Name::new(group), consumer: Name::new(consumer) }
        }
        Effect::RemoveConsumer { group, consumer, .. } => {
            EventKind::ConsumerRemoved { group: Name::new(group), consumer: Name::new(consumer) }
        }
        Effect::PutPending { group, owner: Some(consumer), ref ids, is_delivery: true, .. } => {
            noticed(&Notice::Delivered { group, consumer, ids: Cow::Borrowed(ids) })?
        }
        Effect::RemovePending { group, ref ids, cause, .. } => {
            let (group, ids) = (Name::new(group), ids.to_vec());
            match cause {
                PendingRemoval::Acked => EventKind::Acked { group, ids },
                PendingRemoval::Dropped => EventKind::PendingDropped { group, ids },
                PendingRemoval::DeadLettered { target } => {
                    EventKind::DeadLettered { group, target: Name::new(target), ids }
                }
                PendingRemoval::Unknown => return None,
            }
        }
        Effect::SetPolicy { .. } => EventKind::PolicySet { group: None },
        // Destroying a group also clears its policy, and that raises no event of its own.
        Effect::SetGroupPolicy { group, .. } if stream.groups.contains_key(group) => {
            EventKind::PolicySet { group: Some(Name::new(group)) }
        }
        _ => return None,
    })
}

fn noticed(notice: &Notice) -> Option<EventKind> {
    let name = Name::new;
    Some(match *notice {
        Notice::CopyBegun | Notice::Copied | Notice::Restored => return None,
        Notice::Duplicate { id } => EventKind::Duplicate { id },
        Notice::Trimmed { removed } => EventKind::Trimmed { removed },
        Notice::Deleted { ref ids } => EventKind::Deleted { ids: ids.to_vec() },
        Notice::LastIdSet => EventKind::LastIdSet,
        Notice::IdempotencyRecorded { id } => EventKind::IdempotencyRecorded { id },
        Notice::CursorSet { group } => EventKind::CursorSet { group: name(group) },
        Notice::Delivered { group, consumer, ref ids } => {
            EventKind::Delivered { group: name(group), consumer: name(consumer), ids: ids.to_vec() }
        }
        Notice::Claimed { group, consumer, ref ids } => {
            EventKind::Claimed { group: name(group), consumer: name(consumer), ids: ids.to_vec() }
        }
        Notice::Released { group, ref ids } => {
            EventKind::Released { group: name(group), ids: ids.to_vec() }
        }
    })
}
