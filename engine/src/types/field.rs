//! Field values of mixed types.

use std::borrow::Cow;
use std::fmt;

use super::{Id, Name};

/// An entry's fields, with values of mixed types, for any `append`.
///
/// Each name and value is anything that converts to a [`FieldValue`].
///
/// ```
/// use thalweg::{Id, fields};
///
/// # fn main() -> thalweg::Result<()> {
/// # let folder = tempfile::tempdir().unwrap();
/// # let ticks = thalweg::Store::open(&folder)?.stream("ticks");
/// let id = ticks.append(fields! {
///     "symbol" => "BBCA",
///     "price" => 9530,
///     "change" => -0.25,
///     "halted" => false,
///     "after" => Id::new(7, 1),
///     "signature" => b"\x00\xff",
/// })?;
///
/// let tick = ticks.get(id)?.expect("it was just appended");
/// assert_eq!(tick.text("symbol")?, "BBCA");
/// assert_eq!(tick.parse::<u32>("price")?, 9530);
/// assert_eq!(tick.parse::<Id>("after")?, Id::new(7, 1));
/// # Ok(())
/// # }
/// ```
///
/// It makes an array of pairs. To add fields as the program runs, put them in a `Vec`:
///
/// ```
/// # let discount = Some(0.1);
/// let mut order = Vec::from(thalweg::fields! { "item" => "tea", "quantity" => 2 });
/// if let Some(discount) = discount {
///     order.extend(thalweg::fields! { "discount" => discount });
/// }
/// ```
#[macro_export]
macro_rules! fields {
    ($($name:expr => $value:expr),+ $(,)?) => {
        [$(($crate::FieldValue::from($name), $crate::FieldValue::from($value))),+]
    };
}

/// A field's value or name, as the bytes that are stored. [`fields!`] makes these.
///
/// Text and bytes are stored as they are. Numbers, `bool`, `char` and [`Id`] are stored as
/// the text that they display as, which any Redis client can read, and from which
/// [`Entry::parse`](crate::Entry::parse) gives the same value back.
#[derive(Clone, PartialEq, Eq)]
pub struct FieldValue<'a>(Cow<'a, [u8]>);

impl FieldValue<'_> {
    /// The text that `value` displays as, for a type that has no conversion of its own.
    pub fn display(value: impl fmt::Display) -> Self {
        value.to_string().into()
    }
}

impl AsRef<[u8]> for FieldValue<'_> {
    fn as_ref(&self) -> &[u8] {
        &self.0
    }
}

impl fmt::Debug for FieldValue<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "\"{}\"", self.0.escape_ascii())
    }
}

impl From<String> for FieldValue<'_> {
    fn from(text: String) -> Self {
        text.into_bytes().into()
    }
}

impl From<Vec<u8>> for FieldValue<'_> {
    fn from(bytes: Vec<u8>) -> Self {
        Self(Cow::Owned(bytes))
    }
}

impl<'a> From<Cow<'a, str>> for FieldValue<'a> {
    fn from(text: Cow<'a, str>) -> Self {
        match text {
            Cow::Borrowed(text) => text.into(),
            Cow::Owned(text) => text.into(),
        }
    }
}

impl<const N: usize> From<[u8; N]> for FieldValue<'_> {
    fn from(bytes: [u8; N]) -> Self {
        Vec::from(bytes).into()
    }
}

impl<'a, const N: usize> From<&'a [u8; N]> for FieldValue<'a> {
    fn from(bytes: &'a [u8; N]) -> Self {
        Self(Cow::Borrowed(bytes))
    }
}

macro_rules! from_borrowed {
    ($($type:ty),*) => {$(
        impl<'a> From<&'a $type> for FieldValue<'a> {
            fn from(value: &'a $type) -> Self {
                Self(Cow::Borrowed(value.as_ref()))
            }
        }
    )*};
}

// `&str` is listed as well as `str`, because a loop over a slice of `&str` yields `&&str`.
from_borrowed!(str, &str, String, [u8], Vec<u8>, Name);

macro_rules! from_displayed {
    ($($type:ty),*) => {$(
        impl From<$type> for FieldValue<'_> {
            fn from(value: $type) -> Self {
                Self::display(value)
            }
        }

        impl From<&$type> for FieldValue<'_> {
            fn from(value: &$type) -> Self {
                Self::display(value)
            }
        }
    )*};
}

from_displayed!(i8, i16, i32, i64, i128, isize, u8, u16, u32, u64, u128, usize);
from_displayed!(f32, f64, bool, char, Id);
