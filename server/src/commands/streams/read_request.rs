//! The grammar that XREAD and XREADGROUP share.

use std::time::{Duration, SystemTime};

use super::arguments;
use crate::process::clock::unix_time;
use crate::protocol::error::{CommandError, CommandResult, integer_or};
use crate::resp::Args;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum ReadCommand {
    Plain,
    Group,
}

pub struct ReadRequest<'a> {
    pub count: usize,
    /// `Some(None)` waits for ever.
    pub block: Option<Option<Duration>>,
    pub group_and_consumer: Option<(&'a [u8], &'a [u8])>,
    pub no_ack: bool,
    pub claim: Option<Duration>,
    pub keys: Args<'a>,
    /// One for each key.
    pub positions: Args<'a>,
}

impl<'a> ReadRequest<'a> {
    pub fn parse(command: ReadCommand, args: Args<'a>) -> CommandResult<Self> {
        let mut request = Self {
            count: usize::MAX,
            block: None,
            group_and_consumer: None,
            no_ack: false,
            claim: None,
            keys: args.take(0),
            positions: args.take(0),
        };
        let mut rest = args.skip(1);
        while !(rest.is(0, "STREAMS") && rest.len() > 1) {
            rest = rest.skip(request.take_option(command, rest)?);
        }
        let streams = rest.skip(1);
        if !streams.len().is_multiple_of(2) {
            return Err(CommandError::new(match command {
                ReadCommand::Plain => {
                    "ERR Unbalanced 'xread' list of streams: for each stream key an ID, '+', or '$' must be specified."
                }
                ReadCommand::Group => {
                    "ERR Unbalanced 'xreadgroup' list of streams: for each stream key an ID or '>' must be specified."
                }
            }));
        }
        request.keys = streams.take(streams.len() / 2);
        request.positions = streams.skip(streams.len() / 2);
        Ok(request)
    }

    /// Reads the option that `args` starts with, and counts its arguments.
    fn take_option(&mut self, command: ReadCommand, args: Args<'a>) -> CommandResult<usize> {
        let has_value = args.len() > 1;
        let group_only = |option: &str| match command {
            ReadCommand::Group => Ok(()),
            ReadCommand::Plain => Err(CommandError::formatted(format!(
                "ERR The {option} option is only supported by XREADGROUP. You called XREAD instead."
            ))),
        };
        if args.is(0, "GROUP") && args.len() > 2 {
            group_only("GROUP")?;
            self.group_and_consumer = Some((args.at(1), args.at(2)));
            Ok(3)
        } else if args.is(0, "COUNT") && has_value {
            self.count = Some(arguments::count(args.at(1))?)
                .filter(|&count| count > 0)
                .unwrap_or(usize::MAX);
            Ok(2)
        } else if args.is(0, "BLOCK") && has_value {
            self.block = Some(parse_timeout(args.at(1))?);
            Ok(2)
        } else if args.is(0, "CLAIM") && has_value {
            group_only("CLAIM")?;
            let ms = integer_or(args.at(1), "ERR min-idle-time is not an integer or out of range")?;
            if ms < 0 {
                return Err(CommandError::new("ERR min-idle-time must be a positive integer"));
            }
            self.claim = Some(arguments::duration(ms));
            Ok(2)
        } else if args.is(0, "NOACK") {
            group_only("NOACK")?;
            self.no_ack = true;
            Ok(1)
        } else {
            Err(CommandError::SYNTAX)
        }
    }
}

/// Milliseconds, where 0 is for ever.
pub fn parse_timeout(arg: &[u8]) -> CommandResult<Option<Duration>> {
    let timeout = match integer_or(arg, "ERR timeout is not an integer or out of range")? {
        ..0 => return Err(CommandError::new("ERR timeout is negative")),
        0 => return Ok(None),
        ms => arguments::duration(ms),
    };
    let now = unix_time(SystemTime::now());
    if i64::try_from((now + timeout).as_millis()).is_err() {
        return Err(CommandError::new("ERR timeout is out of range"));
    }
    Ok(Some(timeout))
}
