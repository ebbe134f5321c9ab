//! The text of the console's audit trail, as far as a purge must understand it.
//!
//! The console puts every name in a sentence between “ and ”, and escapes those two in the name.

use memchr::memmem;

/// The stream of the system database that holds the records.
pub const RECORDS: &str = "console:audit";
/// The one that holds their outcomes, under the same IDs.
pub const OUTCOMES: &str = "console:audit:outcomes";
/// The field of an outcome, which is compact JSON.
pub const OUTCOME_FIELD: &str = "outcome";
/// What stands in the place of a name.
const BLANK: &str = "…";

/// Blanks each quoted name that `goes`.
pub fn without_names<E>(
    text: &str,
    mut goes: impl FnMut(&str) -> Result<bool, E>,
) -> Result<String, E> {
    let mut pieces = text.split('“');
    let mut left = String::from(pieces.next().unwrap_or_default());
    for piece in pieces {
        // Version 0.1.0 did not escape the quotes, so a name in its records may have some.
        let (name, rest) = piece.split_at(piece.rfind('”').unwrap_or(piece.len()));
        left.extend(["“", if name == BLANK || goes(name)? { BLANK } else { name }, rest]);
    }
    Ok(left)
}

/// Takes each link out of an outcome, if it `goes` by its text.
pub fn without_links<E>(
    json: &str,
    mut goes: impl FnMut(&str) -> Result<bool, E>,
) -> Result<String, E> {
    // None of these marks can be inside a string, where a quotation mark is escaped.
    const START: &str = r#","link":{"text":""#;
    let mut pieces = json.split(START);
    let mut left = String::from(pieces.next().unwrap_or_default());
    for piece in pieces {
        let (text, address) = piece.split_once(r#"","href":""#).unwrap_or_default();
        match address.split_once(r#""}"#) {
            Some((_, rest)) if goes(text)? => left.push_str(rest),
            _ => left.extend([START, piece]),
        }
    }
    Ok(left)
}

/// Blanks `name` in what a user has written, wherever it is not part of a longer word.
pub fn without_word(text: &[u8], name: &[u8]) -> Vec<u8> {
    let is_letter = |at: usize| text.get(at).is_some_and(u8::is_ascii_alphanumeric);
    let (mut left, mut done) = (Vec::new(), 0);
    for at in memmem::find_iter(text, name).filter(|_| !name.is_empty()) {
        if !(at.checked_sub(1).is_some_and(is_letter) || is_letter(at + name.len())) {
            left.extend([&text[done..at], BLANK.as_bytes()].concat());
            done = at + name.len();
        }
    }
    left.extend(&text[done..]);
    left
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn names_go_and_the_sentences_stay() {
        let goes = |name: &str| Ok::<_, ()>(name != "kept");
        let blanked = without_names("to “kept” on “a”b”, “c“d” and 5", goes).unwrap();
        assert_eq!(blanked, "to “kept” on “…”, “…“…” and 5");
        let line = |name| format!(r#"{{"ids":"1-0","link":{{"text":"{name}","href":"/a"}}}}"#);
        let json = format!("[{},{}]", line(r#"x\"}"#), line("kept"));
        assert_eq!(
            without_links(&json, goes).unwrap(),
            format!(r#"[{{"ids":"1-0"}},{}]"#, line("kept"))
        );
        assert_eq!(without_word(b"ada: canada, ada", b"ada"), "…: canada, …".as_bytes());
    }
}
