//! A column's values, decoded and ready to be copied into rows.

use std::borrow::Cow;

use super::cell::Cell;

/// A buffer of values ends with this much padding, so that a slot can be loaded from any of them.
pub(super) const SLOT_BYTES: usize = 16;

/// A short value as a row has it, which is its length and its bytes, and then anything. It is
/// copied whole, which needs no call. For a longer value it has [`LONG`] and a cell.
#[derive(Clone, Copy)]
#[repr(transparent)]
pub(super) struct Slot(pub [u8; SLOT_BYTES]);

const LONG: u8 = 0x80;

pub(super) struct Values<'a> {
    pub slots: Vec<Slot>,
    /// What the slots of long values refer to.
    pub bytes: Cow<'a, [u8]>,
}

impl Slot {
    #[inline]
    pub fn new(bytes: &[u8], cell: Cell) -> Self {
        let chunk = bytes.get(cell.start as usize..).and_then(<[u8]>::first_chunk);
        let bits = match chunk.filter(|_| (cell.len as usize) < SLOT_BYTES) {
            Some(chunk) => u128::from_le_bytes(*chunk) << 8 | u128::from(cell.len),
            None => u128::from(cell.len) << 64 | u128::from(cell.start) << 32 | u128::from(LONG),
        };
        Self(bits.to_le_bytes())
    }

    /// The value's cell, if it is long.
    #[inline(always)]
    pub fn long(&self) -> Option<Cell> {
        (self.0[0] == LONG).then(|| {
            let bits = u128::from_le_bytes(self.0);
            Cell { start: (bits >> 32) as u32, len: (bits >> 64) as u32 }
        })
    }
}

impl<'a> Values<'a> {
    pub fn new(bytes: Cow<'a, [u8]>, cells: &[Cell]) -> Self {
        Self { slots: cells.iter().map(|cell| Slot::new(&bytes, *cell)).collect(), bytes }
    }

    /// At least the size of the values in rows.
    pub fn most_bytes(&self) -> u64 {
        let long = self.slots.iter().filter_map(Slot::long).map(|it| u64::from(it.len));
        (self.slots.len() * SLOT_BYTES) as u64 + long.sum::<u64>()
    }
}
