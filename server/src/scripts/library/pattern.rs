//! Lua 5.1's patterns.
//!
//! Lua's own matcher can backtrack for hours inside one C call, and recurses without a limit. This
//! one counts its work, so a script's limits apply inside it.

use std::ops::Range;

use mlua::{Result, Value};

use super::call::Call;

const MAX_CAPTURES: usize = 32;
/// Each capture, and each item with `?`, `*`, `+` or `-` that has matched, takes a level.
const MAX_DEPTH: usize = 1000;

#[derive(Clone, Copy)]
enum Capture {
    Open(usize),
    Closed(usize, usize),
    /// `()`, which captures where it is.
    Position(usize),
}

pub struct Matcher<'a> {
    call: &'a Call<'a>,
    subject: &'a [u8],
    pattern: &'a [u8],
    pub is_anchored: bool,
    captures: Vec<Capture>,
}

impl<'a> Matcher<'a> {
    /// In `gmatch` a leading `^` is an ordinary character.
    pub fn new(call: &'a Call<'a>, subject: &'a [u8], pattern: &'a [u8], may_anchor: bool) -> Self {
        let pattern = &pattern[..memchr::memchr(0, pattern).unwrap_or(pattern.len())];
        let is_anchored = may_anchor && pattern.starts_with(b"^");
        let pattern = &pattern[usize::from(is_anchored)..];
        Self { call, subject, pattern, is_anchored, captures: Vec::new() }
    }

    /// The first match that starts at `from` or later.
    pub fn find(&mut self, from: usize) -> Result<Option<Range<usize>>> {
        for start in from..=self.subject.len() {
            self.captures.clear();
            if let Some(end) = self.match_from(start, self.pattern, 0)? {
                return Ok(Some(start..end));
            }
            if self.is_anchored {
                break;
            }
        }
        Ok(None)
    }

    pub fn capture_count(&self) -> usize {
        self.captures.len()
    }

    /// A capture of the last match. Without captures, the first is the whole match.
    pub fn capture(&self, index: usize, whole: &Range<usize>) -> Result<Value> {
        let text = |range: Range<usize>| self.call.host.string(&self.subject[range]);
        match self.captures.get(index) {
            None if index == 0 => text(whole.clone()).map(Value::String),
            None => Err(self.call.error("invalid capture index")),
            Some(Capture::Open(_)) => Err(self.call.error("unfinished capture")),
            Some(&Capture::Closed(start, end)) => text(start..end).map(Value::String),
            Some(Capture::Position(at)) => Ok(Value::Number((at + 1) as f64)),
        }
    }

    /// Where the match of `pattern` that starts at `at` ends.
    fn match_from(
        &mut self,
        mut at: usize,
        mut pattern: &[u8],
        depth: usize,
    ) -> Result<Option<usize>> {
        if depth > MAX_DEPTH {
            return Err(self.call.error("pattern too complex"));
        }
        loop {
            self.call.host.work(1)?;
            let next = match pattern {
                [] => return Ok(Some(at)),
                [b'$'] => return Ok((at == self.subject.len()).then_some(at)),
                [b'(', b')', rest @ ..] => {
                    return self.open(Capture::Position(at), at, rest, depth);
                }
                [b'(', rest @ ..] => return self.open(Capture::Open(at), at, rest, depth),
                [b')', rest @ ..] => return self.close(at, rest, depth),
                [b'%', b'b', open, close, rest @ ..] => {
                    self.balanced(at, *open, *close)?.map(|end| (end, rest))
                }
                [b'%', b'b', ..] => return Err(self.call.error("unbalanced pattern")),
                [b'%', b'f', rest @ ..] => self.frontier(at, rest)?.map(|rest| (at, rest)),
                [b'%', digit @ b'0'..=b'9', rest @ ..] => {
                    self.repeated_capture(at, *digit)?.map(|end| (end, rest))
                }
                _ => match self.split_item(pattern)? {
                    (item, [b'?', rest @ ..]) => {
                        if self.accepts(item, at)?
                            && let Some(end) = self.match_from(at + 1, rest, depth + 1)?
                        {
                            return Ok(Some(end));
                        }
                        Some((at, rest))
                    }
                    (item, [b'*', rest @ ..]) => return self.longest(at, 0, item, rest, depth),
                    (item, [b'+', rest @ ..]) => return self.longest(at, 1, item, rest, depth),
                    (item, [b'-', rest @ ..]) => return self.shortest(at, item, rest, depth),
                    (item, rest) => self.accepts(item, at)?.then_some((at + 1, rest)),
                },
            };
            let Some(next) = next else { return Ok(None) };
            (at, pattern) = next;
        }
    }

    fn open(
        &mut self,
        capture: Capture,
        at: usize,
        rest: &[u8],
        depth: usize,
    ) -> Result<Option<usize>> {
        if self.captures.len() == MAX_CAPTURES {
            return Err(self.call.error("too many captures"));
        }
        self.captures.push(capture);
        let end = self.match_from(at, rest, depth + 1)?;
        if end.is_none() {
            self.captures.pop();
        }
        Ok(end)
    }

    fn close(&mut self, at: usize, rest: &[u8], depth: usize) -> Result<Option<usize>> {
        let open =
            self.captures.iter().enumerate().rev().find_map(|(index, capture)| match capture {
                Capture::Open(start) => Some((index, *start)),
                _ => None,
            });
        let (index, start) = open.ok_or_else(|| self.call.error("invalid pattern capture"))?;
        self.captures[index] = Capture::Closed(start, at);
        let end = self.match_from(at, rest, depth + 1)?;
        if end.is_none() {
            self.captures[index] = Capture::Open(start);
        }
        Ok(end)
    }

    fn longest(
        &mut self,
        at: usize,
        fewest: usize,
        item: &[u8],
        rest: &[u8],
        depth: usize,
    ) -> Result<Option<usize>> {
        let mut most = 0;
        while self.accepts(item, at + most)? {
            most += 1;
        }
        for count in (fewest..=most).rev() {
            if let Some(end) = self.match_from(at + count, rest, depth + 1)? {
                return Ok(Some(end));
            }
        }
        Ok(None)
    }

    fn shortest(
        &mut self,
        mut at: usize,
        item: &[u8],
        rest: &[u8],
        depth: usize,
    ) -> Result<Option<usize>> {
        loop {
            let end = self.match_from(at, rest, depth + 1)?;
            if end.is_some() || !self.accepts(item, at)? {
                return Ok(end);
            }
            at += 1;
        }
    }

    /// `%bxy`
    fn balanced(&self, at: usize, open: u8, close: u8) -> Result<Option<usize>> {
        if self.subject.get(at) != Some(&open) {
            return Ok(None);
        }
        let mut unclosed = 1;
        for (index, &byte) in self.subject.iter().enumerate().skip(at + 1) {
            self.call.host.work(1)?;
            if byte == close {
                unclosed -= 1;
            } else if byte == open {
                unclosed += 1;
            }
            if unclosed == 0 {
                return Ok(Some(index + 1));
            }
        }
        Ok(None)
    }

    /// `%f[set]`. Returns the rest of the pattern. Both ends of the subject count as NUL.
    fn frontier<'p>(&self, at: usize, pattern: &'p [u8]) -> Result<Option<&'p [u8]>> {
        if !pattern.starts_with(b"[") {
            return Err(self.call.error("missing '[' after '%f' in pattern"));
        }
        let (set, rest) = self.split_item(pattern)?;
        let has = |index: usize| item_has(set, self.subject.get(index).copied().unwrap_or(0));
        Ok((!has(at.wrapping_sub(1)) && has(at)).then_some(rest))
    }

    /// `%1` to `%9`
    fn repeated_capture(&self, at: usize, digit: u8) -> Result<Option<usize>> {
        match self.captures.get(usize::from(digit.wrapping_sub(b'1'))) {
            None | Some(Capture::Open(_)) => Err(self.call.error("invalid capture index")),
            Some(Capture::Position(_)) => Ok(None),
            Some(&Capture::Closed(start, end)) => {
                self.call.host.work((end - start) / 64)?;
                let is_repeated = self.subject[at..].starts_with(&self.subject[start..end]);
                Ok(is_repeated.then_some(at + end - start))
            }
        }
    }

    /// Splits off what matches one character: a literal, `.`, a class or a set.
    fn split_item<'p>(&self, pattern: &'p [u8]) -> Result<(&'p [u8], &'p [u8])> {
        let len = match pattern {
            [b'%'] => return Err(self.call.error("malformed pattern (ends with '%')")),
            [b'%', ..] => 2,
            [b'[', rest @ ..] => {
                // The first member may be `]`.
                let mut end = 1 + usize::from(rest.starts_with(b"^"));
                loop {
                    end += if pattern.get(end) == Some(&b'%') { 2 } else { 1 };
                    match pattern.get(end) {
                        None => return Err(self.call.error("malformed pattern (missing ']')")),
                        Some(b']') => break,
                        Some(_) => self.call.host.work(1)?,
                    }
                }
                end + 1
            }
            _ => 1,
        };
        Ok(pattern.split_at(len))
    }

    #[inline]
    fn accepts(&self, item: &[u8], at: usize) -> Result<bool> {
        self.call.host.work(item.len())?;
        Ok(self.subject.get(at).is_some_and(|&byte| item_has(item, byte)))
    }
}

#[inline]
fn item_has(item: &[u8], byte: u8) -> bool {
    match item {
        [b'.'] => true,
        [b'%', class] => class_has(*class, byte),
        [b'[', b'^', members @ .., b']'] => !set_has(members, byte),
        [b'[', members @ .., b']'] => set_has(members, byte),
        literal => literal == [byte],
    }
}

fn set_has(mut members: &[u8], byte: u8) -> bool {
    loop {
        let (has, rest) = match members {
            [] => return false,
            [b'%', class, rest @ ..] => (class_has(*class, byte), rest),
            [low, b'-', high, rest @ ..] => ((*low..=*high).contains(&byte), rest),
            [member, rest @ ..] => (*member == byte, rest),
        };
        if has {
            return true;
        }
        members = rest;
    }
}

/// A capital letter names the complement of its class.
fn class_has(class: u8, byte: u8) -> bool {
    let has = match class.to_ascii_lowercase() {
        b'a' => byte.is_ascii_alphabetic(),
        b'c' => byte.is_ascii_control(),
        b'd' => byte.is_ascii_digit(),
        b'l' => byte.is_ascii_lowercase(),
        b'p' => byte.is_ascii_punctuation(),
        b's' => matches!(byte, b' ' | b'\t'..=b'\r'),
        b'u' => byte.is_ascii_uppercase(),
        b'w' => byte.is_ascii_alphanumeric(),
        b'x' => byte.is_ascii_hexdigit(),
        b'z' => byte == 0,
        _ => return class == byte,
    };
    has != class.is_ascii_uppercase()
}
