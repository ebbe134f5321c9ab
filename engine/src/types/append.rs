//! The options of appends, and of the calls that set a stream's last ID and idempotency window.

use std::time::{Duration, SystemTime};

use super::{Id, Name, Trim};

/// The ID that an append gives its entry.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum NewId {
    /// The current time, or the next ID if the clock is behind the stream.
    #[default]
    Auto,
    /// These milliseconds, with the next free sequence number.
    AutoSequence(u64),
    /// Exactly this ID.
    Exact(Id),
}

/// Options of [`Stream::append_with`](crate::Stream::append_with).
#[derive(Debug, Clone, Default)]
#[must_use]
pub struct AppendOptions {
    pub(crate) id: NewId,
    pub(crate) existing_only: bool,
    pub(crate) trim: Option<Trim>,
    pub(crate) idempotency: Option<(Name, Option<Name>)>,
    pub(crate) appended_at: Option<SystemTime>,
    pub(crate) uses_reserve: bool,
}

impl AppendOptions {
    /// A plain append: a generated ID, on a stream that is created if need be.
    pub fn new() -> Self {
        Self::default()
    }

    /// Sets the entry's ID.
    pub fn id(self, id: NewId) -> Self {
        Self { id, ..self }
    }

    /// Fails with [`Error::NoSuchStream`](crate::Error::NoSuchStream) rather than create the stream.
    pub fn existing_only(self) -> Self {
        Self { existing_only: true, ..self }
    }

    /// Trims after the append, in the same commit.
    pub fn trim(self, trim: Trim) -> Self {
        Self { trim: Some(trim), ..self }
    }

    /// Appends nothing if `producer` has lately appended with the same `key`,
    /// and reports the first ID instead. The ID must be [`NewId::Auto`].
    pub fn idempotent(self, producer: impl AsRef<[u8]>, key: impl AsRef<[u8]>) -> Self {
        Self { idempotency: Some((Name::new(producer), Some(Name::new(key)))), ..self }
    }

    /// As [`idempotent`](Self::idempotent), with the entry's fields, in any order, as the key.
    pub fn idempotent_by_content(self, producer: impl AsRef<[u8]>) -> Self {
        Self { idempotency: Some((Name::new(producer), None)), ..self }
    }

    /// Lets the append use the space that is reserved for trims and deletes, so that it works
    /// on a full disk as they do. It is meant for small and rare entries, such as the audit
    /// record of a trim: once the reserve is used up, trims fail too. A
    /// [quota](crate::StreamPolicy::quota) still applies.
    pub fn use_reserve(self) -> Self {
        Self { uses_reserve: true, ..self }
    }

    /// Backdates the entry for retention by age, as an import does. The time is clamped to lie
    /// between the stream's previous append and now.
    pub fn appended_at(self, time: SystemTime) -> Self {
        Self { appended_at: Some(time), ..self }
    }
}

/// Options of [`Stream::set_last_id`](crate::Stream::set_last_id).
#[derive(Debug, Clone, Default)]
#[must_use]
pub struct LastIdOptions {
    pub(crate) entries_added: Option<u64>,
    pub(crate) max_deleted: Option<Id>,
}

impl LastIdOptions {
    /// Leaves the counters as they are.
    pub fn new() -> Self {
        Self::default()
    }

    /// Sets the count of entries ever added.
    pub fn entries_added(self, count: u64) -> Self {
        Self { entries_added: Some(count), ..self }
    }

    /// Sets the highest deleted ID, unless `id` is `0-0`.
    pub fn max_deleted(self, id: Id) -> Self {
        Self { max_deleted: Some(id), ..self }
    }
}

/// Options of [`Stream::configure_idempotency`](crate::Stream::configure_idempotency).
#[derive(Debug, Clone, Default)]
#[must_use]
pub struct IdempotencyOptions {
    pub(crate) duration: Option<Duration>,
    pub(crate) keys_per_producer: Option<u32>,
}

impl IdempotencyOptions {
    /// Leaves the window as it is.
    pub fn new() -> Self {
        Self::default()
    }

    /// Sets how long a key is remembered, in whole seconds from one second to one day.
    pub fn duration(self, duration: Duration) -> Self {
        Self { duration: Some(duration), ..self }
    }

    /// Sets how many keys are remembered for each producer, from 1 to 10,000.
    pub fn keys_per_producer(self, keys: u32) -> Self {
        Self { keys_per_producer: Some(keys), ..self }
    }
}
