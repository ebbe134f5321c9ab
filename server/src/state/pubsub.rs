//! Who is subscribed to what.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Bound::{Included, Unbounded};
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use parking_lot::Mutex;
use thalweg::{Name, glob};

use super::handle::ClientHandle;
use super::message::{Delivery, Message};
use super::stats::Counter;
use crate::resp::Encoder;

/// The kinds of thing that can be subscribed to.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Topic {
    Channel,
    Pattern,
    ShardChannel,
}

/// One client's subscriptions.
#[derive(Default)]
pub struct Subscriptions {
    pub channels: BTreeSet<Name>,
    pub patterns: BTreeSet<Name>,
    pub shard_channels: BTreeSet<Name>,
}

impl Subscriptions {
    #[inline]
    pub fn len(&self) -> usize {
        self.channels.len() + self.patterns.len() + self.shard_channels.len()
    }

    #[inline]
    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    pub fn names(&mut self, topic: Topic) -> &mut BTreeSet<Name> {
        match topic {
            Topic::Channel => &mut self.channels,
            Topic::Pattern => &mut self.patterns,
            Topic::ShardChannel => &mut self.shard_channels,
        }
    }

    /// Writes the reply for one name that `command` has just added or removed.
    pub fn confirm(&self, command: &[u8], topic: Topic, name: Option<&[u8]>, out: &mut Encoder) {
        out.push(3);
        out.bulk(command.to_ascii_lowercase());
        out.bulk_or_null(name);
        let sharded = self.shard_channels.len();
        out.count(if topic == Topic::ShardChannel { sharded } else { self.len() - sharded });
    }

    /// Writes messages from the client's mailbox. One is dropped if the client has unsubscribed
    /// since it was queued, because a RESP2 client would take it for a reply.
    pub fn write_messages(&self, deliveries: Vec<Delivery>, out: &mut Encoder) {
        for delivery in deliveries {
            let is_wanted = match &delivery.pattern {
                Some(pattern) => self.patterns.contains(pattern),
                None if delivery.message.is_sharded => {
                    self.shard_channels.contains(&delivery.message.channel)
                }
                None => self.channels.contains(&delivery.message.channel),
            };
            if is_wanted {
                delivery.write(out);
            }
        }
    }
}

type Subscribers = BTreeMap<Name, BTreeMap<u64, Arc<ClientHandle>>>;

#[derive(Default)]
struct SubscriberIndex {
    channels: Subscribers,
    shard_channels: Subscribers,
    /// By the bytes that they spell out at their start, so that a message tries no pattern that
    /// its channel does not start like.
    patterns: BTreeMap<Name, Subscribers>,
    pattern_count: usize,
}

impl SubscriberIndex {
    fn by_name(&self, is_sharded: bool) -> &Subscribers {
        if is_sharded { &self.shard_channels } else { &self.channels }
    }

    /// Calls `change` on the map that has `name`, or would have it.
    fn change(&mut self, topic: Topic, name: &[u8], change: impl FnOnce(&mut Subscribers)) {
        match topic {
            Topic::Channel => return change(&mut self.channels),
            Topic::ShardChannel => return change(&mut self.shard_channels),
            Topic::Pattern => {}
        }
        let prefix = glob::prefix(name);
        let patterns = self.patterns.entry(Name::new(prefix)).or_default();
        self.pattern_count -= patterns.len();
        change(patterns);
        self.pattern_count += patterns.len();
        if patterns.is_empty() {
            self.patterns.remove(prefix);
        }
    }

    /// The patterns whose prefixes `channel` starts with, the shortest prefix first.
    fn candidates(&self, channel: &[u8]) -> impl Iterator<Item = &Subscribers> + use<'_> {
        let (mut found, mut left) = (Vec::new(), Some(channel));
        while let Some(start) = left
            && let Some((prefix, patterns)) =
                self.patterns.range::<[u8], _>((Unbounded, Included(start))).next_back()
        {
            let shared = start.iter().zip(prefix.iter()).take_while(|(a, b)| a == b).count();
            left = if shared == prefix.len() {
                found.push(patterns);
                shared.checked_sub(1).map(|len| &start[..len])
            } else {
                // A longer prefix of the channel would have sorted after this one.
                Some(&start[..shared])
            };
        }
        found.into_iter().rev()
    }

    /// Each subscription that `channel` reaches, with its pattern if it has one.
    fn audience(
        &self,
        channel: &[u8],
        is_sharded: bool,
    ) -> impl Iterator<Item = (&ClientHandle, Option<&Name>)> {
        let named = self.by_name(is_sharded).get(channel).map(|clients| (clients, None));
        let candidates = (!is_sharded).then(|| self.candidates(channel).flatten());
        let matching = (candidates.into_iter().flatten())
            .filter(move |(pattern, _)| glob::matches(pattern, channel))
            .map(|(pattern, clients)| (clients, Some(pattern)));
        (named.into_iter().chain(matching))
            .flat_map(|(clients, pattern)| clients.values().map(move |client| (&**client, pattern)))
            .filter(|(client, _)| !client.is_killed())
    }
}

#[derive(Default)]
pub struct PubSub {
    index: Mutex<SubscriberIndex>,
    buffer_limit_bytes: AtomicUsize,
    /// Subscribers that were disconnected for falling behind.
    pub dropped: Counter,
}

impl PubSub {
    pub fn set_buffer_limit(&self, bytes: usize) {
        self.buffer_limit_bytes.store(bytes, Ordering::Relaxed);
    }

    pub fn subscribe(
        &self,
        client: &Arc<ClientHandle>,
        own: &mut Subscriptions,
        topic: Topic,
        name: Name,
    ) {
        own.names(topic).insert(name.clone());
        self.index.lock().change(topic, &name, |names| {
            names.entry(name.clone()).or_default().insert(client.id, client.clone());
        });
    }

    pub fn unsubscribe(&self, id: u64, own: &mut Subscriptions, topic: Topic, name: &[u8]) {
        own.names(topic).remove(name);
        self.index.lock().change(topic, name, |names| {
            if let Some(subscribers) = names.get_mut(name) {
                subscribers.remove(&id);
                if subscribers.is_empty() {
                    names.remove(name);
                }
            }
        });
    }

    pub fn unsubscribe_all(&self, id: u64, own: &mut Subscriptions) {
        for topic in [Topic::Channel, Topic::Pattern, Topic::ShardChannel] {
            while let Some(name) = own.names(topic).pop_first() {
                self.unsubscribe(id, own, topic, &name);
            }
        }
    }

    /// How many subscriptions a message to `channel` would reach.
    pub fn audience_size(&self, channel: &[u8], is_sharded: bool) -> usize {
        self.index.lock().audience(channel, is_sharded).count()
    }

    /// How many subscriptions a message to `channel` would reach, or be matched against.
    pub fn subscriptions_to_try(&self, channel: &[u8]) -> usize {
        let index = self.index.lock();
        let by_pattern = index.candidates(channel).flat_map(BTreeMap::values);
        by_pattern.chain(index.channels.get(channel)).map(BTreeMap::len).sum()
    }

    pub fn publish(&self, message: Message) {
        self.deliver(&self.index.lock(), message);
    }

    /// No other message comes between these.
    pub fn publish_all(&self, messages: Vec<Message>) {
        let index = self.index.lock();
        messages.into_iter().for_each(|message| self.deliver(&index, message));
    }

    /// The index stays locked meanwhile, so all subscribers get messages in the same order.
    fn deliver(&self, index: &SubscriberIndex, message: Message) {
        let limit_bytes = self.buffer_limit_bytes.load(Ordering::Relaxed);
        let message = Arc::new(message);
        for (client, pattern) in index.audience(&message.channel, message.is_sharded) {
            let (message, pattern) = (message.clone(), pattern.cloned());
            if !client.deliver(Delivery { message, pattern }, limit_bytes) {
                tracing::warn!(
                    client = client.peer.address,
                    "dropping a subscriber that is over pubsub-buffer-bytes"
                );
                self.dropped.add(1);
                client.kill();
            }
        }
    }

    /// How many channels, or patterns, have a subscriber.
    pub fn count(&self, topic: Topic) -> usize {
        let index = self.index.lock();
        match topic {
            Topic::Channel => index.channels.len(),
            Topic::Pattern => index.pattern_count,
            Topic::ShardChannel => index.shard_channels.len(),
        }
    }

    pub fn channels(&self, is_sharded: bool) -> Vec<Name> {
        self.index.lock().by_name(is_sharded).keys().cloned().collect()
    }

    /// How many clients are subscribed to `channel` by name.
    pub fn subscribers(&self, channel: &[u8], is_sharded: bool) -> usize {
        (self.index.lock().by_name(is_sharded).get(channel)).map_or(0, BTreeMap::len)
    }
}
