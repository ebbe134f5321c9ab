//! The arguments that claim, release and list pending entries.

use std::ops::RangeBounds;
use std::time::{Duration, SystemTime};

use super::{Id, IdRange, Name};

/// Options of [`Consumer::claim`](crate::Consumer::claim).
#[derive(Debug, Clone)]
#[must_use]
pub struct ClaimOptions {
    pub(crate) min_idle: Duration,
    pub(crate) idle: Option<Duration>,
    pub(crate) delivered_at: Option<SystemTime>,
    pub(crate) deliveries: Option<u64>,
    pub(crate) force: bool,
    pub(crate) ids_only: bool,
    pub(crate) advance_cursor: Option<Id>,
}

impl ClaimOptions {
    /// Claims only entries that were released or have been idle for `min_idle`.
    pub fn new(min_idle: Duration) -> Self {
        Self {
            min_idle,
            idle: None,
            delivered_at: None,
            deliveries: None,
            force: false,
            ids_only: false,
            advance_cursor: None,
        }
    }

    /// Dates the delivery this long ago.
    pub fn idle(self, idle: Duration) -> Self {
        Self { idle: Some(idle), delivered_at: None, ..self }
    }

    /// Dates the delivery at `time`, or now if that is sooner.
    pub fn delivered_at(self, time: SystemTime) -> Self {
        Self { idle: None, delivered_at: Some(time), ..self }
    }

    /// Sets the delivery count, rather than add one to it.
    pub fn deliveries(self, count: u64) -> Self {
        Self { deliveries: Some(count), ..self }
    }

    /// Also claims live entries that are not pending.
    pub fn force(self) -> Self {
        Self { force: true, ..self }
    }

    /// Returns no entries, and does not count a delivery.
    pub fn ids_only(self) -> Self {
        Self { ids_only: true, ..self }
    }

    /// Moves the group's cursor to `id`, if that is forward.
    pub fn advance_cursor(self, id: Id) -> Self {
        Self { advance_cursor: Some(id), ..self }
    }
}

/// Options of [`Consumer::auto_claim`](crate::Consumer::auto_claim).
#[derive(Debug, Clone)]
#[must_use]
pub struct AutoClaimOptions {
    pub(crate) claim: ClaimOptions,
    pub(crate) start: Id,
    pub(crate) count: usize,
}

impl AutoClaimOptions {
    /// Claims up to 100 entries that were released or have been idle for `min_idle`.
    pub fn new(min_idle: Duration) -> Self {
        Self { claim: ClaimOptions::new(min_idle), start: Id::MIN, count: 100 }
    }

    /// Starts at this pending ID, such as the last pass's [`next`](crate::AutoClaimed::next).
    pub fn start(self, start: Id) -> Self {
        Self { start, ..self }
    }

    /// Claims or drops at most `count` entries, and examines at most ten times as many.
    pub fn count(self, count: usize) -> Self {
        Self { count, ..self }
    }

    /// Returns no entries, and does not count a delivery.
    pub fn ids_only(self) -> Self {
        Self { claim: self.claim.ids_only(), ..self }
    }
}

/// Why a consumer gives an entry back, which decides its delivery count.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub enum Release {
    /// It was not tried: the count goes down by one.
    Silent,
    /// It was tried and failed: the count stays.
    Fail,
    /// It can never succeed: the count becomes `i64::MAX`.
    Fatal,
}

/// Options of [`Group::release_with`](crate::Group::release_with).
#[derive(Debug, Clone)]
#[must_use]
pub struct ReleaseOptions {
    pub(crate) reason: Release,
    pub(crate) deliveries: Option<u64>,
    pub(crate) force: bool,
}

impl ReleaseOptions {
    /// Releases pending entries for `reason`.
    pub fn new(reason: Release) -> Self {
        Self { reason, deliveries: None, force: false }
    }

    /// Sets the delivery count, whatever the reason.
    pub fn deliveries(self, count: u64) -> Self {
        Self { deliveries: Some(count), ..self }
    }

    /// Also releases live entries that are not pending, which makes them so.
    pub fn force(self) -> Self {
        Self { force: true, ..self }
    }
}

/// Which pending entries [`Group::pending`](crate::Group::pending) lists.
#[derive(Debug, Clone)]
#[must_use]
pub struct PendingQuery {
    pub(crate) count: usize,
    pub(crate) range: IdRange,
    pub(crate) min_idle: Duration,
    pub(crate) consumer: Option<Name>,
}

impl PendingQuery {
    /// The first `count`, by ID.
    pub fn new(count: usize) -> Self {
        Self { count, range: IdRange::new(..), min_idle: Duration::ZERO, consumer: None }
    }

    /// Only those in `range`.
    pub fn range(self, range: impl RangeBounds<Id>) -> Self {
        Self { range: IdRange::new(range), ..self }
    }

    /// Only those that were released or have been idle this long.
    pub fn min_idle(self, min_idle: Duration) -> Self {
        Self { min_idle, ..self }
    }

    /// Only those that this consumer owns.
    pub fn consumer(self, name: impl AsRef<[u8]>) -> Self {
        Self { consumer: Some(Name::new(name)), ..self }
    }
}
