//! Walks RESP2 replies once, as their bytes arrive, and keeps only what a benchmark checks.

use std::fmt;

use anyhow::{Result, bail, ensure};

/// An error reply.
#[derive(Debug)]
pub struct Refusal(pub String);

impl fmt::Display for Refusal {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "the server answered {:?}", self.0)
    }
}

impl std::error::Error for Refusal {}

/// The summary of one reply.
#[derive(Debug, Default, PartialEq)]
pub struct Reply {
    /// Nested arrays that begin with an ID: stream entries and pending rows.
    pub entries: u64,
    /// Strings at any depth.
    pub strings: u64,
    /// The sum of the integers at any depth.
    pub sum: i64,
    /// The last of those integers, or 0.
    pub last_integer: i64,
    /// The entries' IDs, still encoded, ready to be the arguments of an XACK.
    pub ids: Vec<u8>,
    /// Every string and integer, if the scanner keeps them.
    pub texts: Vec<String>,
}

impl Reply {
    /// The entries' IDs, last first when reversed.
    pub fn each_id(&self) -> impl DoubleEndedIterator<Item = &str> {
        let lines = self.ids.split(|&byte| byte == b'\n');
        lines
            .filter(|line| line.first().is_some_and(u8::is_ascii_digit))
            .filter_map(|line| str::from_utf8(line.trim_ascii_end()).ok())
    }
}

#[derive(Default)]
pub struct Scanner {
    pub reply: Reply,
    pub keeps_texts: bool,
    /// Elements still to come in each open array, outermost first.
    open: Vec<i64>,
    at_array_start: bool,
}

impl Scanner {
    /// Consumes whole elements from `input`, and says whether they completed a reply.
    pub fn scan(&mut self, input: &mut &[u8]) -> Result<bool> {
        if self.open.is_empty() {
            let reply = &mut self.reply;
            (reply.entries, reply.strings, reply.sum, reply.last_integer) = (0, 0, 0, 0);
            reply.ids.clear();
            reply.texts.clear();
        }
        while let Some((kind, line, mut end)) = header(input) {
            match kind {
                b'$' => {
                    if let Ok(length) = usize::try_from(integer(line)?) {
                        let start = end;
                        end += length + 2;
                        let Some(element) = input.get(..end) else {
                            break;
                        };
                        self.string(element, &element[start..end - 2]);
                    }
                }
                b'*' => {
                    let length = integer(line)?;
                    if length > 0 {
                        self.open.push(length);
                        self.at_array_start = true;
                        *input = &input[end..];
                        continue;
                    }
                }
                b':' => {
                    self.reply.last_integer = integer(line)?;
                    self.reply.sum = self.reply.sum.wrapping_add(self.reply.last_integer);
                    self.keep(line);
                }
                b'+' => self.keep(line),
                b'-' => bail!(Refusal(String::from_utf8_lossy(line).into_owned())),
                _ => bail!("a reply starts with the byte {kind:#04x}"),
            }
            *input = &input[end..];
            if self.close_element() {
                return Ok(true);
            }
            if !self.keeps_texts {
                self.skip_short_strings(input);
            }
        }
        Ok(false)
    }

    /// The fast path for an entry's fields. The array's last element is left to close it.
    #[inline]
    fn skip_short_strings(&mut self, input: &mut &[u8]) {
        let Some(left) = self.open.last_mut() else {
            return;
        };
        let (mut rest, mut skipped) = (*input, 0);
        while skipped + 1 < *left {
            let end = match *rest {
                [b'$', ones @ b'0'..=b'9', b'\r', ..] => 6 + usize::from(ones - b'0'),
                [b'$', tens @ b'0'..=b'9', ones @ b'0'..=b'9', b'\r', ..] => {
                    7 + usize::from((tens - b'0') * 10 + (ones - b'0'))
                }
                _ => break,
            };
            let Some(after) = rest.get(end..) else { break };
            rest = after;
            skipped += 1;
        }
        *input = rest;
        *left -= skipped;
        self.reply.strings += skipped as u64;
    }

    #[inline]
    fn string(&mut self, element: &[u8], text: &[u8]) {
        self.reply.strings += 1;
        // No key or field name in these workloads starts with a digit.
        if self.at_array_start
            && self.open.len() > 1
            && text.first().is_some_and(u8::is_ascii_digit)
        {
            self.reply.entries += 1;
            self.reply.ids.extend_from_slice(element);
        }
        self.keep(text);
    }

    #[inline]
    fn keep(&mut self, text: &[u8]) {
        if self.keeps_texts {
            self.reply.texts.push(String::from_utf8_lossy(text).into_owned());
        }
    }

    #[inline]
    fn close_element(&mut self) -> bool {
        self.at_array_start = false;
        while let Some(left) = self.open.last_mut() {
            *left -= 1;
            if *left > 0 {
                return false;
            }
            self.open.pop();
        }
        true
    }
}

/// An element's type byte, the rest of its first line, and that line's length.
#[inline]
fn header(input: &[u8]) -> Option<(u8, &[u8], usize)> {
    let end = match input {
        [_, _, b'\r', b'\n', ..] => 2,
        [_, _, _, b'\r', b'\n', ..] => 3,
        _ => input.windows(2).position(|pair| pair == b"\r\n")?,
    };
    Some((input[0], input.get(1..end).unwrap_or_default(), end + 2))
}

#[inline(always)]
fn integer(line: &[u8]) -> Result<i64> {
    match *line {
        [ones @ b'0'..=b'9'] => Ok(i64::from(ones - b'0')),
        [tens @ b'0'..=b'9', ones @ b'0'..=b'9'] => {
            Ok(i64::from((tens - b'0') * 10 + (ones - b'0')))
        }
        _ => {
            ensure!(!line.is_empty(), "a reply lacks a number");
            Ok(str::from_utf8(line)?.parse()?)
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const GROUP_READ: &[u8] = b"*1\r\n*2\r\n$5\r\nticks\r\n*2\r\n\
        *2\r\n$3\r\n1-1\r\n*2\r\n$5\r\nprice\r\n$4\r\n9\r\n5\r\n\
        *2\r\n$12\r\n1234567890-2\r\n*4\r\n$2\r\nts\r\n$13\r\n1790000000000\r\n$3\r\nseq\r\n$0\r\n\r\n";

    #[test]
    fn a_reply_split_anywhere_gives_the_same_summary() {
        for split in 0..GROUP_READ.len() {
            let mut scanner = Scanner::default();
            let mut first = &GROUP_READ[..split];
            assert!(!scanner.scan(&mut first).unwrap());
            let mut rest = &GROUP_READ[split - first.len()..];
            assert!(scanner.scan(&mut rest).unwrap());
            assert!(rest.is_empty());
            assert_eq!((scanner.reply.entries, scanner.reply.strings), (2, 9));
            assert_eq!(scanner.reply.each_id().collect::<Vec<_>>(), ["1-1", "1234567890-2"]);
        }
    }

    #[test]
    fn pipelined_replies_are_told_apart() {
        let mut input = &b"$3\r\n1-1\r\n*-1\r\n*2\r\n:1\r\n:-100\r\n*0\r\n$-1\r\n+OK\r\n"[..];
        let mut scanner = Scanner::default();
        let mut seen = Vec::new();
        while scanner.scan(&mut input).unwrap() {
            seen.push((scanner.reply.strings, scanner.reply.sum));
        }
        assert_eq!(seen, [(1, 0), (0, 0), (0, -99), (0, 0), (0, 0), (0, 0)]);
    }

    #[test]
    fn an_error_at_any_depth_fails_the_run() {
        for mut input in [&b"-ERR no\r\n"[..], b"*2\r\n:1\r\n-ERR no\r\n"] {
            let error = Scanner::default().scan(&mut input).unwrap_err();
            assert_eq!(error.downcast_ref::<Refusal>().unwrap().0, "ERR no");
        }
    }
}
