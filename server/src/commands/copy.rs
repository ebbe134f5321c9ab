//! COPY.

use super::command::Command;
use super::context::Context;
use super::databases::database_index;
use super::keys::{SAME_KEY, if_exists};
use crate::protocol::error::{CommandError, CommandResult};
use crate::protocol::spec::Category::Keyspace;
use crate::protocol::spec::Flag::{DenyOom, Write};
use crate::protocol::spec::KeyFlag::{Access, Overwrite, ReadOnly, Update};
use crate::protocol::spec::{KeySpec, Pass};
use crate::resp::Args;

pub const COMMANDS: &[Command] = &[Command::new("copy", -3, copy)
    .flags(&[Write, DenyOom])
    .category(Keyspace)
    .pass(|_| Some(Pass::All))
    .keys(&[KeySpec::at(1, &[ReadOnly, Access]), KeySpec::at(2, &[Overwrite, Update])])
    .docs("6.2.0", "source destination [DB db] [REPLACE]", "Copies a key, with its expiry time.")];

fn copy(ctx: &mut Context<'_>, args: Args<'_>) -> CommandResult {
    let (mut database, mut may_replace, mut options) = (ctx.client.database, false, args.skip(3));
    while !options.is_empty() {
        if options.is(0, "REPLACE") {
            (may_replace, options) = (true, options.skip(1));
        } else if options.is(0, "DB") && options.len() > 1 {
            (database, options) = (database_index(options.at(1))?, options.skip(2));
        } else {
            return Err(CommandError::SYNTAX);
        }
    }
    if (database, args.at(2)) == (ctx.client.database, args.at(1)) {
        return Err(SAME_KEY);
    }
    let copied = if_exists(ctx.key(args.at(1)).copy_to(database, args.at(2), may_replace))?;
    ctx.reply.flag(copied == Some(true));
    Ok(())
}
