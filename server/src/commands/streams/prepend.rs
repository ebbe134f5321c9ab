//! XPREPEND: putting entries back before a stream's first. It is internal to `thalweg-tool
//! restore`, and any release may change it.

use super::errors::in_redis_words;
use crate::commands::context::Context;
use crate::protocol::error::{CommandError, CommandResult};
use crate::resp::{Args, parse_integer};

pub fn xprepend(context: &mut Context<'_>, args: Args<'_>) -> CommandResult {
    let count = parse_integer(args.at(3)).and_then(|it| u64::try_from(it).ok());
    let count = count.ok_or(CommandError::new("ERR count must be an integer, and not negative"))?;
    context.stream(args.at(1)).prepend(args.at(2), count, true).map_err(in_redis_words)?;
    context.reply.ok();
    Ok(())
}
