//! The functions of `string` whose time does not follow the size of their result, written so that
//! a script's limits apply inside them.

use std::ops::Range;

use mlua::{MultiValue, Result, Value};

use super::call::{Builtin, Call, Returns};
use super::pattern::Matcher;

pub const FUNCTIONS: &[(&str, Builtin)] =
    &[("find", find), ("match", first_match), ("rep", repeat)];

fn find(call: &Call<'_>) -> Returns {
    let (subject, pattern) = (call.string(1)?.as_bytes(), call.string(2)?.as_bytes());
    let from = start(call, subject.len())?;
    let mut text = pattern.iter().take_while(|&&byte| byte != 0);
    let is_plain = !matches!(call.value(4), Value::Nil | Value::Boolean(false))
        || !text.any(|byte| b"^$*+?.([%-".contains(byte));
    call.host.work(pattern.len())?;
    if is_plain {
        let found = memchr::memmem::find(&subject[from..], &pattern);
        call.host.work(found.unwrap_or(subject.len() - from) / 64)?;
        return match found {
            Some(offset) => call.returns((from + offset + 1, from + offset + pattern.len())),
            None => call.returns(Value::Nil),
        };
    }
    let mut matcher = Matcher::new(call, &subject, &pattern, true);
    match matcher.find(from)? {
        Some(whole) => located(call, &matcher, &whole, 0),
        None => call.returns(Value::Nil),
    }
}

fn first_match(call: &Call<'_>) -> Returns {
    let (subject, pattern) = (call.string(1)?.as_bytes(), call.string(2)?.as_bytes());
    let mut matcher = Matcher::new(call, &subject, &pattern, true);
    match matcher.find(start(call, subject.len())?)? {
        Some(whole) => captures(&matcher, &whole, 1),
        None => call.returns(Value::Nil),
    }
}

/// `search(subject, pattern, from, may_anchor)` returns the next match's bounds and captures, or
/// nothing. The sandbox builds `gmatch`, and `gsub` with a callback, on it.
pub fn search(call: &Call<'_>) -> Returns {
    let (subject, pattern) = (call.string(1)?.as_bytes(), call.string(2)?.as_bytes());
    let mut matcher = Matcher::new(call, &subject, &pattern, call.value(4) == Value::Boolean(true));
    match matcher.find(call.number(3)? as usize - 1)? {
        Some(whole) => located(call, &matcher, &whole, 1),
        None => call.returns(()),
    }
}

/// `gsub` with a string as the replacement.
pub fn replace(call: &Call<'_>) -> Returns {
    let (subject, pattern) = (call.string(1)?.as_bytes(), call.string(2)?.as_bytes());
    let limit = call.integer_or(4, subject.len() as i64 + 1)?;
    let template = call.host.lua.coerce_string(call.value(3))?;
    let template =
        template.ok_or_else(|| call.bad_argument(3, "string/function/table expected"))?;
    let mut matcher = Matcher::new(call, &subject, &pattern, true);
    let (mut result, mut copied, mut from, mut count) = (Vec::new(), 0, 0, 0);
    while count < limit
        && let Some(whole) = matcher.find(from)?
    {
        call.host.append(&mut result, &subject[copied..whole.start])?;
        expand(call, &template.as_bytes(), &mut result, |digit| match digit {
            0 => call.host.string(&subject[whole.clone()]).map(Value::String),
            _ => matcher.capture(digit - 1, &whole),
        })?;
        (copied, from, count) = (whole.end, whole.end + usize::from(whole.is_empty()), count + 1);
        if matcher.is_anchored {
            break;
        }
    }
    if count == 0 {
        return call.returns((call.string(1)?, 0));
    }
    call.host.append(&mut result, &subject[copied..])?;
    call.returns((call.host.string(&result)?, count))
}

/// Appends `template`, with each of `%0` to `%9` replaced by what `capture` gives.
fn expand(
    call: &Call<'_>,
    mut template: &[u8],
    result: &mut Vec<u8>,
    capture: impl Fn(usize) -> Result<Value>,
) -> Result<()> {
    while let Some(percent) = memchr::memchr(b'%', template) {
        call.host.append(result, &template[..percent])?;
        match template.get(percent + 1).copied().unwrap_or(0) {
            digit @ b'0'..=b'9' => {
                if let Some(text) = call.host.lua.coerce_string(capture((digit - b'0').into())?)? {
                    call.host.append(result, &text.as_bytes())?;
                }
            }
            literal => call.host.append(result, &[literal])?,
        }
        template = template.get(percent + 2..).unwrap_or_default();
    }
    call.host.append(result, template)
}

fn repeat(call: &Call<'_>) -> Returns {
    let text = call.string(1)?.as_bytes();
    let count = usize::try_from(call.integer(2)?).unwrap_or(0);
    call.host.admit(text.len().saturating_mul(count))?;
    call.returns(call.host.string(&text.repeat(if text.is_empty() { 0 } else { count }))?)
}

/// Where the third argument says to start. A negative one counts from the end.
fn start(call: &Call<'_>, len: usize) -> Result<usize> {
    let (position, len) = (call.integer_or(3, 1)?, len as i64);
    Ok((if position < 0 { len + position } else { position - 1 }).clamp(0, len) as usize)
}

fn captures(matcher: &Matcher<'_>, whole: &Range<usize>, fewest: usize) -> Returns {
    (0..matcher.capture_count().max(fewest)).map(|index| matcher.capture(index, whole)).collect()
}

fn located(call: &Call<'_>, matcher: &Matcher<'_>, whole: &Range<usize>, fewest: usize) -> Returns {
    let captures: MultiValue = captures(matcher, whole, fewest)?;
    call.returns((whole.start + 1, whole.end, captures))
}
