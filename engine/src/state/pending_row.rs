//! A pending row, and what a group's indexes keep of it.

use super::sorted::{Keyed, Summary};
use crate::types::Id;
use crate::types::time::Millis;

pub(super) const RELEASED: u32 = u32::MAX;

/// One row of a group's pending entries list (PEL): an entry that was delivered and has not
/// been acknowledged.
#[derive(Debug, Clone, Copy)]
pub(crate) struct PendingRow {
    pub id: Id,
    /// When it was last delivered; 0 once released.
    pub time: Millis,
    pub deliveries: u64,
    /// Breaks ties in delivery order between rows that have the same `time`.
    pub order: u64,
    /// Whether its entry is known to be gone. This is not stored.
    pub is_dangling: bool,
    /// The owner's index in `Group::consumers`, or [`RELEASED`].
    pub(super) owner: u32,
    /// Whether it has changed since the last checkpoint.
    pub(super) is_dirty: bool,
    /// Whether the PEL journal has a row with this ID.
    pub(super) is_journaled: bool,
}

impl PendingRow {
    pub fn is_released(&self) -> bool {
        self.owner == RELEASED
    }

    pub fn least(&self) -> Least {
        Least { rank: self.delivery_order().rank, deliveries: self.deliveries }
    }

    pub(super) fn delivery_order(&self) -> DeliveryOrder {
        let rank = if self.is_released() { 0 } else { self.time.saturating_add(1) };
        DeliveryOrder { rank, order: self.order, id: self.id }
    }

    /// Whether `next` can follow this row in a single `PutPending` effect.
    pub(super) fn is_followed_by(&self, next: &PendingRow) -> bool {
        (self.owner, self.time, self.deliveries, self.order + 1)
            == (next.owner, next.time, next.deliveries, next.order)
    }
}

impl Keyed for PendingRow {
    type Key = Id;

    fn key(&self) -> Id {
        self.id
    }
}

/// A row's place in delivery order: released rows first, then by time.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct DeliveryOrder {
    pub rank: u64,
    pub order: u64,
    pub id: Id,
}

impl Keyed for DeliveryOrder {
    type Key = Self;

    fn key(&self) -> Self {
        *self
    }
}

/// The earliest delivery and the fewest deliveries among some rows. With these a search for rows
/// that are idle, or that are not spent, can pass over a whole chunk of an index.
#[derive(Debug, Clone, Copy)]
pub(crate) struct Least {
    /// As in [`DeliveryOrder`].
    rank: u64,
    pub deliveries: u64,
}

impl Least {
    /// Whether any of the rows has been left alone long enough to be claimed.
    pub fn is_idle(self, min_idle: u64, now: Millis) -> bool {
        self.rank.checked_sub(1).is_none_or(|time| now.saturating_sub(time) >= min_idle)
    }
}

impl Summary for Least {
    const OF_NOTHING: Self = Self { rank: u64::MAX, deliveries: u64::MAX };

    fn merge(self, other: Self) -> Self {
        Self { rank: self.rank.min(other.rank), deliveries: self.deliveries.min(other.deliveries) }
    }
}
