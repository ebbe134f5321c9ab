//! RESP2 and RESP3 replies.

use std::fmt;
use std::io::{self, BufRead, Read};

/// A reply. Equal values had equal bytes on the wire, so the three kinds of null stay apart.
///
/// It displays on one line: `+OK`, `-ERR no`, `7`, `"bulk"`, `nil`, `nil-array`, `null`,
/// `[1, 2]`, `{"key": 1}`.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Value {
    Simple(String),
    Error(String),
    Integer(i64),
    Bulk(Vec<u8>),
    /// RESP2's `$-1`.
    Nil,
    /// RESP2's `*-1`.
    NilArray,
    /// RESP3's `_`.
    Null,
    Array(Vec<Value>),
    Map(Vec<(Value, Value)>),
    Set(Vec<Value>),
    Push(Vec<Value>),
    /// With its format prefix, such as `txt:`.
    Verbatim(Vec<u8>),
    Double(String),
    Boolean(bool),
}

impl Value {
    pub fn ok() -> Self {
        Self::Simple("OK".into())
    }

    pub fn bulk(bytes: impl AsRef<[u8]>) -> Self {
        Self::Bulk(bytes.as_ref().to_vec())
    }

    pub fn is_error(&self) -> bool {
        matches!(self, Self::Error(_))
    }

    /// Whether this is any of the three nulls.
    pub fn is_nil(&self) -> bool {
        matches!(self, Self::Nil | Self::NilArray | Self::Null)
    }

    /// The text of an error reply.
    #[track_caller]
    pub fn error(&self) -> &str {
        match self {
            Self::Error(text) => text,
            other => panic!("expected an error, got {other}"),
        }
    }

    #[track_caller]
    pub fn integer(&self) -> i64 {
        match self {
            Self::Integer(number) => *number,
            other => panic!("expected an integer, got {other}"),
        }
    }

    /// The contents of any kind of string.
    #[track_caller]
    pub fn bytes(&self) -> &[u8] {
        match self {
            Self::Simple(text) => text.as_bytes(),
            Self::Bulk(bytes) => bytes,
            Self::Verbatim(bytes) => &bytes["txt:".len()..],
            other => panic!("expected a string, got {other}"),
        }
    }

    #[track_caller]
    pub fn text(&self) -> &str {
        str::from_utf8(self.bytes()).expect("a UTF-8 string")
    }

    /// The elements of an array, set or push.
    #[track_caller]
    pub fn items(&self) -> &[Value] {
        match self {
            Self::Array(items) | Self::Set(items) | Self::Push(items) => items,
            other => panic!("expected an array, got {other}"),
        }
    }

    /// The value under `name` in a map, or in the flat array that stands for one in RESP2.
    #[track_caller]
    pub fn field(&self, name: &str) -> &Value {
        let key = Self::bulk(name);
        let found = match self {
            Self::Map(pairs) => pairs.iter().find(|pair| pair.0 == key).map(|pair| &pair.1),
            flat => flat.items().chunks_exact(2).find(|pair| pair[0] == key).map(|pair| &pair[1]),
        };
        match found {
            Some(value) => value,
            None => panic!("no field {name} in {self}"),
        }
    }

    /// Reads one value.
    pub fn read(input: &mut impl BufRead) -> io::Result<Self> {
        let mut line = Vec::new();
        input.read_until(b'\n', &mut line)?;
        if !line.ends_with(b"\n") {
            return Err(io::ErrorKind::UnexpectedEof.into());
        }
        let [kind, rest @ .., b'\r', b'\n'] = line.as_slice() else {
            return Err(malformed(&line));
        };
        let text = String::from_utf8_lossy(rest);
        let length = || text.parse::<usize>().map_err(|_| malformed(&line));
        Ok(match (kind, rest) {
            (b'+', _) => Self::Simple(text.to_string()),
            (b'-', _) => Self::Error(text.to_string()),
            (b':', _) => Self::Integer(text.parse().map_err(|_| malformed(&line))?),
            (b',', _) => Self::Double(text.to_string()),
            (b'#', b"t" | b"f") => Self::Boolean(rest == b"t"),
            (b'_', b"") => Self::Null,
            (b'$', b"-1") => Self::Nil,
            (b'*', b"-1") => Self::NilArray,
            (b'$', _) => Self::Bulk(read_string(input, length()?)?),
            (b'=', _) => Self::Verbatim(read_string(input, length()?)?),
            (b'*', _) => Self::Array(read_items(input, length()?)?),
            (b'~', _) => Self::Set(read_items(input, length()?)?),
            (b'>', _) => Self::Push(read_items(input, length()?)?),
            (b'%', _) => {
                let pairs = (0..length()?).map(|_| Ok((Self::read(input)?, Self::read(input)?)));
                Self::Map(pairs.collect::<io::Result<_>>()?)
            }
            _ => return Err(malformed(&line)),
        })
    }
}

fn read_string(input: &mut impl BufRead, length: usize) -> io::Result<Vec<u8>> {
    let mut bytes = Vec::new();
    input.by_ref().take(length as u64).read_to_end(&mut bytes)?;
    let mut end = [0; 2];
    input.read_exact(&mut end)?;
    if &end == b"\r\n" { Ok(bytes) } else { Err(malformed(&end)) }
}

fn read_items(input: &mut impl BufRead, count: usize) -> io::Result<Vec<Value>> {
    (0..count).map(|_| Value::read(input)).collect()
}

fn malformed(bytes: &[u8]) -> io::Error {
    io::Error::new(io::ErrorKind::InvalidData, format!("not RESP: {}", bytes.escape_ascii()))
}

impl std::ops::Index<usize> for Value {
    type Output = Value;

    #[track_caller]
    fn index(&self, index: usize) -> &Value {
        match self.items().get(index) {
            Some(item) => item,
            None => panic!("no element {index} in {self}"),
        }
    }
}

impl fmt::Display for Value {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Simple(text) => write!(f, "+{text}"),
            Self::Error(text) => write!(f, "-{text}"),
            Self::Integer(number) => write!(f, "{number}"),
            Self::Bulk(bytes) => write!(f, "\"{}\"", bytes.escape_ascii()),
            Self::Nil => f.write_str("nil"),
            Self::NilArray => f.write_str("nil-array"),
            Self::Null => f.write_str("null"),
            Self::Array(items) => write!(f, "{items:?}"),
            Self::Set(items) => write!(f, "set{items:?}"),
            Self::Push(items) => write!(f, "push{items:?}"),
            Self::Map(pairs) => f.debug_map().entries(pairs.iter().map(|(k, v)| (k, v))).finish(),
            Self::Verbatim(bytes) => write!(f, "=\"{}\"", bytes.escape_ascii()),
            Self::Double(text) => write!(f, "double({text})"),
            Self::Boolean(truth) => write!(f, "{truth}"),
        }
    }
}

impl fmt::Debug for Value {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{self}")
    }
}
