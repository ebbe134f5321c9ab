//! A hash map for keys made of numbers that the engine chose.

use std::collections::HashMap;
use std::hash::{BuildHasherDefault, Hasher};

/// Faster than the default map, and the same in every run. Not for keys that clients choose.
pub(crate) type NumberMap<K, V> = HashMap<K, V, NumberHashing>;

pub(crate) type NumberHashing = BuildHasherDefault<NumberHasher>;

#[derive(Default)]
pub(crate) struct NumberHasher(u64);

impl Hasher for NumberHasher {
    fn write(&mut self, bytes: &[u8]) {
        bytes.iter().for_each(|&byte| self.write_u64(byte.into()));
    }

    #[inline]
    fn write_u64(&mut self, number: u64) {
        self.0 = (self.0 ^ number).wrapping_mul(0x9e37_79b9_7f4a_7c15).rotate_left(26);
    }

    #[inline]
    fn write_usize(&mut self, number: usize) {
        self.write_u64(number as u64);
    }

    #[inline]
    fn finish(&self) -> u64 {
        self.0
    }
}
