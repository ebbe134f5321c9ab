//! One value of a report, which reads well in a table and is exact in JSON.

use std::fmt;
use std::path::Path;
use std::time::Duration;

use indicatif::BinaryBytes;
use serde::{Serialize, Serializer};
use thalweg::{Id, Name};

use super::{json, text};

#[derive(Debug, Clone)]
pub enum Cell {
    /// A dash, or `null`.
    Empty,
    Text(String),
    /// Bytes that a user chose.
    Name(Name),
    Number(u64),
    /// A number of bytes.
    Size(u64),
    Ratio(f64),
    /// Milliseconds in JSON.
    Duration(Duration),
    /// Milliseconds since the Unix epoch; RFC 3339 in a table.
    Time(u64),
    Flag(bool),
}

impl Cell {
    pub(super) fn is_numeric(&self) -> bool {
        matches!(self, Self::Number(_) | Self::Size(_) | Self::Ratio(_) | Self::Duration(_))
    }
}

impl fmt::Display for Cell {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Empty => f.write_str("-"),
            Self::Text(words) => f.write_str(&text::escape_controls(words)),
            Self::Name(name) if name.is_empty() => f.write_str("\"\""),
            Self::Name(name) => f.write_str(&text::escape(name)),
            Self::Number(number) => number.fmt(f),
            Self::Size(bytes) => BinaryBytes(*bytes).fmt(f),
            Self::Ratio(ratio) => write!(f, "{ratio:.1}x"),
            Self::Duration(time) => match time.as_secs() {
                0..60 => write!(f, "{:.3}s", time.as_secs_f64()),
                all @ 60..3600 => write!(f, "{}m {:02}s", all / 60, all % 60),
                all @ 3600..86400 => write!(f, "{}h {:02}m", all / 3600, all / 60 % 60),
                all => write!(f, "{}d {:02}h", all / 86400, all / 3600 % 24),
            },
            Self::Time(ms) => match i64::try_from(*ms).map(jiff::Timestamp::from_millisecond) {
                Ok(Ok(time)) => write!(f, "{time:.3}"),
                _ => ms.fmt(f),
            },
            Self::Flag(flag) => f.write_str(if *flag { "yes" } else { "no" }),
        }
    }
}

impl Serialize for Cell {
    fn serialize<S: Serializer>(&self, out: S) -> Result<S::Ok, S::Error> {
        match self {
            Self::Empty => out.serialize_none(),
            Self::Text(words) => out.serialize_str(words),
            Self::Name(name) => json::Bytes(name).serialize(out),
            Self::Number(number) | Self::Size(number) | Self::Time(number) => number.serialize(out),
            Self::Ratio(ratio) => out.serialize_f64((ratio * 100.0).round() / 100.0),
            Self::Duration(time) => out.serialize_u128(time.as_millis()),
            Self::Flag(flag) => out.serialize_bool(*flag),
        }
    }
}

macro_rules! cells_from {
    ($($source:ty => $convert:expr,)*) => {$(
        impl From<$source> for Cell {
            fn from(value: $source) -> Self {
                $convert(value)
            }
        }
    )*};
}

cells_from! {
    String => Cell::Text,
    &str => |text: &str| Cell::Text(text.to_owned()),
    &Path => |path: &Path| Cell::Text(path.display().to_string()),
    Id => |id: Id| Cell::Text(id.to_string()),
    Name => Cell::Name,
    u64 => Cell::Number,
    u8 => |number: u8| Cell::Number(number.into()),
    Duration => Cell::Duration,
    bool => Cell::Flag,
}

impl<T: Into<Cell>> From<Option<T>> for Cell {
    fn from(value: Option<T>) -> Self {
        value.map_or(Self::Empty, Into::into)
    }
}
