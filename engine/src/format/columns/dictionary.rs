//! Finds the repeated values of a column.

use xxhash_rust::xxh3::xxh3_64;

use super::cell::Cell;

/// A value that is not found in this many slots is added again. That only wastes space, and it
/// bounds the time that values which were chosen to collide can take.
const MAX_PROBES: usize = 8;
/// The rest of a longer value is not hashed. Few such values repeat, and zstd finds those that do.
const HASHED_BYTES: usize = 128;

#[derive(Default)]
pub(super) struct Dictionary {
    /// The distinct values, in the order they first occur.
    pub words: Vec<Cell>,
    /// For each value, the index of its word.
    pub codes: Vec<u32>,
    /// A hash table of codes plus one.
    slots: Vec<u32>,
}

impl Dictionary {
    /// Makes this the dictionary of `cells`. Returns false if that takes more than `max_words`.
    pub fn build(&mut self, bytes: &[u8], cells: &[Cell], max_words: usize) -> bool {
        self.words.clear();
        self.codes.clear();
        self.slots.clear();
        self.slots.resize((2 * max_words).next_power_of_two(), 0);
        let mut previous = None;
        for &cell in cells {
            let value = cell.of(bytes);
            let code = match previous {
                Some((last, code)) if last == value => code,
                _ => self.code_of(bytes, cell),
            };
            if self.words.len() > max_words {
                return false;
            }
            self.codes.push(code);
            previous = Some((value, code));
        }
        true
    }

    fn code_of(&mut self, bytes: &[u8], cell: Cell) -> u32 {
        let (value, mask) = (cell.of(bytes), self.slots.len() - 1);
        let home = xxh3_64(&value[..value.len().min(HASHED_BYTES)]) as usize & mask;
        let new_code = self.words.len() as u32;
        for at in home..home + MAX_PROBES {
            let slot = &mut self.slots[at & mask];
            match slot.checked_sub(1) {
                Some(code) if self.words[code as usize].of(bytes) == value => return code,
                Some(_) => {}
                None => {
                    *slot = new_code + 1;
                    break;
                }
            }
        }
        self.words.push(cell);
        new_code
    }
}
