//! Any bytes as readable text. Templates escape the result as HTML.
//!
//! Bytes that are not UTF-8, and characters that cannot be seen or that would reorder their
//! neighbours, are written `\xNN`.

use serde::Serialize;

const MAX_LABEL_BYTES: usize = 256;

/// A stretch of a value that is either all text or all escapes, which pages set apart.
#[derive(Debug, PartialEq, Serialize)]
pub(super) struct Run {
    text: String,
    is_escape: bool,
}

/// A value, with its line breaks, tabs and backslashes as they are.
pub(super) fn runs(bytes: &[u8]) -> Vec<Run> {
    split(bytes, |character| is_unseen(character) && !matches!(character, '\n' | '\t'))
}

/// A name on one line, spelt so that no other name reads the same and [`typed_name`] reads it back.
pub(super) fn spelling(name: &[u8]) -> String {
    let spell = |run: Run| {
        if run.is_escape { run.text } else { run.text.replace('\\', r"\\") }
    };
    split(name, is_unseen).into_iter().map(spell).collect()
}

/// A name for display: its spelling, cut short if it is very long.
pub(super) fn label(name: &[u8]) -> String {
    match name.len() {
        0 => "(empty name)".to_owned(),
        1..=MAX_LABEL_BYTES => spelling(name),
        _ => spelling(start_of(name, MAX_LABEL_BYTES)) + "…",
    }
}

/// The first `limit` bytes, or a few less so as not to cut a character.
pub(super) fn start_of(bytes: &[u8], limit: usize) -> &[u8] {
    let is_boundary = |end: &usize| bytes.get(*end).is_none_or(|byte| byte & 0xc0 != 0x80);
    let end = (limit.saturating_sub(3)..=limit).rev().find(is_boundary);
    bytes.get(..end.unwrap_or(limit)).unwrap_or(bytes)
}

/// The name that someone typed, in which `\xNN` is a byte and `\\` a backslash.
pub(super) fn typed_name(mut typed: &[u8]) -> Vec<u8> {
    let digit = |digit: &u8| char::from(*digit).to_digit(16);
    let mut name = Vec::new();
    loop {
        let (byte, rest) = match typed {
            [] => return name,
            [b'\\', b'x', high, low, rest @ ..]
                if let Some((high, low)) = digit(high).zip(digit(low)) =>
            {
                ((high << 4 | low) as u8, rest)
            }
            [b'\\', byte @ b'\\', rest @ ..] | [byte, rest @ ..] => (*byte, rest),
        };
        name.push(byte);
        typed = rest;
    }
}

fn is_unseen(character: char) -> bool {
    character.is_control()
        || matches!(
            character,
            '\u{ad}' | '\u{61c}' | '\u{200b}' | '\u{200e}' | '\u{200f}' | '\u{feff}'
        )
        || matches!(character, '\u{2028}'..='\u{202e}' | '\u{2060}'..='\u{206f}')
}

fn split(bytes: &[u8], needs_escape: impl Fn(char) -> bool) -> Vec<Run> {
    let mut runs: Vec<Run> = Vec::new();
    let mut push = |text: &str, is_escape| match runs.last_mut() {
        Some(last) if last.is_escape == is_escape => last.text.push_str(text),
        _ => runs.push(Run { text: text.to_owned(), is_escape }),
    };
    let escaped =
        |bytes: &[u8]| String::from_iter(bytes.iter().map(|byte| format!(r"\x{byte:02x}")));
    for chunk in bytes.utf8_chunks() {
        for character in chunk.valid().chars() {
            let mut buffer = [0; 4];
            let text = character.encode_utf8(&mut buffer);
            if needs_escape(character) {
                push(&escaped(text.as_bytes()), true);
            } else {
                push(text, false);
            }
        }
        if !chunk.invalid().is_empty() {
            push(&escaped(chunk.invalid()), true);
        }
    }
    runs
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_spelling_reads_back_as_its_name() {
        let every_byte = Vec::from_iter(0..=255);
        for name in [&every_byte, &br"a\x41\\"[..], "é\u{202e}\n".as_bytes()] {
            assert_eq!(typed_name(spelling(name).as_bytes()), name);
        }
        assert_eq!(spelling(b"caf\xc3\xa9\\\xff\n"), r"café\\\xff\x0a");
        assert_eq!(typed_name(br"a\b\xzz\"), br"a\b\xzz\");
    }

    #[test]
    fn a_value_keeps_its_backslashes_and_lines() {
        let run = |text: &str, is_escape| Run { text: text.to_owned(), is_escape };
        assert_eq!(runs(b"\\\"\n\0\xff"), [run("\\\"\n", false), run(r"\x00\xff", true)]);
    }

    #[test]
    fn a_cut_spares_characters() {
        assert_eq!(start_of("aé".as_bytes(), 2), b"a");
        assert_eq!(start_of(b"ab", 9), b"ab");
        assert_eq!(start_of(&[0x80; 9], 5).len(), 5);
    }
}
