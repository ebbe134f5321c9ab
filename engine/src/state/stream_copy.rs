//! Describes all that a stream has but its entries, as effects on another stream.

use super::group_writer::GroupWriter;
use super::stream::Stream;
use crate::format::{Effect, Tally};
use crate::types::{Id, StreamPolicy};

/// An upper bound on a record of a group or an idempotency key, without its names.
const RECORD_BYTES: u64 = 48;

impl Stream {
    /// The number of records that [`describe_as`](Self::describe_as) may write. It takes no
    /// longer than going through `most` of them would, and stops counting there.
    pub fn record_count(&self, most: u64) -> u64 {
        let policies = self.policies.as_ref().map_or(0, |it| it.own_by_group.len() as u64);
        let groups = self.groups.values().take(most as usize);
        let groups = groups.map(|group| 1 + group.consumer_count() + group.rows.len() as u64);
        self.idempotency_keys.key_count() + policies + groups.sum::<u64>()
    }

    /// An upper bound on the size of those records, which repeat names.
    pub fn record_bytes(&self) -> u64 {
        let groups = self.groups.iter().map(|(name, group)| {
            let consumer = group.consumers().map(|it| it.name.len()).max().unwrap_or(0);
            let records = 2 + group.consumer_count() + group.rows.len() as u64;
            // A redriven entry has a second record.
            let records = if group.redriven_bytes() > 0 { 2 * records } else { records };
            let bytes = records.saturating_mul(RECORD_BYTES + (name.len() + consumer) as u64);
            bytes.saturating_add(group.redriven_bytes())
        });
        let keys = self.idempotency_keys.producers_after(None).flat_map(|(producer, keys)| {
            keys.iter().map(|(key, _)| RECORD_BYTES + (producer.len() + key.len()) as u64)
        });
        groups.chain(keys).fold(0, u64::saturating_add)
    }

    /// The encoded effects that give the stream numbered `stream` this one's idempotency keys,
    /// groups, policies and expiry time. It has this one's live entries from the ordinal `head` on.
    /// `unread` counts the live entries from an ordinal on.
    pub fn describe_as<E>(
        &self,
        stream: u64,
        head: u64,
        mut unread: impl FnMut(u64) -> Result<u64, E>,
    ) -> Result<Vec<u8>, E> {
        let mut out = Vec::new();
        for (producer, keys) in self.idempotency_keys.producers_after(None) {
            for &(ref key, id) in keys {
                Effect::PutIdempotencyKey { stream, producer, key, id }.encode(&mut out);
            }
        }
        for (name, group) in &self.groups {
            let mut tally = Tally::default();
            if group.tally.is_placed() {
                tally.position = head + self.len().saturating_sub(unread(group.tally.position)?);
            }
            let mut writer = GroupWriter::with_tally(stream, name, group, tally, &mut out);
            group.consumers().for_each(|consumer| writer.consumer(consumer));
            writer.rows(group.rows.iter_from(&Id::MIN));
        }
        if let Some(policies) = &self.policies {
            if policies.own != StreamPolicy::new() {
                Effect::SetPolicy { stream, policy: policies.own.clone() }.encode(&mut out);
            }
            for (group, policy) in &policies.own_by_group {
                Effect::SetGroupPolicy { stream, group, policy: policy.clone() }.encode(&mut out);
            }
        }
        if let at @ Some(_) = self.header.expires_at {
            Effect::SetExpiry { object: stream, at }.encode(&mut out);
        }
        Ok(out)
    }
}
