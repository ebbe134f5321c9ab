//! A bounded part of one value.
//!
//! It is copied under the lock. Sharing a long string instead would make the next write to it
//! copy all of it.

use super::KeySummary;
use crate::ops::exec::{Op, Step};
use crate::state::{DbKey, Held};

/// The part of a value to copy.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Window {
    /// The rank of a collection's first element, or the offset of a string's first byte.
    pub start: usize,
    /// The most elements of a collection.
    pub elements: usize,
    /// The most bytes of each field, member or element.
    pub element_bytes: usize,
    /// The most bytes of a string.
    pub string_bytes: usize,
}

/// A part of a value, and the whole of it in brief, at one moment.
#[derive(Debug, Clone, PartialEq)]
pub struct Excerpt {
    /// The whole value.
    pub summary: KeySummary,
    /// What is in the window.
    pub contents: Contents,
}

/// What a window holds.
#[derive(Debug, Clone, PartialEq)]
pub enum Contents {
    /// Bytes of a string.
    Bytes(Vec<u8>),
    /// Elements of a collection, in its own order.
    Elements(Vec<Element>),
}

/// An element of a collection of any type.
#[derive(Debug, Clone, PartialEq)]
pub struct Element {
    /// Its name, in a hash.
    pub field: Option<Clipped>,
    /// The field's value, the list's element or the member.
    pub value: Clipped,
    /// Its score, in a sorted set.
    pub score: Option<f64>,
}

/// The start of some bytes.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Clipped {
    /// As many as the window allows.
    pub start: Vec<u8>,
    /// How many there are in all.
    pub len: usize,
}

impl Op<'_> {
    pub fn excerpt(&mut self, key: &DbKey, window: Window) -> Step<Option<Excerpt>> {
        self.find_value(key, |held| {
            let summary = KeySummary::of_value(&key.name, held);
            Some(Excerpt { summary, contents: contents(held, window)? })
        })
    }
}

fn contents(held: Held, window: Window) -> Option<Contents> {
    let first = |bytes: &[u8], limit| bytes.get(..limit).unwrap_or(bytes).to_vec();
    if let Some(string) = held.string() {
        let rest = string.get(window.start..).unwrap_or_default();
        return Some(Contents::Bytes(first(rest, window.string_bytes)));
    }
    let clip = |it: &[u8]| Clipped { start: first(it, window.element_bytes), len: it.len() };
    let element = |field: Option<&[u8]>, value: &[u8], score| Element {
        field: field.map(clip),
        value: clip(value),
        score,
    };
    let ranks = window.start..window.start.saturating_add(window.elements);
    Some(Contents::Elements(if let Some(hash) = held.hash() {
        hash.range(ranks).map(|(field, value)| element(Some(field), value, None)).collect()
    } else if let Some(list) = held.list() {
        list.range(ranks).map(|value| element(None, value, None)).collect()
    } else if let Some(set) = held.set() {
        set.range(ranks).map(|(member, _)| element(None, member, None)).collect()
    } else {
        let members = held.sorted_set()?.range(ranks);
        members.map(|(member, score)| element(None, member, Some(score))).collect()
    }))
}
