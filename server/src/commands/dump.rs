//! DUMP and RESTORE.

use std::time::SystemTime;

use thalweg::KeyType;
use thalweg::rdb::{self, Dump, MAX_DUMP_BYTES, Problem, RestoreOptions, Value};

use super::command::Command;
use super::context::Context;
use super::passes::Size;
use crate::client::Transaction;
use crate::process::clock::unix_time;
use crate::protocol::error::{CommandError, CommandResult, integer};
use crate::protocol::spec::Category::{Dangerous, Keyspace};
use crate::protocol::spec::{Flag, KeyFlag, KeySpec, Pass};
use crate::resp::Args;

/// The most that is encoded or decoded on the network thread.
const QUICK_BYTES: usize = 256 << 10;
/// Few payloads stand for more than this many times their length.
const USUAL_EXPANSION: usize = 64;

const BUSY: CommandError = CommandError::new("BUSYKEY Target key name already exists.");
const TOO_LARGE: CommandError = CommandError::new(
    "ERR the payload is too large to restore: the limit is 128 MiB once decoded, for all payloads \
     in a transaction",
);

pub const COMMANDS: &[Command] = &[
    Command::new("dump", 2, dump)
        .flags(&[Flag::ReadOnly])
        .category(Keyspace)
        .long_reply()
        .pass(|_| Some(Pass::All))
        .keys(&[KeySpec::at(1, &[KeyFlag::ReadOnly, KeyFlag::Access])])
        .tips(&["nondeterministic_output"])
        .docs("2.6.0", "key", "Gives what a key holds, in Redis's own format."),
    Command::new("restore", -4, restore)
        .flags(&[Flag::Write, Flag::DenyOom])
        .category(Keyspace)
        .category(Dangerous)
        .keys(&[KeySpec::at(1, &[KeyFlag::Overwrite, KeyFlag::Update])])
        .docs(
            "2.6.0",
            "key ttl payload [REPLACE] [ABSTTL] [IDLETIME seconds] [FREQ frequency]",
            "Makes a key from what DUMP gave, here or on Redis.",
        ),
];

fn dump(ctx: &mut Context<'_>, args: Args<'_>) -> CommandResult {
    let key = ctx.key(args.at(1));
    // Any of a stream's entries may be on the disk.
    if key
        .summary()?
        .is_some_and(|it| it.key_type == KeyType::Stream || it.bytes > QUICK_BYTES as u64)
    {
        ctx.leave_network_thread()?;
    }
    ctx.reply.bulk_or_null(key.dump()?.map(|dump| dump.encode(rdb::VERSION)));
    Ok(())
}

/// The checks come in Redis's order.
fn restore(ctx: &mut Context<'_>, args: Args<'_>) -> CommandResult {
    if ctx.client.settings.has_maxmemory {
        ctx.session.check_memory()?;
    }
    let (replace, is_absolute) = parse_options(args.skip(4))?;
    let key = ctx.key(args.at(1));
    if !replace && key.exists()? {
        return Err(BUSY);
    }
    let ttl = u64::try_from(integer(args.at(2))?)
        .or(Err(CommandError::new("ERR Invalid TTL value, must be >= 0")))?;
    let since = if is_absolute { 0 } else { unix_time(SystemTime::now()).as_millis() as u64 };
    let expires_at = (ttl > 0).then(|| ttl.saturating_add(since));
    let dump = decode(ctx, args.at(3), MAX_DUMP_BYTES)?.map_err(refusal)?;
    // It is for a followed Redis to say when its keys have expired.
    let keeps_expired = ctx.client.is_source;
    let options = RestoreOptions { replace, expires_at, keeps_expired, is_limited: true };
    if !key.restore(&dump, &options)? {
        return Err(BUSY);
    }
    ctx.reply.ok();
    Ok(())
}

/// Whether there is a REPLACE, and an ABSTTL. No key is ever evicted, so IDLETIME and FREQ are
/// only checked.
fn parse_options(mut options: Args<'_>) -> CommandResult<(bool, bool)> {
    let (mut replace, mut is_absolute) = (false, false);
    let (mut has_idle_time, mut has_frequency) = (false, false);
    while !options.is_empty() {
        if options.is(0, "REPLACE") {
            replace = true;
        } else if options.is(0, "ABSTTL") {
            is_absolute = true;
        } else if options.is(0, "IDLETIME") && options.len() > 1 && !has_frequency {
            if integer(options.at(1))? < 0 {
                return Err(CommandError::new("ERR Invalid IDLETIME value, must be >= 0"));
            }
            (has_idle_time, options) = (true, options.skip(1));
        } else if options.is(0, "FREQ") && options.len() > 1 && !has_idle_time {
            if !(0..=255).contains(&integer(options.at(1))?) {
                return Err(CommandError::new("ERR Invalid FREQ value, must be >= 0 and <= 255"));
            }
            (has_frequency, options) = (true, options.skip(1));
        } else {
            return Err(CommandError::SYNTAX);
        }
        options = options.skip(1);
    }
    Ok((replace, is_absolute))
}

/// Decodes up to `max_bytes`, and leaves the network thread if that turns out to be long work.
fn decode(
    ctx: &Context<'_>,
    payload: &[u8],
    max_bytes: usize,
) -> CommandResult<Result<Dump, Problem>> {
    let within = |bytes| Dump::decode_within(payload, bytes).map_err(|error| error.problem);
    match within(max_bytes.min(QUICK_BYTES)) {
        Err(Problem::TooLarge) if max_bytes > QUICK_BYTES => {
            ctx.leave_network_thread().map(|()| within(max_bytes))
        }
        decoded => Ok(decoded),
    }
}

fn refusal(problem: Problem) -> CommandError {
    match problem {
        Problem::Checksum | Problem::NewerVersion(_) => {
            CommandError::new("ERR DUMP payload version or checksum are wrong")
        }
        Problem::TooLarge => TOO_LARGE,
        Problem::Unsupported(reason) => {
            CommandError::formatted(format!("ERR the payload cannot be restored: {reason}"))
        }
        _ => CommandError::new("ERR Bad data format"),
    }
}

/// The size of what each RESTORE of a transaction makes, unless they are too large together. Only
/// decoding tells, since payloads may be compressed, and a stream's entries share their names.
pub fn weigh(ctx: &Context<'_>, transaction: &Transaction) -> CommandResult<Vec<Size>> {
    let restores = transaction.queue.iter().filter(|it| ctx.table.all()[it.id].name == "restore");
    let (mut room, mut sizes) = (MAX_DUMP_BYTES, Vec::new());
    for payload in restores.map(|queued| queued.args.at(3)) {
        if MAX_DUMP_BYTES - room > QUICK_BYTES {
            ctx.leave_network_thread()?;
        }
        let usual = payload.len().saturating_mul(USUAL_EXPANSION).min(room);
        let size = match decode(ctx, payload, usual)? {
            Ok(dump) => measure(&dump),
            // A fault in one of these may lie behind any amount of work, so it aborts too.
            Err(Problem::TooLarge) => measure(&decode(ctx, payload, room)?.map_err(refusal)?),
            // The command reports this in its place.
            Err(_) => Size::default(),
        };
        room -= size.bytes as usize;
        sizes.push(size);
    }
    Ok(sizes)
}

fn measure(dump: &Dump) -> Size {
    let (len, pending) = match dump {
        Dump::Value(Value::String(string)) => (string.len(), 0),
        Dump::Value(Value::List(items) | Value::Set(items)) => (items.len(), 0),
        Dump::Value(Value::Hash(items) | Value::SortedSet(items)) => (items.len() / 2, 0),
        Dump::Stream(entries, state) => {
            (entries.len(), state.groups.iter().map(|it| it.pending.len()).sum())
        }
    };
    Size { len: len as u64, bytes: dump.bytes() as u64, pending: pending as u64 }
}
