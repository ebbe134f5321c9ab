//! Puts a value's elements together, a bounded piece at a time.

use thalweg::rdb::{Items, Value};
use thalweg::unstable::Element;

/// About the most that one write of a collection carries.
const PIECE_BYTES: usize = 256 << 10;

#[derive(Default)]
pub struct Piece(Option<Value>);

impl Piece {
    pub fn push(&mut self, element: Element) {
        let value = self.0.get_or_insert_with(|| match element {
            Element::String(_) => Value::String(Vec::new()),
            Element::Field(..) => Value::Hash(Items::default()),
            Element::Item(..) => Value::List(Items::default()),
            Element::Member(_) => Value::Set(Items::default()),
            Element::Scored(..) => Value::SortedSet(Items::default()),
        });
        match (value, element) {
            (Value::String(string), Element::String(bytes)) => bytes.clone_into(string),
            (Value::Hash(items), Element::Field(field, value)) => {
                items.push(field);
                items.push(value);
            }
            (Value::List(items), Element::Item(_, bytes))
            | (Value::Set(items), Element::Member(bytes)) => items.push(bytes),
            (Value::SortedSet(items), Element::Scored(member, score)) => {
                items.push_scored(member, score);
            }
            _ => debug_assert!(false, "a key is read as one type"),
        }
    }

    pub fn is_full(&self) -> bool {
        self.0.as_ref().is_some_and(|it| it.bytes() >= PIECE_BYTES)
    }

    /// `None` if nothing was pushed since the last call.
    pub fn take(&mut self) -> Option<Value> {
        self.0.take()
    }
}
