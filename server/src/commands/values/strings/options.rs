//! The options that SET, MSETEX, GETEX, DELEX and INCREX share.

use std::mem::discriminant;
use std::time::{Duration, SystemTime, UNIX_EPOCH};

use thalweg::collections::{Comparison, NewExpiry, StringWrite};

use crate::process::clock::unix_time;
use crate::protocol::error::{CommandError, CommandResult, integer};
use crate::protocol::spec::Pass;
use crate::resp::Args;

#[inline]
pub fn is_keyword(arg: &[u8], keyword: &str) -> bool {
    arg.eq_ignore_ascii_case(keyword.as_bytes())
}

pub fn comparison<'a>(name: &[u8], operand: &'a [u8]) -> Option<Comparison<'a>> {
    let all = [
        ("IFEQ", Comparison::Equal(operand)),
        ("IFNE", Comparison::Different(operand)),
        ("IFDEQ", Comparison::DigestEqual(operand)),
        ("IFDNE", Comparison::DigestDifferent(operand)),
    ];
    all.into_iter().find(|(keyword, _)| is_keyword(name, keyword)).map(|(_, found)| found)
}

/// A test of the digest hashes the whole string.
pub fn pass_for_digest(options: Args<'_>) -> Option<Pass> {
    let tests_digest = |option| is_keyword(option, "IFDEQ") || is_keyword(option, "IFDNE");
    options.iter().any(tests_digest).then_some(Pass::All)
}

/// An option that is followed by an expiry time.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum TimeOption {
    Ex,
    Px,
    ExAt,
    PxAt,
}

impl TimeOption {
    pub fn named(name: &[u8]) -> Option<Self> {
        let all = [("EX", Self::Ex), ("PX", Self::Px), ("EXAT", Self::ExAt), ("PXAT", Self::PxAt)];
        all.into_iter().find(|(keyword, _)| is_keyword(name, keyword)).map(|(_, found)| found)
    }

    pub fn parse(self, time: &[u8], command: &[u8]) -> CommandResult<NewExpiry> {
        let unit = if matches!(self, Self::Ex | Self::ExAt) { 1000 } else { 1 };
        let millis = integer(time)?.checked_mul(unit).filter(|&millis| millis > 0);
        let duration = millis.map(|millis| Duration::from_millis(millis.unsigned_abs()));
        let expiry = match self {
            Self::Ex | Self::Px => duration.filter(|&it| ends_in_range(it)).map(NewExpiry::After),
            Self::ExAt | Self::PxAt => duration.map(|it| NewExpiry::At(UNIX_EPOCH + it)),
        };
        expiry.ok_or_else(|| {
            let command = command.to_ascii_lowercase();
            CommandError::quoting("ERR invalid expire time in '{}' command", &[&command])
        })
    }
}

/// Whether the time after `delay` fits in 63 bits. Only a huge delay costs a look at the clock.
fn ends_in_range(delay: Duration) -> bool {
    const LATEST: Duration = Duration::from_millis(i64::MAX as u64);
    delay < LATEST / 2 || unix_time(SystemTime::now()) + delay <= LATEST
}

/// The command whose options are parsed.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Syntax {
    Set,
    MsetEx,
    GetEx,
}

/// Options whose syntax is right. The time is checked later, which for GETEX is after the key.
pub struct Options<'a> {
    write: StringWrite<'a>,
    time: Option<(TimeOption, &'a [u8])>,
}

impl<'a> Options<'a> {
    /// As in Redis, an option may be repeated, and NX or XX may follow a comparison.
    #[inline]
    pub fn parse(rest: Args<'a>, syntax: Syntax) -> CommandResult<Self> {
        let (default, other, other_name) = match syntax {
            Syntax::GetEx => (NewExpiry::Keep, NewExpiry::Never, "PERSIST"),
            Syntax::Set | Syntax::MsetEx => (NewExpiry::Never, NewExpiry::Keep, "KEEPTTL"),
        };
        let (mut write, mut time) = (StringWrite { expiry: default, ..Default::default() }, None);
        let mut rest = rest.iter();
        while let Some(name) = rest.next() {
            let is_allowed = if is_keyword(name, "NX") || is_keyword(name, "XX") {
                let must_exist = is_keyword(name, "XX");
                write.must_exist.replace(must_exist) != Some(!must_exist) && syntax != Syntax::GetEx
            } else if is_keyword(name, "GET") {
                write.returns_old = true;
                syntax == Syntax::Set
            } else if is_keyword(name, other_name) {
                write.expiry = other;
                time.is_none()
            } else if let Some(option) = TimeOption::named(name) {
                let earlier = time.replace((option, rest.next().ok_or(CommandError::SYNTAX)?));
                earlier.is_none_or(|(earlier, _)| earlier == option) && write.expiry == default
            } else if let Some(test) = rest.next().and_then(|operand| comparison(name, operand)) {
                let earlier = write.comparison.replace(test);
                earlier.is_none_or(|earlier| discriminant(&earlier) == discriminant(&test))
                    && write.must_exist.is_none()
                    && syntax == Syntax::Set
            } else {
                false
            };
            if !is_allowed {
                return Err(CommandError::SYNTAX);
            }
        }
        Ok(Self { write, time })
    }

    #[inline]
    pub fn check_time(mut self, command: &[u8]) -> CommandResult<StringWrite<'a>> {
        if let Some((option, time)) = self.time {
            self.write.expiry = option.parse(time, command)?;
        }
        Ok(self.write)
    }
}
