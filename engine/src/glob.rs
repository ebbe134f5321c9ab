//! Redis's glob patterns, as [`PolicyRule`](crate::PolicyRule)s use them.
//!
//! They work on bytes and are case-sensitive. Every pattern is valid.
//!
//! | Element | Matches |
//! |---|---|
//! | `*` | any bytes, or none |
//! | `?` | any one byte |
//! | `[abc]`, `[a-z]` | one of these bytes |
//! | `[^abc]` | any other byte |
//! | `\*` | the byte after the backslash |

/// Whether `pattern` matches all of `text`.
///
/// Only the latest `*` is ever retried, so no pattern costs more than the
/// product of the two lengths.
///
/// ```
/// assert!(thalweg::glob::matches(b"orders:*", b"orders:eu"));
/// ```
pub fn matches(mut pattern: &[u8], mut text: &[u8]) -> bool {
    let mut retry = None;
    loop {
        if let [b'*', rest @ ..] = pattern {
            if rest.is_empty() {
                return true;
            }
            pattern = rest;
            retry = Some((pattern, text));
        } else if let [byte, tail @ ..] = text {
            (pattern, text) = match (take_one(pattern, *byte), &mut retry) {
                (Some(rest), _) => (rest, tail),
                (None, Some((after_star, from))) => {
                    *from = from.get(1..).unwrap_or_default();
                    (*after_star, *from)
                }
                (None, None) => return false,
            };
        } else {
            return pattern.is_empty();
        }
    }
}

/// The bytes that `pattern` spells out at its start. Every match begins with them.
///
/// ```
/// assert_eq!(thalweg::glob::prefix(b"orders:*:eu"), b"orders:");
/// ```
#[cfg(feature = "collections")]
pub fn prefix(pattern: &[u8]) -> &[u8] {
    &pattern[..pattern.iter().take_while(|byte| !b"*?[\\".contains(byte)).count()]
}

/// How many bytes of `pattern` [`matches()`] may look at for one byte of a text. A program that
/// takes untrusted patterns can refuse those for which this is high.
///
/// It is the length of the longest part that starts with a `*` and runs up to the next,
/// or of the longest class if that is more.
///
/// ```
/// assert_eq!(thalweg::glob::cost_per_byte(b"orders:*:eu:*"), 5);
/// ```
#[cfg(feature = "collections")]
pub fn cost_per_byte(mut pattern: &[u8]) -> usize {
    let (mut most, mut retried) = (0, 0);
    loop {
        let stars = pattern.iter().take_while(|byte| **byte == b'*').count();
        let rest = first_element(&pattern[stars..], 0).map_or(&[][..], |(_, rest)| rest);
        let taken = pattern.len() - rest.len();
        if stars > 0 {
            retried = taken;
        } else if retried > 0 {
            retried += taken;
        }
        most = most.max(taken).max(retried);
        if rest.is_empty() {
            return most;
        }
        pattern = rest;
    }
}

/// The rest of `pattern`, if its first element matches `byte`.
fn take_one(pattern: &[u8], byte: u8) -> Option<&[u8]> {
    first_element(pattern, byte).and_then(|(matched, rest)| matched.then_some(rest))
}

/// Whether the first element of `pattern` matches `byte`, and what follows that element.
fn first_element(pattern: &[u8], byte: u8) -> Option<(bool, &[u8])> {
    Some(match pattern {
        [] => return None,
        [b'?', rest @ ..] => (true, rest),
        [b'[', b'^', class @ ..] => {
            let (member, rest) = take_class(class, byte);
            (!member, rest)
        }
        [b'[', class @ ..] => take_class(class, byte),
        [b'\\', literal, rest @ ..] | [literal, rest @ ..] => (*literal == byte, rest),
    })
}

/// Returns whether `byte` is in the class, and the pattern after the class. A class that is
/// never closed runs to the end of the pattern.
fn take_class(mut class: &[u8], byte: u8) -> (bool, &[u8]) {
    let mut member = false;
    loop {
        let (from, to, rest) = match class {
            [] => return (member, class),
            [b']', rest @ ..] => return (member, rest),
            [b'\\', literal, rest @ ..] => (literal, literal, rest),
            [from, b'-', to, rest @ ..] => (from.min(to), from.max(to), rest),
            [literal, rest @ ..] => (literal, literal, rest),
        };
        member |= (*from..=*to).contains(&byte);
        class = rest;
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_kind_of_element() {
        for (pattern, matching, other) in [
            ("", "", "a"),
            ("a*", "a", "ba"),
            ("*a*b", "xaxbab", "xaxba"),
            ("a**?", "ab", "a"),
            ("[a-c]x", "bx", "dx"),
            ("[c-a]", "b", "-"),
            ("[^ab]", "c", "b"),
            (r"[\]]", "]", r"\"),
            ("[ab", "b", "["),
            (r"\*", "*", "a"),
            (r"a\", r"a\", "a"),
        ] {
            assert!(matches(pattern.as_bytes(), matching.as_bytes()), "{pattern}");
            assert!(!matches(pattern.as_bytes(), other.as_bytes()), "{pattern}");
        }
    }

    #[test]
    fn the_cost_is_that_of_the_part_that_is_retried() {
        for (pattern, cost) in [
            ("", 0),
            ("a long key", 1),
            ("a[bcd]e", 5),
            ("a*b*c*", 2),
            ("a***b", 4),
            (r"*a\*b[*]c*d", 9),
        ] {
            assert_eq!(cost_per_byte(pattern.as_bytes()), cost, "{pattern}");
        }
    }

    #[test]
    fn many_stars_do_not_multiply() {
        let pattern = "a*".repeat(200) + "b";
        assert!(!matches(pattern.as_bytes(), &[b'a'; 1000]));
    }
}
