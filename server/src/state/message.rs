//! Published messages, on their way to subscribers.

use std::sync::Arc;

use thalweg::Name;

use crate::resp::Encoder;

pub struct Message {
    pub channel: Name,
    pub payload: Name,
    /// Shard channels have names of their own, which no pattern matches.
    pub is_sharded: bool,
}

impl Message {
    pub fn new(channel: impl AsRef<[u8]>, payload: impl AsRef<[u8]>) -> Self {
        Self { channel: Name::new(channel), payload: Name::new(payload), is_sharded: false }
    }
}

/// A message for one subscriber, with the pattern that it matched, if any.
pub struct Delivery {
    pub message: Arc<Message>,
    pub pattern: Option<Name>,
}

impl Delivery {
    pub fn memory_bytes(&self) -> usize {
        let pattern = self.pattern.as_ref().map_or(0, |pattern| pattern.len());
        let names = self.message.channel.len() + self.message.payload.len() + pattern;
        size_of::<Self>() + size_of::<Message>() + names
    }

    pub fn write(&self, out: &mut Encoder) {
        if let Some(pattern) = &self.pattern {
            out.push(4);
            out.bulk("pmessage");
            out.bulk(pattern);
        } else {
            out.push(3);
            out.bulk(if self.message.is_sharded { "smessage" } else { "message" });
        }
        out.bulk(&self.message.channel);
        out.bulk(&self.message.payload);
    }
}
