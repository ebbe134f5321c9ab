//! Numbers that follow from a seed, so that a simulation can repeat a run.

use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};

pub struct Random {
    seed: u64,
    drawn: u64,
}

impl Random {
    pub fn new(seed: u64) -> Self {
        Self { seed, drawn: 0 }
    }

    pub fn next(&mut self) -> u64 {
        self.drawn += 1;
        BuildHasherDefault::<DefaultHasher>::new().hash_one((self.seed, self.drawn))
    }
}
