//! A whole reply in memory, for the short ones.

use std::str::FromStr;

use thalweg::{Id, Name};

use super::wire::{Token, Wire};
use crate::migration::Result;
use crate::outcome::Failure;

/// XINFO STREAM FULL, the deepest reply, has seven levels.
const MAX_DEPTH: usize = 16;

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Reply {
    Nil,
    Integer(i64),
    Bytes(Vec<u8>),
    Error(String),
    Array(Vec<Reply>),
}

impl Reply {
    pub fn read(wire: &mut Wire) -> Result<Self> {
        Self::read_within(wire, MAX_DEPTH)
    }

    fn read_within(wire: &mut Wire, depth: usize) -> Result<Self> {
        Ok(match wire.token()? {
            Token::Nil => Self::Nil,
            Token::Integer(integer) => Self::Integer(integer),
            Token::Bytes(bytes) => Self::Bytes(bytes.into()),
            Token::Error(message) => Self::Error(message),
            Token::Array(_) if depth == 0 => return Err(Failure::Reply("RESP")),
            Token::Array(length) => {
                let items = (0..length).map(|_| Self::read_within(wire, depth - 1));
                Self::Array(items.collect::<Result<_>>()?)
            }
        })
    }

    pub fn items(&self) -> Result<&[Self]> {
        match self {
            Self::Array(items) => Ok(items),
            _ => Err(Failure::Reply("an array")),
        }
    }

    pub fn at(&self, index: usize) -> Result<&Self> {
        self.items()?.get(index).ok_or(Failure::Reply("long enough"))
    }

    /// The items, two at a time.
    pub fn pairs(&self) -> Result<&[[Self; 2]]> {
        Ok(self.items()?.as_chunks().0)
    }

    /// The value after `name`, unless it is nil or this server has no such field.
    pub fn optional(&self, name: &str) -> Result<Option<&Self>> {
        let is_named = |key: &Self| matches!(key, Self::Bytes(key) if key == name.as_bytes());
        let value = self.pairs()?.iter().find(|[key, _]| is_named(key)).map(|[_, value]| value);
        Ok(value.filter(|it| **it != Self::Nil))
    }

    pub fn field(&self, name: &str) -> Result<&Self> {
        self.optional(name)?.ok_or(Failure::Reply("complete"))
    }

    pub fn optional_number(&self, name: &str) -> Result<Option<u64>> {
        self.optional(name)?.map(Self::number).transpose()
    }

    pub fn bytes(&self) -> Result<&[u8]> {
        match self {
            Self::Bytes(bytes) => Ok(bytes),
            _ => Err(Failure::Reply("a string")),
        }
    }

    pub fn name(&self) -> Result<Name> {
        self.bytes().map(Name::new)
    }

    pub fn text(&self) -> Result<String> {
        Ok(String::from_utf8_lossy(self.bytes()?).into_owned())
    }

    pub fn id(&self) -> Result<Id> {
        parse(self.bytes()?, "an ID")
    }

    pub fn integer(&self) -> Result<i64> {
        match self {
            Self::Integer(integer) => Ok(*integer),
            _ => parse(self.bytes()?, "a number"),
        }
    }

    /// Redis keeps its counts unsigned, and sends the highest of them as negative.
    pub fn number(&self) -> Result<u64> {
        self.integer().map(i64::cast_unsigned)
    }
}

pub fn parse<T: FromStr>(bytes: &[u8], expected: &'static str) -> Result<T> {
    let text = str::from_utf8(bytes).ok();
    text.and_then(|it| it.parse().ok()).ok_or(Failure::Reply(expected))
}
