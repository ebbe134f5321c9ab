//! Inline commands: one line of words, quoted much as in a shell.

use super::args::OwnedArgs;

/// The words of `line`, unless its quotes are unbalanced.
pub fn split_words(line: &[u8]) -> Option<OwnedArgs> {
    let mut words = OwnedArgs::default();
    split(line, &mut words).map(|()| words)
}

/// Adds the words of `line` to `args`. Fails if its quotes are unbalanced.
pub(super) fn split(mut line: &[u8], args: &mut OwnedArgs) -> Option<()> {
    loop {
        let Some(start) = line.iter().position(|&byte| !is_space(byte)) else {
            return Some(());
        };
        line = args.push_with(|word| bare(&line[start..], word))?;
    }
}

fn is_space(byte: u8) -> bool {
    byte.is_ascii_whitespace() || byte == 0x0b
}

/// Copies one word, which may end in a quoted part, and returns what follows it.
fn bare<'a>(mut rest: &'a [u8], word: &mut Vec<u8>) -> Option<&'a [u8]> {
    loop {
        rest = match rest {
            [] | [b' ' | b'\t' | b'\r' | b'\n', ..] => return Some(rest),
            [quote @ (b'"' | b'\''), tail @ ..] => return quoted(*quote, tail, word),
            [byte, tail @ ..] => {
                word.push(*byte);
                tail
            }
        };
    }
}

fn quoted<'a>(quote: u8, mut rest: &'a [u8], word: &mut Vec<u8>) -> Option<&'a [u8]> {
    loop {
        let (byte, tail) = match rest {
            [] => return None,
            [b'\\', escape @ ..] if quote == b'"' => unescape(escape)?,
            [b'\\', b'\'', tail @ ..] => (b'\'', tail),
            [byte, tail @ ..] if *byte == quote => {
                return tail.first().is_none_or(|&next| is_space(next)).then_some(tail);
            }
            [byte, tail @ ..] => (*byte, tail),
        };
        word.push(byte);
        rest = tail;
    }
}

fn unescape(escape: &[u8]) -> Option<(u8, &[u8])> {
    let nibble = |digit: &u8| char::from(*digit).to_digit(16);
    if let [b'x', high, low, tail @ ..] = escape
        && let (Some(high), Some(low)) = (nibble(high), nibble(low))
    {
        return Some(((high << 4 | low) as u8, tail));
    }
    let (letter, tail) = escape.split_first()?;
    let byte = match letter {
        b'n' => b'\n',
        b'r' => b'\r',
        b't' => b'\t',
        b'b' => 0x08,
        b'a' => 0x07,
        other => *other,
    };
    Some((byte, tail))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn words(line: &str) -> Option<Vec<String>> {
        let mut args = OwnedArgs::default();
        split(line.as_bytes(), &mut args)?;
        let words = args.args().iter().map(String::from_utf8_lossy);
        Some(words.map(String::from).collect())
    }

    #[test]
    fn quotes_and_escapes() {
        assert_eq!(words(" a\tb \r").unwrap(), ["a", "b"]);
        assert_eq!(words(r#"a"b c" '' "'""#).unwrap(), ["ab c", "", "'"]);
        assert_eq!(words(r#""\x41\xzz\q\n\"""#).unwrap(), ["Axzzq\n\""]);
        assert_eq!(words(r"'a\'b\n'").unwrap(), [r"a'b\n"]);
    }

    #[test]
    fn unbalanced_quotes() {
        for line in [r#""a"#, "'a", r#""a"b"#, r#""a\"#, r#""a\""#] {
            assert_eq!(words(line), None, "{line}");
        }
    }
}
