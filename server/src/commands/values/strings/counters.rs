//! Incrementing the numbers that strings hold.

use thalweg::Error;
use thalweg::collections::{BoundedIncrement, LongDouble, NewExpiry, Number};

use super::options::{TimeOption, is_keyword};
use super::strings;
use crate::commands::context::Context;
use crate::protocol::error::{CommandError, CommandResult, integer};
use crate::resp::Args;

pub const NOT_A_FLOAT: CommandError = CommandError::new("ERR value is not a valid float");
pub const OVERFLOW: CommandError = CommandError::new("ERR increment or decrement would overflow");
pub const NOT_FINITE: CommandError =
    CommandError::new("ERR increment would produce NaN or Infinity");

/// Gives the two ways in which an increment fails their words, which differ between commands.
pub fn worded<T>(
    outcome: thalweg::Result<T>,
    not_a_number: CommandError,
    overflow: CommandError,
) -> CommandResult<T> {
    outcome.map_err(|error| match error {
        Error::NotANumber { .. } => not_a_number,
        Error::Overflow { .. } => overflow,
        other => other.into(),
    })
}

pub fn increment(ctx: &mut Context<'_>, args: Args<'_>, by: i64) -> CommandResult {
    let sum = strings(ctx).increment(args.at(1), by);
    ctx.reply.integer(worded(sum, CommandError::NOT_AN_INTEGER, OVERFLOW)?);
    Ok(())
}

pub fn incrby(ctx: &mut Context<'_>, args: Args<'_>) -> CommandResult {
    increment(ctx, args, integer(args.at(2))?)
}

pub fn decrby(ctx: &mut Context<'_>, args: Args<'_>) -> CommandResult {
    let by = integer(args.at(2))?.checked_neg();
    increment(ctx, args, by.ok_or(CommandError::new("ERR decrement would overflow"))?)
}

pub fn incrbyfloat(ctx: &mut Context<'_>, args: Args<'_>) -> CommandResult {
    let Some(by) = LongDouble::parse(args.at(2)) else {
        // Redis reports a key of another type first.
        strings(ctx).len(args.at(1))?;
        return Err(NOT_A_FLOAT);
    };
    let sum = worded(strings(ctx).increment(args.at(1), by), NOT_A_FLOAT, NOT_FINITE)?;
    ctx.reply.bulk(sum.to_string());
    Ok(())
}

pub fn increx(ctx: &mut Context<'_>, args: Args<'_>) -> CommandResult {
    let options = Options::parse(args.skip(2))?;
    let (strings, key) = (strings(ctx), args.at(1));
    ctx.reply.array(2);
    if let Some(by) = options.by_float {
        let outcome = strings.increment_within(key, &options.check(by)?);
        let overflow = CommandError::new("ERR applied increment would be Infinity");
        for number in worded(outcome, NOT_A_FLOAT, overflow)? {
            ctx.reply.double_text(number.to_string());
        }
    } else {
        let outcome = strings.increment_within(key, &options.check(options.by_int.unwrap_or(1))?);
        let overflow = CommandError::new("ERR applied increment would overflow");
        for number in worded(outcome, CommandError::NOT_AN_INTEGER, overflow)? {
            ctx.reply.integer(number);
        }
    }
    Ok(())
}

/// INCREX's options. The bounds stay text until it is known what kind of number they are.
#[derive(Default)]
struct Options<'a> {
    by_int: Option<i64>,
    by_float: Option<LongDouble>,
    min: Option<&'a [u8]>,
    max: Option<&'a [u8]>,
    time: Option<(TimeOption, &'a [u8])>,
    saturates: bool,
    persists: bool,
    keeps_existing_expiry: bool,
}

impl<'a> Options<'a> {
    fn parse(rest: Args<'a>) -> CommandResult<Self> {
        let (mut options, mut rest) = (Self::default(), rest.iter());
        while let Some(name) = rest.next() {
            let is = |keyword| is_keyword(name, keyword);
            let mut operand = || rest.next().ok_or(CommandError::SYNTAX);
            let has_increment = options.by_int.is_some() || options.by_float.is_some();
            let has_expiry = options.persists || options.time.is_some();
            if is("BYINT") && !has_increment {
                options.by_int = Some(number(operand()?, "Increment")?);
            } else if is("BYFLOAT") && !has_increment {
                let by: LongDouble = number(operand()?, "Increment")?;
                if !by.is_finite() {
                    return Err(CommandError::new("ERR BYFLOAT increment cannot be Infinity"));
                }
                options.by_float = Some(by);
            } else if is("LBOUND") && options.min.is_none() {
                options.min = Some(operand()?);
            } else if is("UBOUND") && options.max.is_none() {
                options.max = Some(operand()?);
            } else if is("SATURATE") && !options.saturates {
                options.saturates = true;
            } else if is("ENX") && !options.keeps_existing_expiry && !options.persists {
                options.keeps_existing_expiry = true;
            } else if is("PERSIST") && !has_expiry && !options.keeps_existing_expiry {
                options.persists = true;
            } else {
                let option = TimeOption::named(name).filter(|_| !has_expiry);
                options.time = Some((option.ok_or(CommandError::SYNTAX)?, operand()?));
            }
        }
        Ok(options)
    }

    fn check<N: Number>(&self, by: N) -> CommandResult<BoundedIncrement<N>> {
        let Self { saturates, keeps_existing_expiry, .. } = *self;
        let min = self.min.map_or(Ok(N::MIN), |text| number(text, "LBOUND"))?;
        let max = self.max.map_or(Ok(N::MAX), |text| number(text, "UBOUND"))?;
        if min > max {
            return Err(CommandError::new("ERR LBOUND can't be greater than UBOUND"));
        }
        let expiry = match self.time {
            Some((option, time)) => option.parse(time, b"increx")?,
            None if keeps_existing_expiry => {
                return Err(CommandError::new("ERR ENX flag requires an expiration"));
            }
            None if self.persists => NewExpiry::Never,
            None => NewExpiry::Keep,
        };
        Ok(BoundedIncrement { by, min, max, saturates, expiry, keeps_existing_expiry })
    }
}

fn number<N: Number>(text: &[u8], name: &str) -> CommandResult<N> {
    let kind = if N::IS_FLOAT { "a valid float" } else { "an integer or out of range" };
    N::parse(text).ok_or_else(|| CommandError::formatted(format!("ERR {name} is not {kind}")))
}
