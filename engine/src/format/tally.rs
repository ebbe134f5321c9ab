//! A group's tally: how many entries have gone which way since it was created.

use super::codec::{Decoded, Decoder, Put};

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) struct Tally {
    /// The ordinal that follows the group's cursor, or [`UNPLACED`](Self::UNPLACED).
    pub position: u64,
    /// The entries that were removed before delivery, less the dead ones from `position` on.
    pub loss_offset: i64,
    pub delivered: u64,
    pub redelivered: u64,
    pub acked: u64,
    pub dead_lettered: u64,
}

impl Tally {
    /// The position of a cursor that is above the stream's last ID, or has not been looked up. No
    /// entry lies past it.
    pub const UNPLACED: u64 = u64::MAX;

    pub fn is_placed(&self) -> bool {
        self.position != Self::UNPLACED
    }

    pub(super) fn encode(&self, out: &mut Vec<u8>) {
        out.put_optional(self.is_placed().then_some(self.position));
        out.put_varint(self.loss_offset.cast_unsigned());
        out.put_varints([self.delivered, self.redelivered, self.acked, self.dead_lettered]);
    }

    pub(super) fn decode(input: &mut Decoder) -> Decoded<Self> {
        Ok(Self {
            position: input.optional()?.unwrap_or(Self::UNPLACED),
            loss_offset: input.varint()?.cast_signed(),
            delivered: input.quantity()?,
            redelivered: input.quantity()?,
            acked: input.quantity()?,
            dead_lettered: input.quantity()?,
        })
    }
}

impl Default for Tally {
    fn default() -> Self {
        Self {
            position: Self::UNPLACED,
            loss_offset: 0,
            delivered: 0,
            redelivered: 0,
            acked: 0,
            dead_lettered: 0,
        }
    }
}
