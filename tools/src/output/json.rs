//! JSON that holds any bytes, and is safe to print on a terminal.

use std::io::{self, Write};

use data_encoding::BASE64;
use serde::{Serialize, Serializer};
use serde_json::ser::Formatter;

use super::text::is_unsafe;

/// A string if the bytes are UTF-8, and otherwise `{"base64": "…"}`.
pub struct Bytes<'a>(pub &'a [u8]);

impl Serialize for Bytes<'_> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        match str::from_utf8(self.0) {
            Ok(text) => serializer.serialize_str(text),
            Err(_) => serializer.collect_map([("base64", BASE64.encode(self.0))]),
        }
    }
}

pub(super) fn write(out: &mut impl Write, value: &impl Serialize) -> io::Result<()> {
    let mut serializer = serde_json::Serializer::with_formatter(out, TerminalSafe);
    Ok(value.serialize(&mut serializer)?)
}

/// A formatter that escapes every character that a terminal might act on. JSON itself escapes only
/// the control characters below the space.
struct TerminalSafe;

impl Formatter for TerminalSafe {
    fn write_string_fragment<W: Write + ?Sized>(
        &mut self,
        out: &mut W,
        mut fragment: &str,
    ) -> io::Result<()> {
        while let Some((at, found)) = fragment.char_indices().find(|it| is_unsafe(it.1)) {
            write!(out, "{}\\u{:04x}", &fragment[..at], u32::from(found))?;
            fragment = &fragment[at + found.len_utf8()..];
        }
        out.write_all(fragment.as_bytes())
    }
}
