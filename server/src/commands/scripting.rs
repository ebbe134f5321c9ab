//! EVAL, EVALSHA, their read-only forms, and SCRIPT.
//!
//! The handlers find or compile the script, and dispatch runs it.

use std::sync::Arc;

use super::command::{Command, Handler};
use super::context::Context;
use super::databases::is_flush_mode;
use crate::client::ScriptRequest;
use crate::protocol::error::{CommandError, CommandResult, integer};
use crate::protocol::spec::Flag::{
    AllowBusy, MovableKeys, NoMandatoryKeys, NoScript, ReadOnly, SkipMonitor, Stale,
};
use crate::protocol::spec::KeyFlag::{self, Access, ReadWrite, Update};
use crate::protocol::spec::{Category, KeyPosition, KeySpec};
use crate::resp::Args;
use crate::scripts::{Origin, Script, Sha};

/// A longer script is compiled away from the network thread.
const SHORT_SOURCE_BYTES: usize = 16 << 10;
/// A longer one is hashed there too, even if it is in the cache.
const HASHED_SOURCE_BYTES: usize = 256 << 10;

const NO_SCRIPT: CommandError = CommandError::new("NOSCRIPT No matching script. Please use EVAL.");
const WRITTEN: KeySpec = KeySpec::new(KeyPosition::Counted(2), &[ReadWrite, Access, Update]);
const READ: KeySpec = KeySpec::new(KeyPosition::Counted(2), &[KeyFlag::ReadOnly, Access]);
const BY_SOURCE: &str = "script numkeys [key [key ...]] [arg [arg ...]]";
const BY_DIGEST: &str = "sha1 numkeys [key [key ...]] [arg [arg ...]]";
const EVERYWHERE: &[&str] = &["request_policy:all_nodes", "response_policy:all_succeeded"];

pub const COMMANDS: &[Command] = &[
    runner("evalsha", |ctx, args| evalsha(ctx, args, false)).keys(&[WRITTEN]).docs(
        "2.6.0",
        BY_DIGEST,
        "Runs a cached Lua script as one commit.",
    ),
    runner("eval", |ctx, args| eval(ctx, args, false))
        .keys(&[WRITTEN.notes(
            "We cannot tell how the keys will be used so we assume the worst, RW and UPDATE",
        )])
        .docs("2.6.0", BY_SOURCE, "Runs a Lua script as one commit."),
    runner("evalsha_ro", |ctx, args| evalsha(ctx, args, true))
        .flags(&[ReadOnly])
        .long_reply()
        .keys(&[READ])
        .docs("7.0.0", BY_DIGEST, "Runs a cached Lua script that only reads."),
    runner("eval_ro", |ctx, args| eval(ctx, args, true))
        .flags(&[ReadOnly])
        .long_reply()
        .keys(&[READ.notes(
            "We cannot tell how the keys will be used so we assume the worst, RO and ACCESS",
        )])
        .docs("7.0.0", BY_SOURCE, "Runs a Lua script that only reads."),
    Command::container("script", SCRIPT).docs("2.6.0", "", "Manages Lua scripts."),
];

const SCRIPT: &[Command] = &[
    row("script|debug", 3, debug).docs(
        "3.2.0",
        "<YES|SYNC|NO>",
        "Accepts only NO: there is no debugger.",
    ),
    row("script|exists", -3, exists)
        .tips(&["request_policy:all_shards", "response_policy:agg_logical_and"])
        .docs("2.6.0", "sha1 [sha1 ...]", "Says which scripts are in the cache."),
    row("script|flush", -2, flush).tips(EVERYWHERE).docs(
        "2.6.0",
        "[ASYNC|SYNC]",
        "Empties the cache of scripts.",
    ),
    Command::help("script|help", "5.0.0").category(Category::Scripting),
    row("script|kill", 2, kill)
        .flags(&[AllowBusy])
        .tips(&["request_policy:all_shards", "response_policy:one_succeeded"])
        .docs("2.6.0", "", "Stops the running script, unless it has written."),
    row("script|load", 3, load).flags(&[Stale]).tips(EVERYWHERE).docs(
        "2.6.0",
        "script",
        "Compiles a script into the cache, and gives its digest.",
    ),
];

const fn row(name: &'static str, arity: i32, handler: Handler) -> Command {
    Command::new(name, arity, handler).flags(&[NoScript]).category(Category::Scripting)
}

const fn runner(name: &'static str, handler: Handler) -> Command {
    row(name, -3, handler).flags(&[Stale, SkipMonitor, NoMandatoryKeys, MovableKeys])
}

fn eval(ctx: &mut Context<'_>, args: Args<'_>, is_read_only: bool) -> CommandResult {
    let key_count = key_count(args)?;
    let script = compiled(ctx, args.at(1), Origin::Evaluated)?;
    request(ctx, script, key_count, is_read_only)
}

fn evalsha(ctx: &mut Context<'_>, args: Args<'_>, is_read_only: bool) -> CommandResult {
    if args.at(1).len() != 40 {
        return Err(NO_SCRIPT);
    }
    let key_count = key_count(args)?;
    let script = Sha::parse(args.at(1)).and_then(|sha| ctx.server.scripts.cache.get(sha));
    request(ctx, script.ok_or(NO_SCRIPT)?, key_count, is_read_only)
}

fn key_count(args: Args<'_>) -> CommandResult<usize> {
    match integer(args.at(2))? {
        ..0 => Err(CommandError::new("ERR Number of keys can't be negative")),
        count if count <= args.skip(3).len() as i64 => Ok(count as usize),
        _ => Err(CommandError::new("ERR Number of keys can't be greater than number of args")),
    }
}

fn request(
    ctx: &mut Context<'_>,
    script: Arc<Script>,
    key_count: usize,
    is_read_only: bool,
) -> CommandResult {
    if is_read_only && script.flags.is_some_and(|flags| !flags.no_writes) {
        return Err(CommandError::new(
            "ERR Can not execute a script with write flag using *_ro command.",
        ));
    }
    let is_read_only = is_read_only || script.flags.is_some_and(|flags| flags.no_writes);
    ctx.client.requested_script = Some(ScriptRequest { script, key_count, is_read_only });
    Ok(())
}

/// The script with this source, which is then in the cache.
fn compiled(ctx: &Context<'_>, source: &[u8], origin: Origin) -> CommandResult<Arc<Script>> {
    Script::check_size(source)?;
    if source.len() > HASHED_SOURCE_BYTES {
        ctx.leave_network_thread()?;
    }
    let (cache, sha) = (&ctx.server.scripts.cache, Sha::of(source));
    let script = match cache.get(sha) {
        Some(script) if origin == Origin::Evaluated => return Ok(script),
        Some(script) => script,
        None => {
            if source.len() > SHORT_SOURCE_BYTES {
                ctx.leave_network_thread()?;
            }
            Arc::new(Script::compile(sha, source)?)
        }
    };
    cache.insert(script.clone(), origin);
    Ok(script)
}

fn load(ctx: &mut Context<'_>, args: Args<'_>) -> CommandResult {
    let script = compiled(ctx, args.at(2), Origin::Loaded)?;
    ctx.reply.bulk(script.sha.to_string());
    Ok(())
}

fn exists(ctx: &mut Context<'_>, args: Args<'_>) -> CommandResult {
    ctx.reply.array(args.skip(2).len());
    for digest in args.skip(2).iter() {
        ctx.reply
            .flag(Sha::parse(digest).is_some_and(|sha| ctx.server.scripts.cache.contains(sha)));
    }
    Ok(())
}

fn flush(ctx: &mut Context<'_>, args: Args<'_>) -> CommandResult {
    if !is_flush_mode(args.skip(2)) {
        return Err(CommandError::new("ERR SCRIPT FLUSH only support SYNC|ASYNC option"));
    }
    ctx.server.scripts.cache.clear();
    ctx.reply.ok();
    Ok(())
}

fn kill(ctx: &mut Context<'_>, _: Args<'_>) -> CommandResult {
    ctx.server.scripts.activity.kill()?;
    ctx.reply.ok();
    Ok(())
}

fn debug(ctx: &mut Context<'_>, args: Args<'_>) -> CommandResult {
    if args.is(2, "YES") || args.is(2, "SYNC") {
        return Err(CommandError::new("ERR Thalweg has no Lua debugger; use redis.log"));
    }
    if !args.is(2, "NO") {
        return Err(CommandError::new("ERR Use SCRIPT DEBUG YES/SYNC/NO"));
    }
    ctx.reply.ok();
    Ok(())
}
