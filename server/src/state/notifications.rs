//! Redis's keyspace notifications, made from the engine's committed events.

use std::future::poll_fn;
use std::pin::pin;
use std::sync::atomic::{AtomicBool, Ordering};
use std::task::{Poll, Waker};

use parking_lot::Mutex;
use thalweg::{Error, Event, EventKind, KeyType, Store, Subscription, Wait};

use super::message::Message;
use super::pubsub::PubSub;
use crate::config::KeyspaceEvents;

/// Events that may wait for their commit; one EXEC can raise this many.
const BACKLOG_EVENTS: usize = 1 << 20;

#[derive(Default)]
pub struct Notifications {
    /// Lets a batch of commands skip the lock while notifications are off.
    enabled: AtomicBool,
    feed: Mutex<Feed>,
}

#[derive(Default)]
struct Feed {
    flags: KeyspaceEvents,
    subscription: Option<Subscription>,
    forwarder: Option<Waker>,
}

impl Notifications {
    pub(super) fn configure(&self, store: &Store, flags: KeyspaceEvents) {
        let mut feed = self.feed.lock();
        feed.flags = flags;
        let subscription = feed.subscription.take();
        if flags.is_enabled() {
            feed.subscription = subscription.or_else(|| Some(store.subscribe(BACKLOG_EVENTS)));
        }
        self.enabled.store(flags.is_enabled(), Ordering::Relaxed);
        if let Some(forwarder) = feed.forwarder.take() {
            forwarder.wake();
        }
    }

    /// Drops the subscription, so that the next [`configure`](Self::configure) makes a new one.
    pub(super) fn unsubscribe(&self) {
        self.feed.lock().subscription = None;
    }

    /// Publishes every event that is committed. A connection calls this before
    /// it replies, so that whoever subscribes after the reply hears nothing old.
    pub fn publish_committed(&self, pubsub: &PubSub) {
        if self.enabled.load(Ordering::Relaxed) {
            let mut feed = self.feed.lock();
            while let Some(subscription) = &mut feed.subscription
                && let Some(received) = subscription.receive(Wait::No).transpose()
            {
                feed.publish(received, pubsub);
            }
        }
    }

    /// Publishes the events that no connection caused, such as expiry. Never ends.
    pub async fn forward(&self, pubsub: &PubSub) {
        poll_fn(|context| {
            let mut feed = self.feed.lock();
            feed.forwarder = Some(context.waker().clone());
            while let Some(subscription) = &mut feed.subscription {
                let Poll::Ready(received) = pin!(subscription.next()).poll(context) else {
                    break;
                };
                feed.publish(received, pubsub);
            }
            Poll::Pending
        })
        .await
    }
}

impl Feed {
    fn publish(&mut self, received: thalweg::Result<Event>, pubsub: &PubSub) {
        match received {
            Ok(event) => {
                if let Some((class, name)) = describe(&event.kind)
                    && self.flags.has(class)
                    && let Some(database) = event.database
                {
                    messages(self.flags, name, database, &event.key)
                        .for_each(|message| pubsub.publish(message));
                }
            }
            Err(Error::Lagged(missed)) => {
                tracing::warn!(missed, "keyspace notifications were lost")
            }
            Err(_store_has_stopped) => self.subscription = None,
        }
    }
}

fn messages(
    flags: KeyspaceEvents,
    event: &str,
    database: usize,
    key: &[u8],
) -> impl Iterator<Item = Message> + use<> {
    let channel = |kind, name: &[u8]| [format!("__{kind}@{database}__:").as_bytes(), name].concat();
    let by_key = || Message::new(channel("keyspace", key), event);
    let by_event = || Message::new(channel("keyevent", event.as_bytes()), key);
    [flags.has('K').then(by_key), flags.has('E').then(by_event)].into_iter().flatten()
}

/// An event's class in `notify-keyspace-events` and its name, if Redis has it.
fn describe(kind: &EventKind) -> Option<(char, &'static str)> {
    Some(match kind {
        EventKind::Created => ('n', "new"),
        EventKind::Overwritten => ('o', "overwritten"),
        EventKind::TypeChanged { .. } => ('c', "type_changed"),
        EventKind::Expired => ('x', "expired"),
        EventKind::Missed => ('m', "keymiss"),
        EventKind::Removed => ('g', "del"),
        EventKind::ExpirySet => ('g', "expire"),
        EventKind::Persisted => ('g', "persist"),
        EventKind::RenamedFrom { .. } => ('g', "rename_from"),
        EventKind::RenamedTo { .. } => ('g', "rename_to"),
        EventKind::MovedFrom { .. } => ('g', "move_from"),
        EventKind::MovedTo { .. } => ('g', "move_to"),
        EventKind::CopiedTo { .. } => ('g', "copy_to"),
        EventKind::Changed { operation: "restore", .. } => ('g', "restore"),
        EventKind::Changed { key_type, operation, .. } => (class(*key_type), *operation),
        EventKind::Appended { .. } => ('t', "xadd"),
        EventKind::Trimmed { .. } => ('t', "xtrim"),
        EventKind::Deleted { .. } => ('t', "xdel"),
        EventKind::LastIdSet => ('t', "xsetid"),
        EventKind::GroupCreated { .. } => ('t', "xgroup-create"),
        EventKind::GroupDestroyed { .. } => ('t', "xgroup-destroy"),
        EventKind::CursorSet { .. } => ('t', "xgroup-setid"),
        EventKind::ConsumerCreated { .. } => ('t', "xgroup-createconsumer"),
        EventKind::ConsumerRemoved { .. } => ('t', "xgroup-delconsumer"),
        _ => return None,
    })
}

fn class(key_type: KeyType) -> char {
    match key_type {
        KeyType::String => '$',
        KeyType::Hash => 'h',
        KeyType::List => 'l',
        KeyType::Set => 's',
        KeyType::SortedSet => 'z',
        _ => 't',
    }
}
