//! AUTH.

use std::time::Instant;

use super::command::Command;
use super::context::Context;
use super::handshake::auth_credentials;
use crate::acl::PasswordHash;
use crate::protocol::error::CommandResult;
use crate::protocol::spec::Category;
use crate::protocol::spec::Flag::{AllowBusy, Fast, Loading, NoAuth, NoScript, Stale};
use crate::resp::Args;

pub const COMMANDS: &[Command] = &[Command::new("auth", -2, auth)
    .flags(&[NoScript, Loading, Stale, Fast, NoAuth, AllowBusy])
    .category(Category::Connection)
    .docs("1.0.0", "[username] password", "Signs the connection in.")];

fn auth(ctx: &mut Context<'_>, args: Args<'_>) -> CommandResult {
    let (name, password) = auth_credentials(&ctx.server.users, args)?;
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
    ctx.client.route.password = Some((PasswordHash::of(password), Instant::now()));
    Ok(())
}
