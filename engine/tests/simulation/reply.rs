//! The form in which the store's answers and the model's are compared.

use std::hash::{DefaultHasher, Hash, Hasher};
use std::sync::Arc;

use thalweg::{Deletion, Id};

use crate::model::Value;

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Reply {
    Nil,
    Number(u64),
    Integer(i64),
    Id(Id),
    Bytes(Vec<u8>),
    Value(Arc<Value>),
    Text(String),
    Deletion(Deletion),
    /// An ID, and the [`digest`] of its fields.
    Entry(Id, u64),
    List(Vec<Reply>),
}

/// An error that follows from the state and the arguments alone.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Refusal {
    NoSuchStream,
    NoSuchKey,
    WrongType,
    NotANumber,
    NoSuchGroup,
    GroupExists,
    NoSuchEntry,
    IdTooSmall,
    IdsExhausted,
    BelowMaxDeleted,
    BelowNewestEntry,
    BelowLength,
    IdempotencyConflict,
    QuotaReached,
    OwnTarget,
    /// A trim that goes by references came after another step of its batch on the same stream.
    LateTrim,
}

pub type Answer = Result<Reply, Refusal>;

pub fn digest<'a>(fields: impl Iterator<Item = (&'a [u8], &'a [u8])>) -> u64 {
    hash_fields(fields).finish()
}

/// A digest that can still take more fields.
pub fn hash_fields<'a>(fields: impl Iterator<Item = (&'a [u8], &'a [u8])>) -> DefaultHasher {
    let mut hasher = DefaultHasher::new();
    fields.for_each(|field| field.hash(&mut hasher));
    hasher
}

macro_rules! list {
    ($($item:expr),* $(,)?) => { $crate::reply::Reply::List(vec![$($item.into()),*]) };
}
pub(crate) use list;

macro_rules! conversions {
    ($($value:tt: $from:ty => $reply:expr,)*) => {$(
        impl From<$from> for Reply {
            fn from($value: $from) -> Self { $reply }
        }
    )*};
}

conversions! {
    _: () => Self::Nil,
    value: bool => Self::Number(value.into()),
    value: u64 => Self::Number(value),
    value: usize => Self::Number(value as u64),
    value: i64 => Self::Integer(value),
    id: Id => Self::Id(id),
    text: &str => Self::Text(text.to_owned()),
    deletion: Deletion => Self::Deletion(deletion),
}

impl<T: Into<Reply>> From<Option<T>> for Reply {
    fn from(value: Option<T>) -> Self {
        value.map_or(Self::Nil, Into::into)
    }
}

impl<T: Into<Reply>> FromIterator<T> for Reply {
    fn from_iter<I: IntoIterator<Item = T>>(items: I) -> Self {
        Self::List(items.into_iter().map(Into::into).collect())
    }
}

impl Reply {
    pub fn items(&self) -> &[Reply] {
        match self {
            Self::List(items) => items,
            other => panic!("{other:?} is not a list"),
        }
    }
}
