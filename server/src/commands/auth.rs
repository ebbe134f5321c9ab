//! AUTH.

use super::command::Command;
use super::context::Context;
use crate::acl::DEFAULT_USER;
use crate::error::{CommandError, CommandResult};
use crate::resp::Args;
use crate::spec::Category;
use crate::spec::Flag::{AllowBusy, Fast, Loading, NoAuth, NoScript, Stale};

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
    ctx.client.login.authenticate(users, name, password)?;
    ctx.reply.ok();
    Ok(())
}
