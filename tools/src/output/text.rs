//! Escapes users' bytes, so that a terminal cannot interpret them as control sequences.

use std::fmt::Write;

/// Whether a terminal might act on the character, or reorder or hide text for it.
pub(super) fn is_unsafe(character: char) -> bool {
    character.is_control()
        || matches!(
            character,
            '\u{61c}' | '\u{200b}' | '\u{200e}' | '\u{200f}' | '\u{2028}'..='\u{202e}'
                | '\u{2066}'..='\u{2069}' | '\u{feff}'
        )
}

/// A name as text that [`unescape`] reads back.
pub(super) fn escape(bytes: &[u8]) -> String {
    let mut out = String::new();
    for chunk in bytes.utf8_chunks() {
        out += &escape_controls(&chunk.valid().replace('\\', r"\\"));
        push_hex(&mut out, chunk.invalid());
    }
    out
}

/// A message as one line without control characters. Names in it may have been escaped already.
pub(super) fn escape_controls(text: &str) -> String {
    let mut out = String::with_capacity(text.len());
    for character in text.chars() {
        if is_unsafe(character) {
            push_hex(&mut out, character.encode_utf8(&mut [0; 4]).as_bytes());
        } else {
            out.push(character);
        }
    }
    out
}

fn push_hex(out: &mut String, bytes: &[u8]) {
    for byte in bytes {
        let _ = write!(out, r"\x{byte:02x}");
    }
}

/// The bytes that `\xNN` and `\\` stand for, or `None` after any other backslash.
pub fn unescape(mut text: &[u8]) -> Option<Vec<u8>> {
    let digit = |byte: &u8| char::from(*byte).to_digit(16).map(|it| it as u8);
    let mut bytes = Vec::new();
    loop {
        let (byte, rest) = match text {
            [] => return Some(bytes),
            [b'\\', b'\\', rest @ ..] => (b'\\', rest),
            [b'\\', b'x', high, low, rest @ ..] => (digit(high)? << 4 | digit(low)?, rest),
            [b'\\', ..] => return None,
            [byte, rest @ ..] => (*byte, rest),
        };
        bytes.push(byte);
        text = rest;
    }
}

/// "1 entry", "2 entries".
pub fn counted(count: u64, one: &str, many: &str) -> String {
    format!("{count} {}", if count == 1 { one } else { many })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn names_stay_readable_and_harmless_and_read_back() {
        for (name, shown) in [
            ("kurs:€".as_bytes(), "kurs:€"),
            (b"\x1b[2J\n", r"\x1b[2J\x0a"),
            (b"a\\x41\xff", r"a\\x41\xff"),
            ("\u{9b}\u{202e}".as_bytes(), r"\xc2\x9b\xe2\x80\xae"),
        ] {
            assert_eq!(escape(name), shown);
            assert_eq!(unescape(shown.as_bytes()).unwrap(), name);
        }
        assert_eq!(unescape(br"\x4"), None);
    }
}
