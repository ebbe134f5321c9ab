//! AUTH.

use std::time::Instant;

use super::command::Command;
use super::context::Context;
use super::handshake::auth_credentials;
use super::refusals;
use crate::acl::PasswordHash;
use crate::protocol::error::{CommandError, CommandResult};
use crate::protocol::spec::Category;
use crate::protocol::spec::Flag::{AllowBusy, Fast, Loading, NoAuth, NoScript, Stale};
use crate::resp::Args;

pub const COMMANDS: &[Command] = &[Command::new("auth", -2, auth)
    .flags(&[NoScript, Loading, Stale, Fast, NoAuth, AllowBusy])
    .category(Category::Connection)
    .docs("1.0.0", "[username] password", "Signs the connection in.")];

fn auth(ctx: &mut Context<'_>, args: Args<'_>) -> CommandResult {
    let (name, password) = auth_credentials(&ctx.server.users, args)?;
    sign_in(ctx, args.at(0), name, password)?;
    ctx.reply.ok();
    Ok(())
}

/// Changes the connection's user, for AUTH or HELLO. A failure leaves the connection as it was.
pub fn sign_in(
    ctx: &mut Context<'_>,
    command: &[u8],
    name: &[u8],
    password: &[u8],
) -> CommandResult {
    let (users, source) = (&ctx.server.users, ctx.client.handle.peer.source);
    let checked = ctx.client.sign_in.check(users, source, name, password);
    if !ctx.may_block() {
        ctx.client.sign_in.give_up();
    }
    if checked.as_ref().is_err_and(|error| !matches!(error, CommandError::Throttled)) {
        refusals::record_sign_in(ctx, command, name);
    }
    ctx.client.login.switch_to(checked?);
    ctx.client.route.password = Some((PasswordHash::of(password), Instant::now()));
    Ok(())
}
