//! XTRIM, and the trimming options that it shares with XADD.

use thalweg::{References, Trim};

use super::{arguments, ids};
use crate::commands::context::Context;
use crate::protocol::error::{CommandError, CommandResult};
use crate::resp::Args;

pub fn xtrim(context: &mut Context<'_>, args: Args<'_>) -> CommandResult {
    let mut clause = TrimClause::default();
    let mut rest = args.skip(2);
    while !rest.is_empty() {
        rest = clause.take_option(rest)?.ok_or(CommandError::SYNTAX)?;
    }
    if clause.threshold.is_none() && clause.limit.is_none_or(|limit| limit == 0) {
        return Err(CommandError::new(
            "ERR syntax error, XTRIM must be called with a trimming strategy",
        ));
    }
    let trim = clause.finish(context.client.is_source)?.ok_or(CommandError::SYNTAX)?;
    let removed = context.stream(args.at(1)).trim(trim)?;
    context.log_if_destructive(args, removed);
    context.reply.count(removed);
    Ok(())
}

/// The trimming options read so far. They may come in any order, among others.
#[derive(Default)]
pub struct TrimClause {
    threshold: Option<Trim>,
    approximate: bool,
    limit: Option<u64>,
    references: Option<References>,
}

impl TrimClause {
    /// If `args` starts with a trimming option, reads it and gives what follows.
    pub fn take_option<'a>(&mut self, args: Args<'a>) -> CommandResult<Option<Args<'a>>> {
        let has_value = args.len() > 1;
        let taken = if has_value && (args.is(0, "MAXLEN") || args.is(0, "MINID")) {
            self.take_threshold(args)?
        } else if has_value && args.is(0, "LIMIT") {
            self.limit =
                Some(arguments::unsigned(args.at(1), "ERR The LIMIT argument must be >= 0.")?);
            2
        } else if let (None, Some(references)) = (self.references, arguments::references(args)) {
            self.references = Some(references);
            1
        } else {
            return Ok(None);
        };
        Ok(Some(args.skip(taken)))
    }

    fn take_threshold(&mut self, args: Args<'_>) -> CommandResult<usize> {
        if self.threshold.is_some() {
            return Err(CommandError::new(
                "ERR syntax error, MAXLEN and MINID options at the same time are not compatible",
            ));
        }
        let has_operator = args.len() > 2 && matches!(args.at(1), b"~" | b"=");
        let value_at = 1 + usize::from(has_operator);
        self.approximate = has_operator && args.at(1) == b"~";
        self.threshold = Some(if args.is(0, "MAXLEN") {
            Trim::max_len(arguments::unsigned(
                args.at(value_at),
                "ERR The MAXLEN argument must be >= 0.",
            )?)
        } else {
            Trim::min_id(ids::exact(args.at(value_at))?)
        });
        Ok(value_at + 1)
    }

    /// The trim that the options ask for, if any. A source makes an approximate trim exact, and
    /// leaves its limit in, which then means nothing.
    #[inline]
    pub fn finish(self, is_source: bool) -> CommandResult<Option<Trim>> {
        let trim = match (self.threshold, self.limit, self.approximate) {
            (None, Some(1..), _) => {
                return Err(CommandError::new(
                    "ERR syntax error, LIMIT cannot be used without specifying a trimming strategy",
                ));
            }
            (_, Some(_), false) if !is_source => {
                return Err(CommandError::new(
                    "ERR syntax error, LIMIT cannot be used without the special ~ option",
                ));
            }
            (None, ..) => return Ok(None),
            (Some(trim), _, false) => trim,
            (Some(trim), None, true) => trim.approximate(),
            (Some(trim), Some(0), true) => trim.limit(u64::MAX),
            (Some(trim), Some(limit), true) => trim.limit(limit),
        };
        Ok(Some(trim.references(self.references.unwrap_or_default())))
    }
}
