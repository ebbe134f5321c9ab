//! An entry as an ordinary line of JSON: one object, each of whose members is a field.
//!
//! ```text
//! {"symbol":"BBCA","price":9530.50,"tags":["open"],"note":null}
//! ```

use std::fmt;

use serde::de::{Deserialize, Deserializer, MapAccess, Visitor};
use serde_json::value::RawValue;
use thalweg::Id;

use crate::entry_line::parse_object;

pub type Field = (Vec<u8>, Vec<u8>);

/// An object's members in their order, repeats included, with each value as it is spelled.
pub struct Members<'a>(Vec<(String, &'a RawValue)>);

/// Where an entry's ID comes from.
#[derive(Clone, Copy)]
pub enum Stated {
    Exact(Id),
    /// Only its milliseconds, which several entries may share.
    Time(u64),
}

impl<'a> Members<'a> {
    /// The error is a message for the user, to which the caller adds the line number.
    pub fn from_line(line: &'a [u8]) -> Result<Self, String> {
        parse_object(line)
    }

    /// Whether `dump` wrote it: it has just `id`, a string, and `fields`, an array of arrays.
    pub fn is_dumped(&self) -> bool {
        let starts = |name, with: &dyn Fn(&str) -> bool| self.get(name).is_some_and(with);
        let is_pairs =
            |it: &str| it.strip_prefix('[').is_some_and(|it| it.trim_start().starts_with('['));
        self.0.len() == 2 && starts("id", &|it| it.starts_with('"')) && starts("fields", &is_pairs)
    }

    /// A string gives its text, a null no field, and anything else its JSON as it was written.
    pub fn fields(&self) -> Result<Vec<Field>, String> {
        let present = self.0.iter().filter(|(_, value)| value.get() != "null");
        let fields =
            present.map(|(name, value)| Ok((name.clone().into(), text(value.get())?.into())));
        match fields.collect::<Result<Vec<Field>, String>>()? {
            fields if fields.is_empty() => {
                Err("an entry needs at least one field that is not null".into())
            }
            fields => Ok(fields),
        }
    }

    /// Reads the member `name` as an ID, a number of milliseconds or an RFC 3339 time.
    pub fn id(&self, name: &str) -> Result<Stated, String> {
        let value =
            text(self.get(name).ok_or_else(|| format!("there is no {name:?} for the ID"))?)?;
        let time = || value.parse::<jiff::Timestamp>().ok()?.as_millisecond().try_into().ok();
        match (value.parse().ok().or_else(time), value.parse()) {
            (Some(ms), _) => Ok(Stated::Time(ms)),
            (None, Ok(id)) => Ok(Stated::Exact(id)),
            (None, Err(_)) => Err(format!(
                "{name:?} is {value:.60}, and not an ID such as 1700000000000-0, a whole number, or \
                 a time with its offset such as 2026-01-31T09:00:00Z"
            )),
        }
    }

    fn get(&self, name: &str) -> Option<&'a str> {
        self.0.iter().find(|it| it.0 == name).map(|it| it.1.get())
    }
}

impl Stated {
    /// The ID of an entry that follows `last`. It may not be above that.
    pub fn after(self, last: Id) -> Id {
        match self {
            Self::Exact(id) => id,
            Self::Time(ms) if ms == last.ms => Id::new(ms, last.seq.saturating_add(1)),
            Self::Time(ms) => Id::new(ms, 0),
        }
    }
}

fn text(json: &str) -> Result<String, String> {
    if !json.starts_with('"') {
        return Ok(json.into());
    }
    serde_json::from_str(json).map_err(|_| r"a string has half of a \u surrogate pair".into())
}

impl<'de> Deserialize<'de> for Members<'de> {
    fn deserialize<D: Deserializer<'de>>(input: D) -> Result<Self, D::Error> {
        input.deserialize_map(Members(Vec::new()))
    }
}

impl<'de> Visitor<'de> for Members<'de> {
    type Value = Self;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("an object")
    }

    fn visit_map<M: MapAccess<'de>>(mut self, mut map: M) -> Result<Self, M::Error> {
        while let Some(member) = map.next_entry()? {
            self.0.push(member);
        }
        Ok(self)
    }
}
