//! Parses a server's RESP2 replies.

use std::str::FromStr;

use redis::Value;
use thalweg::{Id, Name};

use super::Result;
use crate::outcome::Failure;

#[derive(Clone, Copy)]
pub struct Reply<'a>(pub &'a Value);

impl<'a> Reply<'a> {
    pub fn items(self) -> Result<impl ExactSizeIterator<Item = Self>> {
        match self.0 {
            Value::Array(items) => Ok(items.iter().map(Reply)),
            _ => Err(Failure::Reply("an array")),
        }
    }

    pub fn at(self, index: usize) -> Result<Self> {
        (self.items()?.nth(index)).ok_or(Failure::Reply("long enough"))
    }

    /// The items, two at a time.
    pub fn pairs(self) -> Result<impl Iterator<Item = (Self, Self)>> {
        let mut items = self.items()?;
        Ok(std::iter::from_fn(move || items.next().zip(items.next())))
    }

    /// The value after `name`, unless it is nil or this server has no such field.
    pub fn optional(self, name: &str) -> Result<Option<Self>> {
        let is_named = |key: &Self| key.bytes().is_ok_and(|it| it == name.as_bytes());
        let value = self.pairs()?.find(|it| is_named(&it.0)).map(|it| it.1);
        Ok(value.filter(|it| *it.0 != Value::Nil))
    }

    pub fn field(self, name: &str) -> Result<Self> {
        (self.optional(name)?).ok_or(Failure::Reply("a description of a stream"))
    }

    pub fn optional_number(self, name: &str) -> Result<Option<u64>> {
        self.optional(name)?.map(Self::number).transpose()
    }

    pub fn bytes(self) -> Result<&'a [u8]> {
        match self.0 {
            Value::BulkString(bytes) => Ok(bytes),
            Value::SimpleString(text) => Ok(text.as_bytes()),
            _ => Err(Failure::Reply("a string")),
        }
    }

    pub fn name(self) -> Result<Name> {
        self.bytes().map(Name::new)
    }

    pub fn text(self) -> Result<String> {
        Ok(String::from_utf8_lossy(self.bytes()?).into_owned())
    }

    pub fn id(self) -> Result<Id> {
        self.parse("an ID")
    }

    pub fn integer(self) -> Result<i64> {
        match self.0 {
            Value::Int(integer) => Ok(*integer),
            _ => self.parse("a number"),
        }
    }

    /// Redis keeps its counts unsigned, and sends the highest of them as negative.
    pub fn number(self) -> Result<u64> {
        self.integer().map(i64::cast_unsigned)
    }

    fn parse<T: FromStr>(self, expected: &'static str) -> Result<T> {
        let text = str::from_utf8(self.bytes()?).ok();
        (text.and_then(|it| it.parse().ok())).ok_or(Failure::Reply(expected))
    }
}
