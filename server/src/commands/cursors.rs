//! The arguments and the reply that SCAN, HSCAN, SSCAN and ZSCAN share.
//!
//! For a collection, Redis checks the cursor, then the key, then the options. So a missing key gets
//! an empty page, and a key of another type its error, whatever the options are.

use thalweg::glob;

use super::context::Context;
use super::patterns;
use crate::protocol::error::{CommandError, CommandResult, integer};
use crate::resp::{Args, Encoder};

/// A larger page is gathered away from the network thread.
const LARGE_PAGE: usize = 2000;

/// What a command scans, which decides the options that it has.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Scanned {
    Keys,
    Fields,
    Members,
}

pub struct ScanOptions<'a> {
    pub pattern: &'a [u8],
    /// About how many elements to look at. It is never 0.
    pub count: usize,
    /// SCAN's TYPE.
    pub key_type: Option<&'a [u8]>,
    /// False after HSCAN's NOVALUES.
    pub with_values: bool,
}

impl<'a> ScanOptions<'a> {
    /// Parses the arguments after the cursor.
    pub fn parse(mut rest: Args<'a>, scanned: Scanned) -> CommandResult<Self> {
        let mut options = Self { pattern: b"*", count: 10, key_type: None, with_values: true };
        while !rest.is_empty() {
            if rest.is(0, "NOVALUES") {
                if scanned != Scanned::Fields {
                    return Err(CommandError::new("ERR NOVALUES option can only be used in HSCAN"));
                }
                options.with_values = false;
                rest = rest.skip(1);
                continue;
            }
            let value = rest.get(1).ok_or(CommandError::SYNTAX)?;
            if rest.is(0, "MATCH") {
                options.pattern = patterns::checked(value)?;
            } else if rest.is(0, "COUNT") {
                let positive = usize::try_from(integer(value)?).ok().filter(|&count| count > 0);
                options.count = positive.ok_or(CommandError::SYNTAX)?;
            } else if rest.is(0, "TYPE") && scanned == Scanned::Keys {
                options.key_type = Some(value);
            } else {
                return Err(CommandError::SYNTAX);
            }
            rest = rest.skip(2);
        }
        Ok(options)
    }

    /// Leaves the network thread if a page of a collection of `len` elements may take long.
    pub fn choose_thread(&self, ctx: &Context<'_>, len: usize) -> CommandResult {
        if self.count.min(len) > LARGE_PAGE || self.pattern.len() > patterns::LONG_BYTES {
            ctx.leave_network_thread()?;
        }
        Ok(())
    }

    pub fn matches(&self, name: &[u8]) -> bool {
        glob::matches(self.pattern, name)
    }
}

/// Parses a cursor. Redis leaves that to C's `strtoull`, but for plain negative numbers.
pub fn parse(arg: &[u8]) -> CommandResult<u64> {
    const INVALID: CommandError = CommandError::new("ERR invalid cursor");
    let text = arg.split(|&byte| byte == 0).next().unwrap_or_default();
    let unsigned = |digits| str::from_utf8(digits).ok()?.parse::<u64>().ok();
    match text.trim_ascii_start() {
        _ if integer(text).is_ok_and(i64::is_negative) => None,
        [b'-', digits @ ..] if !digits.starts_with(b"+") => unsigned(digits).map(u64::wrapping_neg),
        digits => unsigned(digits),
    }
    .ok_or(INVALID)
}

/// Starts a page with the cursor of the next. The caller then writes one array of bulk strings.
pub fn begin_page(reply: &mut Encoder, next: u64) {
    reply.array(2);
    reply.bulk(itoa::Buffer::new().format(next));
}

/// The reply for a key that does not exist.
pub fn empty_page(reply: &mut Encoder) {
    begin_page(reply, 0);
    reply.array(0);
}
