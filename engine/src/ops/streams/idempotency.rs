//! Idempotency keys: the window, recording them and forgetting them.

use std::time::Duration;

use xxhash_rust::xxh3::{Xxh3Default, xxh3_64, xxh3_128_with_seed};

use crate::error::{Error, Result};
use crate::format::{Effect, IdempotencyWindow, Notice, PackedFields};
use crate::ops::exec::{Change, Op, Step};
use crate::state::DbKey;
use crate::types::{Id, Name};

pub(crate) fn window_of(duration: Duration, keys_per_producer: u32) -> Result<IdempotencyWindow> {
    let Ok(seconds @ 1..=86_400) = u32::try_from(duration.as_secs()) else {
        return Err(Error::InvalidArgument("idempotency keys last from one second to one day"));
    };
    if !(1..=10_000).contains(&keys_per_producer) {
        return Err(Error::InvalidArgument("a producer has from 1 to 10,000 idempotency keys"));
    }
    Ok(IdempotencyWindow { seconds, keys_per_producer })
}

/// Derives an idempotency key from an entry's fields, whatever their order. These keys are
/// stored, so this function is part of the on-disk format. They are the keys that Redis derives,
/// so a repeat is still detected after its stream has moved between the two.
pub(in crate::ops) fn content_key(fields: PackedFields) -> Name {
    let (mut sums, mut xors) = ([0_u64; 2], [0_u64; 2]);
    let mut hasher = Xxh3Default::new();
    for (name, value) in fields.pairs() {
        hasher.reset();
        hasher.update(name);
        hasher.update(&(name.len() as u64).to_le_bytes());
        hasher.update(value);
        let hash = hasher.digest128();
        for (half, bits) in [hash as u64, (hash >> 64) as u64].into_iter().enumerate() {
            sums[half] = sums[half].wrapping_add(bits);
            xors[half] ^= bits;
        }
    }
    let halves = [sums[0] ^ xors[1].rotate_left(1), sums[1] ^ xors[0].rotate_left(1)];
    Name::new(halves.map(u64::to_le_bytes).as_flattened())
}

/// The key that earlier releases derived. It is only looked up, because a store that one of them
/// wrote may still remember it.
pub(super) fn earlier_content_key(fields: PackedFields) -> Name {
    let hashes = fields.pairs().map(|(name, value)| xxh3_128_with_seed(value, xxh3_64(name)));
    Name::new(hashes.fold(0, u128::wrapping_add).to_le_bytes())
}

pub(in crate::ops) fn check_names(producer: &[u8], key: &[u8]) -> Result<()> {
    if producer.is_empty() || key.is_empty() {
        return Err(Error::InvalidArgument("a producer and its idempotency key cannot be empty"));
    }
    Ok(())
}

impl Op<'_> {
    pub fn configure_idempotency(
        &mut self,
        key: &DbKey,
        duration: Option<Duration>,
        keys: Option<u32>,
    ) -> Step<()> {
        let stream = self.require_stream(key)?;
        let old = self.state[stream].window;
        let duration = duration.unwrap_or(Duration::from_secs(old.seconds.into()));
        let window = window_of(duration, keys.unwrap_or(old.keys_per_producer))?;
        if window != old {
            self.admit(Change::Small, 0)?;
            self.emit(Effect::SetWindow { stream, window })?;
            self.count_changes(1);
        }
        Ok(())
    }

    pub fn record_idempotency(
        &mut self,
        stream_key: &DbKey,
        producer: &[u8],
        key: &[u8],
        id: Id,
    ) -> Step<()> {
        check_names(producer, key)?;
        let stream = self.require_stream(stream_key)?;
        self.reader.locate(&self.state[stream], id)?.ok_or(Error::NoSuchEntry(id))?;
        match self.state[stream].idempotency_keys.get(producer, key) {
            Some(known) if known == id => return Ok(()),
            Some(_) => return Err(Error::IdempotencyConflict.into()),
            None => {}
        }
        self.admit(Change::Append, producer.len() + key.len())?;
        self.emit(Effect::PutIdempotencyKey { stream, producer, key, id })?;
        self.count_changes(1);
        self.emit_notice(stream, Notice::IdempotencyRecorded { id })
    }

    pub(in crate::ops) fn forget_old_keys(&mut self, number: u64) -> Step<()> {
        let stream = &self.state[number];
        let now = self.believed_now();
        if stream.idempotency_keys.oldest().is_some_and(|oldest| stream.forgets_at(oldest) <= now) {
            let until = now - stream.forgets_at(0);
            self.admit(Change::Small, 0)?;
            self.emit(Effect::ExpireIdempotencyKeys { stream: number, until })?;
        }
        Ok(())
    }

    pub(in crate::ops) fn schedule_forgetting(&mut self, number: u64) {
        let stream = &self.state[number];
        if let Some(oldest) = stream.idempotency_keys.oldest() {
            let due = self.wall_time_of(stream.forgets_at(oldest));
            self.state.schedule(number, due.max(self.now.saturating_add(1000)));
        }
    }
}
