//! CLIENT INFO and CLIENT LIST.

use std::collections::HashMap;

use super::filter::Kind;
use crate::commands::client_line::{describe_caller, line};
use crate::commands::context::Context;
use crate::protocol::error::{CommandError, CommandResult, integer_or};
use crate::resp::Args;

pub fn info(ctx: &mut Context<'_>, _: Args<'_>) -> CommandResult {
    describe_caller(ctx, "client|info");
    ctx.reply.text(line(&ctx.client.handle));
    Ok(())
}

pub fn list(ctx: &mut Context<'_>, args: Args<'_>) -> CommandResult {
    describe_caller(ctx, "client|list");
    let mut lines = String::new();
    if args.len() > 3 && args.is(2, "ID") {
        let mut mentions = HashMap::new();
        for id in args.skip(3).iter() {
            let id = u64::try_from(integer_or(id, "ERR Invalid client ID")?).ok();
            let Some(client) = id.and_then(|id| ctx.server.clients.get(id)) else {
                continue;
            };
            // A line can be thousands of times the size of its ID.
            if *mentions.entry(client.id).and_modify(|times| *times += 1).or_insert(1) > 8 {
                return Err(CommandError::new("ERR CLIENT LIST names a client at most 8 times"));
            }
            lines += &line(&client);
        }
    } else {
        let kind = match args.len() {
            2 => None,
            4 if args.is(2, "TYPE") => Some(Kind::parse(args.at(3))?),
            _ => return Err(CommandError::SYNTAX),
        };
        ctx.server.clients.for_each(|client| {
            if kind.is_none_or(|kind| kind == Kind::of(client)) {
                lines += &line(client);
            }
        });
    }
    ctx.reply.text(lines);
    Ok(())
}
