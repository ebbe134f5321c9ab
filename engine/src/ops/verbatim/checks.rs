//! What can be restored. None of this needs a store, so a file can be judged before it is loaded.

use std::time::Duration;

use super::model::{Counters, GroupState, Idempotency, IdempotencyRecord, StreamState};
use super::page::Page;
use super::value::Value;
use crate::error::{Error, Result};
use crate::format::IdempotencyWindow;
pub use crate::ops::groups::MAX_NAME_BYTES;
use crate::ops::streams::{check_names, window_of};
use crate::ops::values::check_length;
use crate::types::Id;

/// The most [bytes](super::Dump::bytes) of a key that is dumped or that a client restores.
pub const MAX_DUMP_BYTES: usize = 128 << 20;
pub(super) const TOO_LARGE: Error = Error::InvalidArgument(
    "the key is too large to dump or restore: the limit is 128 MiB, for all restores and stream \
     copies in a transaction",
);

/// Whether a restore failed because of its data, so that the next key may well succeed.
pub fn is_refusal(error: &Error) -> bool {
    matches!(
        error,
        Error::InvalidArgument(_)
            | Error::EntryTooLarge { .. }
            | Error::IdTooSmall
            | Error::BelowNewestEntry
            | Error::BelowLength
    )
}

pub(super) fn check_name(name: &[u8]) -> Result<()> {
    if name.len() > MAX_NAME_BYTES {
        return Err(Error::InvalidArgument("a group or consumer name is over the limit of 64 KiB"));
    }
    Ok(())
}

impl Value {
    pub(crate) fn check(&self) -> Result<()> {
        match self {
            Self::String(string) => check_length(string.len()),
            Self::List(items) | Self::Set(items) => {
                items.iter().try_for_each(|item| check_length(item.len()))
            }
            Self::Hash(items) | Self::SortedSet(items) if items.len() % 2 == 1 => {
                Err(Error::InvalidArgument("a field lacks its value, or a member its score"))
            }
            Self::SortedSet(items) if items.scores().any(|(_, score)| score.is_nan()) => {
                Err(Error::InvalidArgument("a score is not a number"))
            }
            Self::SortedSet(items) => items.scores().try_for_each(|it| check_length(it.0.len())),
            Self::Hash(items) => {
                items.pairs().try_for_each(|it| check_length(it.0.len() + it.1.len()))
            }
        }
    }
}

impl Page {
    /// Checks that the entries can follow `last_id`, and that none is over `limit` bytes.
    pub(crate) fn check(&self, mut last_id: Id, limit: usize) -> Result<()> {
        for (id, fields) in self.packed() {
            if id <= last_id {
                return Err(Error::IdTooSmall);
            } else if fields.count == 0 {
                return Err(Error::InvalidArgument("an entry needs at least one field"));
            } else if fields.bytes() > limit {
                return Err(Error::EntryTooLarge { bytes: fields.bytes(), limit });
            }
            last_id = id;
        }
        Ok(())
    }
}

impl StreamState {
    /// Checks that it can belong to a stream of `len` entries, the last of which is `newest`.
    pub(crate) fn check(&self, len: u64, newest: Option<Id>) -> Result<()> {
        if newest > Some(self.counters.last_id) {
            return Err(Error::BelowNewestEntry);
        }
        self.counters.check(len)?;
        self.groups.iter().try_for_each(GroupState::check)?;
        self.idempotency.iter().try_for_each(Idempotency::check)
    }
}

impl Counters {
    pub(super) fn check(&self, len: u64) -> Result<()> {
        if self.entries_added < len { Err(Error::BelowLength) } else { Ok(()) }
    }
}

impl GroupState {
    pub(crate) fn check(&self) -> Result<()> {
        let consumers = self.consumers.iter().map(|consumer| &consumer.name);
        let owners = self.pending.iter().filter_map(|row| row.owner.as_ref());
        consumers.chain(owners).chain([&self.name]).try_for_each(|name| check_name(name))
    }
}

impl Idempotency {
    pub(crate) fn check(&self) -> Result<()> {
        self.window()?;
        self.records.iter().try_for_each(IdempotencyRecord::check)
    }

    pub(super) fn window(&self) -> Result<IdempotencyWindow> {
        window_of(Duration::from_secs(self.seconds.into()), self.keys_per_producer)
    }
}

impl IdempotencyRecord {
    pub(super) fn check(&self) -> Result<()> {
        check_names(&self.producer, &self.key)
    }
}
