//! The EXPIRE and TTL families, and PERSIST.

use std::time::{Duration, SystemTime, UNIX_EPOCH};

use thalweg::ExpireIf;

use super::command::{Command, Handler};
use super::context::Context;
use super::keys::if_exists;
use crate::process::clock::unix_time;
use crate::protocol::error::{CommandError, CommandResult, integer};
use crate::protocol::spec::Category::Keyspace;
use crate::protocol::spec::{Flag, KeyFlag, KeySpec};
use crate::resp::Args;

/// Units, in milliseconds.
const SECONDS: i64 = 1000;
const MILLIS: i64 = 1;

/// What a time is counted from.
#[derive(Clone, Copy)]
enum Since {
    Now,
    Epoch,
}

pub const COMMANDS: &[Command] = &[
    change("expire", -3, |ctx, args| expire(ctx, args, SECONDS, Since::Now)).docs(
        "1.0.0",
        "key seconds [NX|XX|GT|LT]",
        "Has a key removed after some seconds.",
    ),
    change("pexpire", -3, |ctx, args| expire(ctx, args, MILLIS, Since::Now)).docs(
        "2.6.0",
        "key milliseconds [NX|XX|GT|LT]",
        "Has a key removed after some milliseconds.",
    ),
    change("expireat", -3, |ctx, args| expire(ctx, args, SECONDS, Since::Epoch)).docs(
        "1.2.0",
        "key unix-time-seconds [NX|XX|GT|LT]",
        "Has a key removed at a time in seconds.",
    ),
    change("pexpireat", -3, |ctx, args| expire(ctx, args, MILLIS, Since::Epoch)).docs(
        "2.6.0",
        "key unix-time-milliseconds [NX|XX|GT|LT]",
        "Has a key removed at a time in milliseconds.",
    ),
    change("persist", 2, persist).docs("2.2.0", "key", "Stops a key from expiring."),
    query("ttl", |ctx, args| ttl(ctx, args, SECONDS, Since::Now))
        .tips(&["nondeterministic_output"])
        .docs("1.0.0", "key", "Gives the seconds until a key expires."),
    query("pttl", |ctx, args| ttl(ctx, args, MILLIS, Since::Now))
        .tips(&["nondeterministic_output"])
        .docs("2.6.0", "key", "Gives the milliseconds until a key expires."),
    query("expiretime", |ctx, args| ttl(ctx, args, SECONDS, Since::Epoch)).docs(
        "7.0.0",
        "key",
        "Gives the time, in seconds, when a key expires.",
    ),
    query("pexpiretime", |ctx, args| ttl(ctx, args, MILLIS, Since::Epoch)).docs(
        "7.0.0",
        "key",
        "Gives the time, in milliseconds, when a key expires.",
    ),
];

const fn change(name: &'static str, arity: i32, handler: Handler) -> Command {
    const KEY: &[KeySpec] = &[KeySpec::at(1, &[KeyFlag::ReadWrite, KeyFlag::Update])];
    let command = Command::new(name, arity, handler).category(Keyspace);
    command.flags(&[Flag::Write, Flag::Fast]).keys(KEY)
}

const fn query(name: &'static str, handler: Handler) -> Command {
    const KEY: &[KeySpec] = &[KeySpec::at(1, &[KeyFlag::ReadOnly, KeyFlag::Access])];
    let command = Command::new(name, 2, handler).category(Keyspace);
    command.flags(&[Flag::ReadOnly, Flag::Fast]).keys(KEY)
}

impl Since {
    fn millis(self) -> i64 {
        match self {
            Self::Now => unix_millis(SystemTime::now()),
            Self::Epoch => 0,
        }
    }
}

fn unix_millis(time: SystemTime) -> i64 {
    let millis = unix_time(time).as_millis();
    millis.try_into().unwrap_or(i64::MAX)
}

fn expire(ctx: &mut Context<'_>, args: Args<'_>, unit: i64, since: Since) -> CommandResult {
    let condition = condition(args.skip(3))?;
    let amount = integer(args.at(2))?;
    let millis = amount.checked_mul(unit);
    let Some(millis) = millis.and_then(|millis| millis.checked_add(since.millis())) else {
        let command = args.at(0).to_ascii_lowercase();
        return Err(CommandError::quoting("ERR invalid expire time in '{}' command", &[&command]));
    };
    // A transaction's clock stands still, so the present time could be in its future.
    let millis = if amount > 0 { millis.unsigned_abs() } else { 0 };
    let time = UNIX_EPOCH + Duration::from_millis(millis);
    let was_set = if_exists(ctx.key(args.at(1)).expire_at(time, condition))?;
    ctx.reply.flag(was_set == Some(true));
    Ok(())
}

fn condition(options: Args<'_>) -> CommandResult<ExpireIf> {
    let mut given = [false; 4];
    for option in options.iter() {
        let known =
            [b"NX", b"XX", b"GT", b"LT"].iter().position(|name| option.eq_ignore_ascii_case(*name));
        given[known
            .ok_or_else(|| CommandError::quoting("ERR Unsupported option {}", &[option]))?] = true;
    }
    match given {
        [true, false, false, false] => Ok(ExpireIf::Unset),
        [true, ..] => Err(CommandError::new(
            "ERR NX and XX, GT or LT options at the same time are not compatible",
        )),
        [.., true, true] => {
            Err(CommandError::new("ERR GT and LT options at the same time are not compatible"))
        }
        [.., true, false] => Ok(ExpireIf::Later),
        [_, true, _, true] => Ok(ExpireIf::SetAndSooner),
        [_, false, _, true] => Ok(ExpireIf::Sooner),
        [_, true, _, false] => Ok(ExpireIf::Set),
        [_, false, _, false] => Ok(ExpireIf::Always),
    }
}

fn ttl(ctx: &mut Context<'_>, args: Args<'_>, unit: i64, since: Since) -> CommandResult {
    let answer = match if_exists(ctx.key(args.at(1)).expires_at())? {
        None => -2,
        Some(None) => -1,
        Some(Some(time)) => {
            let millis = (unix_millis(time) - since.millis()).max(0);
            millis / unit + i64::from(2 * (millis % unit) >= unit)
        }
    };
    ctx.reply.integer(answer);
    Ok(())
}

fn persist(ctx: &mut Context<'_>, args: Args<'_>) -> CommandResult {
    let had_expiry = if_exists(ctx.key(args.at(1)).persist())?;
    ctx.reply.flag(had_expiry == Some(true));
    Ok(())
}
