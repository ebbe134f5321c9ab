//! Strings and collections: their operations as plain data, and how those are made and run.
//! `model/value.rs` says what they should do.

mod execute;
mod generate;
mod memory;
mod scenes;

use std::ops::Range;

use thalweg::collections::End;

pub use self::execute::{describe_offline, on_value, pop_of, popped, set_options};
pub use self::generate::{KINDS, VALUE_KEYS, batch_step, waiting_pop};
use crate::op::{Key, Millis, Name};

/// The numbers of some elements, which [`element`] turns into bytes.
pub type Elements = Range<u32>;

#[derive(Debug, Clone)]
pub enum ValueOp {
    /// The type, expiry time and contents.
    Describe,

    /// Unless `replaces`, a key of another type is an error.
    Set {
        text: Text,
        expiry: Expiry,
        replaces: bool,
    },
    Increment(i64),
    /// At an offset, or at the end.
    Write(Option<usize>, Text),
    RemoveString,

    PutFields(Elements, Text),
    IncrementField(u32, i64),
    RemoveFields(Elements),

    Push(End, Elements),
    Pop(End, usize),
    /// From the front of this list to the back of another.
    Pass(Name),
    SetElement(usize, u32),
    /// Before the first element that equals `pivot`.
    Insert {
        pivot: u32,
        element: u32,
    },
    RemoveEqual(u32),
    /// Keeps these indexes.
    Trim(Range<usize>),
    /// Replaces whatever the key holds with a list of a collection's elements, sorted by their bytes.
    StoreSorted(Name),

    AddMembers(Elements),
    RemoveMembers(Elements),
    MoveMember(u32, Name),
    /// Replaces whatever the key holds with the union of two sets.
    StoreUnion([Name; 2]),

    /// Each member's score is its number times this, modulo a prime.
    PutScores(Elements, u32),
    RemoveScored(Elements),
    RemoveRanks(Range<usize>),
    PopScored(End, usize),
    /// Replaces whatever the key holds with these ranks of a sorted set.
    StoreRanks(Name, Range<usize>),

    // These take a stream too.
    Expire(Millis),
    Persist,
    Rename {
        to: Name,
        replaces: bool,
    },
    Move(usize),
    Copy {
        to: Key,
        replaces: bool,
    },
    /// Restores under `to` what a dump of the key gives.
    Restore {
        to: Name,
        replaces: bool,
    },
    /// Puts a stream that suits it before this one, which gains so many entries.
    Prepend(Name, u64),
}

#[derive(Debug, Clone, Copy)]
pub enum Expiry {
    Never,
    After(Millis),
    Keep,
}

/// The recipe for a string. One of no stated length is a number, so that it can be incremented.
#[derive(Debug, Clone, Copy)]
pub struct Text {
    pub seed: u32,
    pub len: Option<usize>,
}

impl Text {
    pub fn bytes(self) -> Vec<u8> {
        let Some(len) = self.len else { return (self.seed % 1000).to_string().into_bytes() };
        let word = format!("<{}>", self.seed);
        let mut bytes = word.repeat(len / word.len() + 1).into_bytes();
        bytes.truncate(len);
        bytes
    }
}

/// The first few are integers, which sets keep apart, and a few are too long for a tree's node.
pub fn element(number: u32) -> Vec<u8> {
    match number {
        0..6 => number.to_string().into_bytes(),
        _ if number % 50 == 7 => format!("e{number:0300}").into_bytes(),
        _ => format!("e{number:0width$}", width = number as usize % 5 * 6).into_bytes(),
    }
}

pub fn score(member: u32, factor: u32) -> u32 {
    member * factor % 101
}

impl ValueOp {
    /// Whether it always adds to the values, unless it is refused.
    pub fn grows(&self) -> bool {
        use ValueOp::{AddMembers, Increment, IncrementField, Push, PutFields, PutScores, Set};
        matches!(
            self,
            Set { .. }
                | Increment(_)
                | PutFields(..)
                | IncrementField(..)
                | Push(..)
                | AddMembers(_)
                | PutScores(..)
        )
    }

    /// Whether it must work however much memory the values take.
    pub fn needs_no_memory(&self) -> bool {
        use ValueOp::*;
        !self.grows()
            && !matches!(
                self,
                Write(..)
                    | Pass(_)
                    | SetElement(..)
                    | Insert { .. }
                    | StoreSorted(_)
                    | MoveMember(..)
                    | StoreUnion(_)
                    | StoreRanks(..)
                    | Copy { .. }
                    | Restore { .. }
                    | Prepend(..)
            )
    }
}
