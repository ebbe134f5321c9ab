//! A string, or an element of a collection, as the line of JSON that `dump` writes.

use serde::ser::{Serialize, SerializeMap, Serializer};
use thalweg::unstable::Element;

use crate::output::Bytes;

pub struct DumpedElement<'a>(pub Element<'a>);

impl Serialize for DumpedElement<'_> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let mut line = serializer.serialize_map(None)?;
        match self.0 {
            Element::String(value) => line.serialize_entry("value", &Bytes(value))?,
            Element::Field(field, value) => {
                line.serialize_entry("field", &Bytes(field))?;
                line.serialize_entry("value", &Bytes(value))?;
            }
            Element::Item(index, value) => {
                line.serialize_entry("index", &index)?;
                line.serialize_entry("value", &Bytes(value))?;
            }
            Element::Member(member) => line.serialize_entry("member", &Bytes(member))?,
            Element::Scored(member, score) => {
                line.serialize_entry("member", &Bytes(member))?;
                if score.is_finite() {
                    line.serialize_entry("score", &score)?;
                } else {
                    // JSON has no number for these.
                    line.serialize_entry("score", &score.to_string())?;
                }
            }
        }
        line.end()
    }
}
