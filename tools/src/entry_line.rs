//! An entry as a line of JSON: what `dump` writes and `load` reads.
//!
//! ```text
//! {"id":"1700000000000-0","fields":[["price","9530"],["raw",{"base64":"/wA="}]]}
//! ```
//!
//! Fields are pairs in an array, since an object would lose order and repeats.

use std::fmt;

use data_encoding::BASE64;
use serde::de::{self, Deserializer, MapAccess, Visitor};
use serde::ser::{SerializeStruct, Serializer};
use serde::{Deserialize, Serialize};
use thalweg::{Entry, Id};

use crate::output::Bytes;

/// An entry to write.
pub struct Dumped<'a>(pub &'a Entry);

impl Serialize for Dumped<'_> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let pairs = self.0.fields().map(|(name, it)| (Bytes(name), Bytes(it)));
        let mut line = serializer.serialize_struct("Entry", 2)?;
        line.serialize_field("id", &format_args!("{}", self.0.id()))?;
        line.serialize_field("fields", &pairs.collect::<Vec<_>>())?;
        line.end()
    }
}

/// An entry that was read.
#[derive(Deserialize)]
#[serde(deny_unknown_fields, expecting = "an object with \"id\" and \"fields\"")]
pub struct Parsed {
    #[serde(deserialize_with = "id")]
    pub id: Id,
    fields: Vec<Pair>,
}

#[derive(Deserialize)]
#[serde(expecting = "a [name, value] pair")]
struct Pair(Value, Value);

impl Parsed {
    /// Parses one line. The error is a message for the user, to which the caller adds the line
    /// number.
    pub fn from_line(line: &[u8]) -> Result<Self, String> {
        let entry: Self = parse_object(line)?;
        if entry.fields.is_empty() {
            return Err("an entry needs at least one field".into());
        }
        Ok(entry)
    }

    pub fn into_fields(self) -> Vec<(Vec<u8>, Vec<u8>)> {
        self.fields.into_iter().map(|pair| (pair.0.0, pair.1.0)).collect()
    }
}

/// Parses a line that must be one object. The error is a message for the user.
pub fn parse_object<'a, T: Deserialize<'a>>(line: &'a [u8]) -> Result<T, String> {
    match line.first() {
        Some(b'{') => {}
        Some(b'[') => return Err("expected an entry, not an array (try `jq -c '.[]'`)".into()),
        _ => return Err("the line is not a JSON object".into()),
    }
    serde_json::from_slice(line).map_err(|error| {
        let text = error.to_string();
        let reason = text.rsplit_once(" at line ").map_or(&*text, |it| it.0);
        // The reason may quote a value of any size.
        let reason: String = reason.chars().take(200).collect();
        let rest = line.get(error.column().saturating_sub(1)..).unwrap_or_default();
        if error.is_eof() {
            "the line ends inside an entry; each must be whole on one line".into()
        } else if line.contains(&b'\r') {
            "lines must end with LF or CRLF, not with CR alone".into()
        } else if [&b"NaN"[..], b"Infinity"].iter().any(|word| rest.starts_with(word)) {
            format!(
                "JSON has no NaN or Infinity; write null or a string at column {}",
                error.column()
            )
        } else {
            format!("{reason} at column {}", error.column())
        }
    })
}

fn id<'de, D: Deserializer<'de>>(input: D) -> Result<Id, D::Error> {
    let id = String::deserialize(input)?.parse();
    match id.map_err(de::Error::custom)? {
        Id::MIN => Err(de::Error::custom("an ID must be above 0-0")),
        id => Ok(id),
    }
}

/// Deserializes what [`Bytes`] serializes.
struct Value(Vec<u8>);

impl<'de> Deserialize<'de> for Value {
    fn deserialize<D: Deserializer<'de>>(input: D) -> Result<Self, D::Error> {
        input.deserialize_any(ValueVisitor).map(Self)
    }
}

struct ValueVisitor;

impl<'de> Visitor<'de> for ValueVisitor {
    type Value = Vec<u8>;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(r#"a string or {"base64": "..."}"#)
    }

    fn visit_str<E>(self, text: &str) -> Result<Vec<u8>, E> {
        Ok(text.into())
    }

    fn visit_map<M: MapAccess<'de>>(self, map: M) -> Result<Vec<u8>, M::Error> {
        #[derive(Deserialize)]
        #[serde(deny_unknown_fields)]
        struct Binary {
            base64: String,
        }
        let binary = Binary::deserialize(de::value::MapAccessDeserializer::new(map))?;
        let bytes = BASE64.decode(binary.base64.as_bytes());
        bytes.map_err(|error| de::Error::custom(format_args!("bad base64 ({error})")))
    }
}
