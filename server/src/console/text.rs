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
    let spelt: String = split(name, is_unseen_in_name).into_iter().map(spell).collect();
    // A page shows a space only where it stands alone between two words.
    let words = Vec::from_iter(spelt.split(' '));
    let mut name = String::from(words[0]);
    for pair in words.windows(2) {
        name += if pair.contains(&"") { r"\x20" } else { " " };
        name += pair[1];
    }
    name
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
pub(super) fn typed_name(typed: &[u8]) -> Vec<u8> {
    unescape(typed, b"")
}

/// The glob that someone typed, in which `\xNN` matches that byte, whatever it means in a glob.
pub(super) fn typed_pattern(typed: &[u8]) -> Vec<u8> {
    unescape(typed, br"\*?[]^-")
}

/// An escape that stands for one of the `special` bytes keeps a backslash before it.
fn unescape(mut typed: &[u8], special: &[u8]) -> Vec<u8> {
    let digit = |digit: &u8| char::from(*digit).to_digit(16);
    let mut bytes = Vec::new();
    loop {
        let (byte, is_escape, rest) = match typed {
            [] => return bytes,
            [b'\\', b'x', high, low, rest @ ..]
                if let Some((high, low)) = digit(high).zip(digit(low)) =>
            {
                ((high << 4 | low) as u8, true, rest)
            }
            [b'\\', b'\\', rest @ ..] => (b'\\', true, rest),
            [byte, rest @ ..] => (*byte, false, rest),
        };
        if is_escape && special.contains(&byte) {
            bytes.push(b'\\');
        }
        bytes.push(byte);
        typed = rest;
    }
}

/// Joiners, selectors, fillers and unusual spaces belong in a value's text, but would let two names
/// look the same.
fn is_unseen_in_name(character: char) -> bool {
    is_unseen(character)
        || (character.is_whitespace() && character != ' ')
        // Sentences have names between these, which is how a purge finds them in the audit trail.
        || matches!(character, '“' | '”')
        || matches!(character,
            '\u{34f}' | '\u{115f}' | '\u{1160}' | '\u{17b4}' | '\u{17b5}' | '\u{180b}'..='\u{180f}'
            | '\u{200c}' | '\u{200d}' | '\u{2800}' | '\u{3164}' | '\u{fe00}'..='\u{fe0f}'
            | '\u{ffa0}' | '\u{fff0}'..='\u{fffb}' | '\u{1bca0}'..='\u{1bca3}'
            | '\u{1d173}'..='\u{1d17a}' | '\u{e0000}'..='\u{e0fff}'
        )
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
    fn names_that_differ_do_not_look_alike() {
        for (name, spelt) in [
            ("a b", "a b"),
            (" pad ", r"\x20pad\x20"),
            ("a  b", r"a\x20\x20b"),
            ("a\u{a0}b", r"a\xc2\xa0b"),
            ("a\u{200d}b", r"a\xe2\x80\x8db"),
        ] {
            assert_eq!(spelling(name.as_bytes()), spelt);
            assert_eq!(typed_name(spelt.as_bytes()), name.as_bytes());
        }
    }

    #[test]
    fn an_escape_in_a_pattern_matches_only_its_byte() {
        let matches = |typed: &[u8], key: &[u8]| thalweg::glob::matches(&typed_pattern(typed), key);
        assert!(matches(br"a\xff*", b"a\xffb") && matches(br"[\x00-\x1f]", b"\n"));
        assert!(matches(br"\x2a", b"*") && !matches(br"\x2a", b"a"));
        assert!(matches(br"\\x41\*", br"\x41*") && !matches(br"\\x41\*", br"\x41b"));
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
