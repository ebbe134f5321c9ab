//! XINFO. Some clients fail on a field that they do not know, so the fields are exactly Redis's.

use thalweg::{
    ConsumerDetails, Entry, GroupDetails, GroupInfo, Id, PendingEntry, Stream, StreamDetails,
    StreamInfo,
};

use super::encode;
use super::errors::{in_redis_words, stream_first};
use crate::commands::context::Context;
use crate::protocol::error::{CommandError, CommandResult, integer};
use crate::protocol::reply::Reply;
use crate::resp::{Args, Encoder};

const DEFAULT_FULL_COUNT: usize = 10;
/// How many fields `write_counters` writes.
const COUNTERS: usize = 13;

pub fn stream(context: &mut Context<'_>, args: Args<'_>) -> CommandResult {
    let stream = context.stream(args.at(2));
    match stream_first(&stream, parse_full(args)).map_err(in_redis_words)? {
        Some(count) => {
            write_details(context.reply, stream.details(count).map_err(in_redis_words)?)?
        }
        None => write_stream(context, &stream)?,
    }
    Ok(())
}

pub fn groups(context: &mut Context<'_>, args: Args<'_>) -> CommandResult {
    let groups = context.stream(args.at(2)).groups().map_err(in_redis_words)?;
    let out: &mut Encoder = context.reply;
    out.array(groups.len());
    for group in &groups {
        out.map(6);
        field(out, "name").bulk(&group.name);
        field(out, "consumers").count(group.consumers);
        field(out, "pending").count(group.pending);
        write_position(out, group);
    }
    Ok(())
}

pub fn consumers(context: &mut Context<'_>, args: Args<'_>) -> CommandResult {
    let group = context.stream(args.at(2)).group(args.at(3));
    let consumers = group.consumers().map_err(in_redis_words)?;
    let out: &mut Encoder = context.reply;
    out.array(consumers.len());
    for consumer in &consumers {
        out.map(4);
        field(out, "name").bulk(&consumer.name);
        field(out, "pending").count(consumer.pending);
        field(out, "idle").count(consumer.idle.as_millis());
        encode::milliseconds(field(out, "inactive"), consumer.inactive);
    }
    Ok(())
}

pub fn help(context: &mut Context<'_>, _: Args<'_>) -> CommandResult {
    let lines = [
        "CONSUMERS <key> <group>",
        "    List a group's consumers, with their pending counts and idle times.",
        "GROUPS <key>",
        "    List a stream's groups, with their cursors and lag.",
        "STREAM <key> [FULL [COUNT <count>]]",
        "    Describe a stream. FULL adds its entries, groups and pending lists, each cut",
        "    at <count> (10 unless given; 0 for no limit).",
    ];
    context.reply.help("XINFO", &lines);
    Ok(())
}

/// The count, if FULL is given.
fn parse_full(args: Args<'_>) -> CommandResult<Option<usize>> {
    match args.len() {
        3 => Ok(None),
        4 if args.is(3, "FULL") => Ok(Some(DEFAULT_FULL_COUNT)),
        6 if args.is(3, "FULL") && args.is(4, "COUNT") => Ok(Some(match integer(args.at(5))? {
            0 => usize::MAX,
            count => usize::try_from(count).unwrap_or(DEFAULT_FULL_COUNT),
        })),
        _ => Err(CommandError::subcommand_syntax("XINFO", args.at(1))),
    }
}

/// Writes a field's name, ready for its value.
fn field<'a>(out: &'a mut Encoder, name: &str) -> &'a mut Encoder {
    out.bulk(name);
    out
}

fn write_stream(context: &mut Context<'_>, stream: &Stream) -> CommandResult {
    let info = stream.info().map_err(in_redis_words)?;
    // A transaction may describe a stream any number of times, so once its replies fill the buffer
    // the entries are kept as views. It has the key locked, so a second read finds the same ones.
    let as_views = context.client.is_in_transaction() && context.reply.is_full();
    let reply = &mut *context.reply;
    reply.map(COUNTERS + 3);
    write_counters(reply, &info);
    field(reply, "groups").count(info.groups);
    for (name, entry) in [("first-entry", &info.first_entry), ("last-entry", &info.last_entry)] {
        reply.bulk(name);
        match entry {
            Some(entry) if as_views => {
                encode::bare_entries(reply, stream.first(entry.id()..=entry.id(), 1)?)?;
            }
            _ => encode::or_null(reply, entry.as_ref(), encode::entry),
        }
    }
    Ok(())
}

fn write_details(reply: &mut Reply, details: StreamDetails) -> CommandResult {
    reply.map(COUNTERS + 2);
    write_counters(reply, &details.info);
    reply.bulk("entries");
    encode::entries(reply, details.entries)?;
    field(reply, "groups").array(details.groups.len());
    details.groups.iter().for_each(|group| write_group_details(reply, group));
    Ok(())
}

fn write_counters(out: &mut Encoder, info: &StreamInfo) {
    let first_id = info.first_entry.as_ref().map_or(Id::MIN, Entry::id);
    field(out, "length").count(info.len);
    field(out, "radix-tree-keys").count(info.nodes);
    // Thalweg has no radix tree. It reports the size of one with a root and a leaf for each node.
    field(out, "radix-tree-nodes").count(info.nodes + 1);
    encode::id(field(out, "last-generated-id"), info.last_id);
    encode::id(field(out, "max-deleted-entry-id"), info.max_deleted);
    field(out, "entries-added").count(info.entries_added);
    encode::id(field(out, "recorded-first-entry-id"), first_id);
    field(out, "idmp-duration").count(info.idempotency.duration.as_secs());
    field(out, "idmp-maxsize").count(info.idempotency.keys_per_producer);
    field(out, "pids-tracked").count(info.idempotency.producers);
    field(out, "iids-tracked").count(info.idempotency.keys);
    field(out, "iids-added").count(info.idempotency.added);
    field(out, "iids-duplicates").count(info.idempotency.duplicates);
}

fn write_position(out: &mut Encoder, group: &GroupInfo) {
    encode::id(field(out, "last-delivered-id"), group.last_delivered);
    encode::or_null(field(out, "entries-read"), group.entries_read, Encoder::count);
    encode::or_null(field(out, "lag"), group.lag, Encoder::count);
}

fn write_group_details(out: &mut Encoder, group: &GroupDetails) {
    out.map(8);
    field(out, "name").bulk(&group.info.name);
    write_position(out, &group.info);
    field(out, "pel-count").count(group.info.pending);
    field(out, "nacked-count").count(group.info.released);
    write_pending(field(out, "pending"), &group.pending, true);
    field(out, "consumers").array(group.consumers.len());
    group.consumers.iter().for_each(|consumer| write_consumer_details(out, consumer));
}

fn write_consumer_details(out: &mut Encoder, consumer: &ConsumerDetails) {
    out.map(5);
    field(out, "name").bulk(&consumer.info.name);
    encode::time(field(out, "seen-time"), Some(consumer.info.seen_at));
    encode::time(field(out, "active-time"), consumer.info.active_at);
    field(out, "pel-count").count(consumer.info.pending);
    write_pending(field(out, "pending"), &consumer.pending, false);
}

fn write_pending(out: &mut Encoder, rows: &[PendingEntry], with_owner: bool) {
    out.array(rows.len());
    for row in rows {
        out.array(3 + usize::from(with_owner));
        encode::id(out, row.id);
        if with_owner {
            out.bulk(row.consumer.as_deref().unwrap_or_default());
        }
        encode::time(out, Some(row.delivered_at));
        out.count(row.deliveries);
    }
}
