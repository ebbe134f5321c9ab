//! The section "Encodings".

use std::ops::Range;

use crate::formats::contents::{Bytes, Id};

/// The bytes that are left to read.
pub struct Input<'a>(pub &'a [u8]);

#[derive(Debug, Clone, PartialEq)]
pub struct Span {
    pub ordinals: Range<u64>,
    pub first: Id,
    pub last: Id,
    pub last_time: u64,
}

impl Span {
    pub fn through(&self, later: &Span) -> Span {
        Span { ordinals: self.ordinals.start..later.ordinals.end, first: self.first, ..*later }
    }
}

impl<'a> Input<'a> {
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn take(&mut self, count: u64) -> &'a [u8] {
        self.0.split_off(..count as usize).expect("the input ends too soon")
    }

    /// A little-endian integer of `width` bytes.
    pub fn fixed(&mut self, width: u64) -> u64 {
        self.take(width).iter().rfold(0, |value, byte| value << 8 | u64::from(*byte))
    }

    pub fn varint(&mut self) -> u64 {
        let byte = self.fixed(1);
        if byte < 0x80 { byte } else { byte & 0x7f | self.varint() << 7 }
    }

    /// In two's complement.
    pub fn signed(&mut self) -> u64 {
        let stored = self.varint();
        [stored / 2, !(stored / 2)][stored as usize % 2]
    }

    pub fn flag(&mut self) -> bool {
        [false, true][self.varint() as usize]
    }

    pub fn bytes(&mut self) -> Bytes {
        let length = self.varint();
        self.take(length).to_vec()
    }

    pub fn optional(&mut self) -> Option<u64> {
        self.flag().then(|| self.varint())
    }

    pub fn id(&mut self) -> Id {
        (self.varint(), self.varint())
    }

    pub fn ids(&mut self, count: u64) -> Vec<Id> {
        let mut previous: Id = (0, 0);
        let next = |_| {
            let (ms, sequence) = self.id();
            let base = if ms == 0 { previous.1 } else { 0 };
            previous = (previous.0.wrapping_add(ms), base.wrapping_add(sequence));
            previous
        };
        (0..count).map(next).collect()
    }

    /// A first ordinal and a count.
    pub fn run(&mut self) -> Range<u64> {
        let first = self.varint();
        first..first + self.varint()
    }

    pub fn span(&mut self) -> Span {
        Span { ordinals: self.run(), first: self.id(), last: self.id(), last_time: self.varint() }
    }

    /// A count, then that many items.
    pub fn list<T>(&mut self, item: impl Fn(&mut Self) -> T) -> Vec<T> {
        (0..self.varint()).map(|_| item(self)).collect()
    }
}

pub fn crc(parts: &[&[u8]]) -> u64 {
    crc32fast::hash(&parts.concat()).into()
}
