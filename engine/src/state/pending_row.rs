//! A pending row, and what a group's indexes keep of it.

use std::ops::RangeInclusive;

use super::sorted::{Keyed, Summary};
use crate::types::Id;
use crate::types::time::{LATEST, Millis};

pub(super) const RELEASED: u32 = u32::MAX;

/// One row of a group's pending entries list (PEL): an entry that was delivered and has not
/// been acknowledged.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) struct PendingRow {
    pub id: Id,
    /// When it was last delivered. Once released, when its back-off ends, or 0 if it has none.
    pub time: Millis,
    pub deliveries: u64,
    /// Breaks ties in delivery order between rows that have the same `time`.
    pub order: u64,
    /// The owner's index in `Group::consumers`, or [`RELEASED`].
    pub(super) owner: u32,
    pub marks: Marks,
}

/// What is known of a row besides its delivery. No index depends on these.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub(crate) struct Marks {
    /// Whether its entry is known to be gone. This is not stored.
    pub is_dangling: bool,
    /// Whether its group keeps its entry, because that was redriven.
    pub is_redriven: bool,
    /// Whether it has changed since the last checkpoint.
    pub(super) is_dirty: bool,
    /// Whether the PEL journal has a row with this ID.
    pub(super) is_journaled: bool,
}

impl PendingRow {
    pub fn is_released(&self) -> bool {
        self.owner == RELEASED
    }

    /// When it was last delivered; 0 once released.
    pub fn delivered_at(&self) -> Millis {
        if self.is_released() { 0 } else { self.time }
    }

    /// When its back-off ends, if it was released with one.
    pub fn backoff_end(&self) -> Option<Millis> {
        Some(self.time).filter(|time| self.is_released() && *time > 0)
    }

    pub fn least(&self) -> Least {
        let rank = if self.is_released() { 0 } else { self.time.saturating_add(1) };
        Least { rank, deliveries: self.deliveries, most_deliveries: self.deliveries }
    }

    pub(super) fn delivery_order(&self) -> DeliveryOrder {
        let rank = if self.is_released() { self.time.min(LATEST) } else { owned_rank(self.time) };
        DeliveryOrder { rank, order: self.order, id: self.id }
    }

    /// Whether `next` can follow this row in a run, or in a single `PutPending` effect.
    pub(super) fn is_followed_by(&self, next: &PendingRow) -> bool {
        (self.owner, self.time, self.deliveries, self.order + 1)
            == (next.owner, next.time, next.deliveries, next.order)
    }
}

/// A row's place in delivery order: the released rows by the end of their back-off, and then the
/// others by their time of delivery.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct DeliveryOrder {
    pub rank: u64,
    pub order: u64,
    pub id: Id,
}

/// The ranks from here on are those of owned rows.
pub(super) const FIRST_OWNED_RANK: u64 = LATEST + 1;

fn owned_rank(time: Millis) -> u64 {
    FIRST_OWNED_RANK + time.min(LATEST)
}

impl DeliveryOrder {
    /// The places of the released rows whose back-off ends within `times`.
    pub fn released(times: RangeInclusive<Millis>) -> RangeInclusive<Self> {
        Self::between(*times.start(), LATEST.min(*times.end()))
    }

    /// The places of the rows that were delivered within `times`.
    pub fn owned(times: RangeInclusive<Millis>) -> RangeInclusive<Self> {
        Self::between(owned_rank(*times.start()), owned_rank(*times.end()))
    }

    fn between(first: u64, last: u64) -> RangeInclusive<Self> {
        Self { rank: first, order: 0, id: Id::MIN }..=Self {
            rank: last,
            order: u64::MAX,
            id: Id::MAX,
        }
    }
}

impl Keyed for DeliveryOrder {
    type Key = Self;

    fn key(&self) -> Self {
        *self
    }
}

/// The earliest delivery among some rows, and the bounds of their delivery counts. With these a
/// search for rows that are idle, spent or not spent can pass over a whole chunk of an index.
#[derive(Debug, Clone, Copy)]
pub(crate) struct Least {
    /// 0 for a released row, and otherwise one more than the time of delivery.
    rank: u64,
    pub deliveries: u64,
    pub most_deliveries: u64,
}

impl Least {
    pub fn has_released(self) -> bool {
        self.rank == 0
    }

    /// Whether any of the rows has been left alone long enough to be claimed.
    pub fn is_idle(self, min_idle: u64, now: Millis) -> bool {
        self.rank.checked_sub(1).is_none_or(|time| now.saturating_sub(time) >= min_idle)
    }
}

impl Summary for Least {
    const OF_NOTHING: Self = Self { rank: u64::MAX, deliveries: u64::MAX, most_deliveries: 0 };

    fn merge(self, other: Self) -> Self {
        Self {
            rank: self.rank.min(other.rank),
            deliveries: self.deliveries.min(other.deliveries),
            most_deliveries: self.most_deliveries.max(other.most_deliveries),
        }
    }
}
