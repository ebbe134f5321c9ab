//! Policies, to and from bytes.

use super::codec::{Decoded, Decoder, Malformed, Put};
use crate::types::{GroupPolicy, Name, References, StreamPolicy};

impl StreamPolicy {
    pub(super) fn encode(&self, out: &mut Vec<u8>) {
        for limit in [self.max_age_ms, self.max_bytes, self.max_len, self.quota] {
            out.put_optional(limit);
        }
        out.put_varint(match self.references {
            None => 0,
            Some(References::Keep) => 1,
            Some(References::Delete) => 2,
            Some(References::Acked) => 3,
        });
    }

    pub(super) fn decode(input: &mut Decoder) -> Decoded<Self> {
        Ok(Self {
            max_age_ms: input.optional()?,
            max_bytes: input.optional()?,
            max_len: input.optional()?,
            quota: input.optional()?,
            references: match input.varint()? {
                0 => None,
                1 => Some(References::Keep),
                2 => Some(References::Delete),
                3 => Some(References::Acked),
                _ => return Err(Malformed("a policy treats references in an unknown way")),
            },
        })
    }
}

impl GroupPolicy {
    /// Whether it has the fields that format 1 lacks, and so needs a tag of its own.
    pub(super) fn has_retries(&self) -> bool {
        self.ack_wait_ms.is_some() || self.backoff_ms.is_some()
    }

    pub(super) fn encode(&self, out: &mut Vec<u8>) {
        out.put_optional(self.consumer_idle_ms);
        out.put_optional(self.max_pending);
        out.put_optional(self.dead_letter.as_ref().map(|(most, _)| *most));
        if let Some((_, target)) = &self.dead_letter {
            out.put_bytes(target);
        }
        if self.has_retries() {
            out.put_optional(self.ack_wait_ms);
            out.put_optional(self.backoff_ms.map(|(first, _)| first));
            self.backoff_ms.inspect(|(_, longest)| out.put_varint(*longest));
        }
    }

    pub(super) fn decode(input: &mut Decoder, has_retries: bool) -> Decoded<Self> {
        let mut policy = Self {
            consumer_idle_ms: input.optional()?,
            max_pending: input.optional()?,
            dead_letter: match input.optional()? {
                Some(most) => Some((most, Name::new(input.bytes()?))),
                None => None,
            },
            ..Self::default()
        };
        if has_retries {
            policy.ack_wait_ms = input.optional()?;
            if let Some(first) = input.optional()? {
                policy.backoff_ms = Some((first, input.varint()?));
            }
        }
        Ok(policy)
    }
}
