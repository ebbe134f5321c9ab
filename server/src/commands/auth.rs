//! AUTH.

use super::command::Command;
use super::context::Context;
use crate::acl::DEFAULT_USER;
use crate::protocol::error::{CommandError, CommandResult};
use crate::protocol::spec::Category;
use crate::protocol::spec::Flag::{AllowBusy, Fast, Loading, NoAuth, NoScript, Stale};
use crate::resp::Args;

pub const COMMANDS: &[Command] = &[Command::new("auth", -2, auth)
    .flags(&[NoScript, Loading, Stale, Fast, NoAuth, AllowBusy])
    .category(Category::Connection)
    .docs("1.0.0", "[username] password", "Signs the connection in.")];

fn auth(ctx: &mut Context<'_>, args: Args<'_>) -> CommandResult {
    let users = &ctx.server.users;
    let (name, password) = match args.len() {
        2 if users.default_account().user().takes_any_password() => {
            return Err(CommandError::new(
                "ERR AUTH <password> called without any password configured for the default \
                 user. Are you sure your configuration is correct?",
            ));
        }
        2 => (DEFAULT_USER, args.at(1)),
        3 => (args.at(1), args.at(2)),
        _ => return Err(CommandError::SYNTAX),
    };
    sign_in(ctx, name, password)?;
    ctx.reply.ok();
    Ok(())
}

/// Changes the connection's user. A failure leaves the connection as it was.
pub fn sign_in(ctx: &mut Context<'_>, name: &[u8], password: &[u8]) -> CommandResult {
    let (users, source) = (&ctx.server.users, ctx.client.handle.peer.source);
    let checked = ctx.client.sign_in.check(users, source, name, password);
    if !ctx.may_block() {
        ctx.client.sign_in.give_up();
    }
    ctx.client.login.switch_to(checked?);
    Ok(())
}
