//! Decodes lists, sets, hashes and sorted sets, in each of their encodings.

use std::io::BufRead;

use super::error::{Parsed, Problem, Unsupported};
use super::input::Input;
use super::layout::tag;
use super::listpack::{Item, Listpack};
use super::ziplist::{intset, ziplist, zipmap};
use crate::format::{Decoded, Malformed};
use crate::ops::verbatim::{Items, Value};

const ODD: Malformed = Malformed("a field or a member lacks what goes with it");

/// What goes with each element.
#[derive(Clone, Copy, PartialEq)]
enum Shape {
    Single,
    Pair,
    Scored,
    /// A field has its value and then its expiry time, or 0.
    Expiring,
}

/// A collection is a run of *units*, each an element or a string with several packed into it.
#[derive(Clone, Copy)]
enum Unit {
    Single,
    Pair,
    TextScore,
    BinaryScore,
    /// A field's time to live, or 0, comes before it.
    ExpiringPair,
    /// A field's expiry time comes after its value.
    ValkeyExpiringPair,
    /// A listpack, or one long element by itself.
    ListNode,
    Listpack(Shape),
    Ziplist(Shape),
    Zipmap,
    Intset,
}

pub(super) struct Collection {
    value: fn(Items) -> Value,
    unit: Unit,
    units_left: u64,
    buffer: Vec<u8>,
}

impl Collection {
    /// Reads up to the first unit, unless `tag` is not that of a collection.
    pub fn open(input: &mut Input<impl BufRead>, tag: u8, is_valkey: bool) -> Parsed<Option<Self>> {
        let (value, unit, is_counted): (fn(Items) -> Value, _, _) = match tag {
            tag::LIST => (Value::List, Unit::Single, true),
            tag::LIST_ZIPLIST => (Value::List, Unit::Ziplist(Shape::Single), false),
            tag::LIST_OF_ZIPLISTS => (Value::List, Unit::Ziplist(Shape::Single), true),
            tag::LIST_OF_NODES => (Value::List, Unit::ListNode, true),
            tag::SET => (Value::Set, Unit::Single, true),
            tag::SET_INTSET => (Value::Set, Unit::Intset, false),
            tag::SET_LISTPACK => (Value::Set, Unit::Listpack(Shape::Single), false),
            tag::SORTED_SET_TEXT => (Value::SortedSet, Unit::TextScore, true),
            tag::SORTED_SET => (Value::SortedSet, Unit::BinaryScore, true),
            tag::SORTED_SET_ZIPLIST => (Value::SortedSet, Unit::Ziplist(Shape::Scored), false),
            tag::SORTED_SET_LISTPACK => (Value::SortedSet, Unit::Listpack(Shape::Scored), false),
            tag::HASH => (Value::Hash, Unit::Pair, true),
            tag::HASH_ZIPMAP => (Value::Hash, Unit::Zipmap, false),
            tag::HASH_ZIPLIST => (Value::Hash, Unit::Ziplist(Shape::Pair), false),
            tag::HASH_LISTPACK => (Value::Hash, Unit::Listpack(Shape::Pair), false),
            tag::VALKEY_EXPIRING_HASH if is_valkey => (Value::Hash, Unit::ValkeyExpiringPair, true),
            _ if is_valkey => return Ok(None),
            tag::EARLY_EXPIRING_HASH | tag::EXPIRING_HASH => {
                (Value::Hash, Unit::ExpiringPair, true)
            }
            tag::EARLY_EXPIRING_HASH_LISTPACK | tag::EXPIRING_HASH_LISTPACK => {
                (Value::Hash, Unit::Listpack(Shape::Expiring), false)
            }
            _ => return Ok(None),
        };
        if matches!(tag, tag::EXPIRING_HASH | tag::EXPIRING_HASH_LISTPACK) {
            let _earliest_expiry = input.time()?;
        }
        let units_left = if is_counted { input.number()? } else { 1 };
        Ok(Some(Self { value, unit, units_left, buffer: Vec::new() }))
    }

    pub fn is_done(&self) -> bool {
        self.units_left == 0
    }

    /// Reads whole units until they add up to `bytes`.
    pub fn read(&mut self, input: &mut Input<impl BufRead>, bytes: usize) -> Parsed<Value> {
        let mut items = Items::default();
        while !self.is_done() && items.bytes() < bytes {
            self.read_unit(input, &mut items)?;
            self.units_left -= 1;
        }
        Ok((self.value)(items))
    }

    fn read_unit(&mut self, input: &mut Input<impl BufRead>, items: &mut Items) -> Parsed<()> {
        let (mut unit, mut expires) = (self.unit, false);
        match unit {
            Unit::ExpiringPair => expires = input.number()? != 0,
            Unit::ListNode => {
                unit = match input.number()? {
                    1 => Unit::Single,
                    2 => Unit::Listpack(Shape::Single),
                    _ => return Err(Problem::Malformed("a list's node has an unknown encoding")),
                }
            }
            _ => {}
        }
        let buffer = &mut self.buffer;
        input.string(buffer)?;
        match unit {
            Unit::Single | Unit::ListNode => items.push(buffer),
            Unit::Pair | Unit::ExpiringPair | Unit::ValkeyExpiringPair => {
                items.push(buffer);
                input.string(buffer)?;
                items.push(buffer);
                expires |= matches!(unit, Unit::ValkeyExpiringPair) && input.time()?.is_some();
            }
            Unit::TextScore => items.push_scored(buffer, text_score(input)?),
            Unit::BinaryScore => items.push_scored(buffer, f64::from_le_bytes(input.array()?)),
            _ if input.is_skipping => {}
            Unit::Listpack(shape) => {
                let mut listpack = Listpack::open(buffer)?;
                let all = std::iter::from_fn(|| (!listpack.0.is_empty()).then(|| listpack.item()));
                expires = unpack(all, shape, items)?;
            }
            Unit::Ziplist(shape) => _ = unpack(ziplist(buffer)?, shape, items)?,
            Unit::Zipmap => _ = unpack(zipmap(buffer)?, Shape::Pair, items)?,
            Unit::Intset => _ = unpack(intset(buffer)?, Shape::Single, items)?,
        }
        // A hash keeps its encoding when its fields stop expiring, and can then be carried.
        if expires {
            input.refuse(Unsupported::FieldExpiry);
        }
        Ok(())
    }
}

/// Adds the elements of a compact encoding to `items`, and says whether any of them expires.
fn unpack<'a>(
    mut packed: impl Iterator<Item = Decoded<Item<'a>>>,
    shape: Shape,
    items: &mut Items,
) -> Decoded<bool> {
    let mut expires = false;
    while let Some(first) = packed.next() {
        let (first, mut next) = (first?, || packed.next().unwrap_or(Err(ODD)));
        if shape == Shape::Scored {
            let score = next()?.with_text(score)?;
            first.with_text(|member| items.push_scored(member, score));
            continue;
        }
        first.with_text(|text| items.push(text));
        if shape != Shape::Single {
            next()?.with_text(|text| items.push(text));
        }
        expires |= shape == Shape::Expiring && next()? != Item::Integer(0);
    }
    Ok(expires)
}

/// A score after a length of one byte, whose highest values stand for scores themselves.
fn text_score(input: &mut Input<impl BufRead>) -> Parsed<f64> {
    let mut text = Vec::new();
    match input.u8()? {
        253 => Ok(f64::NAN),
        254 => Ok(f64::INFINITY),
        255 => Ok(f64::NEG_INFINITY),
        len => {
            input.pass(len.into(), |bytes| text.extend_from_slice(bytes))?;
            Ok(score(&text)?)
        }
    }
}

fn score(text: &[u8]) -> Decoded<f64> {
    let score = str::from_utf8(text).ok().and_then(|text| text.parse().ok());
    score.ok_or(Malformed("a score is not a number"))
}
