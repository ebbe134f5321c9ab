//! XREAD and XREADGROUP.

use thalweg::{
    Attempt, Database, Deliveries, Entries, Error, GroupReadFrom, GroupReadOptions, Id, ReadFrom,
};

use super::read_request::{ReadCommand, ReadRequest};
use super::{encode, ids};
use crate::client::read_ahead;
use crate::commands::context::Context;
use crate::protocol::error::{CommandError, CommandResult};
use crate::protocol::reply::{LongReply, Reply};
use crate::resp::{Args, Encoder};

pub fn xread(context: &mut Context<'_>, args: Args<'_>) -> CommandResult {
    let request = ReadRequest::parse(ReadCommand::Plain, args)?;
    let database = context.database();
    let mut streams = Vec::with_capacity(request.keys.len());
    for (key, position) in request.keys.iter().zip(request.positions.iter()) {
        match plain_position(position) {
            Ok(from) => streams.push((key, from)),
            Err(bad_position) => {
                // Redis checks each key's type before it reads that key's ID.
                for key in request.keys.take(streams.len() + 1).iter() {
                    database.stream(key).len()?;
                }
                return Err(bad_position);
            }
        }
    }
    let Some(timeout) = request.block.filter(|_| context.may_block()) else {
        return write_entries(context.reply, request.keys, database.read(&streams, request.count)?);
    };
    match database.read_or_wait(&streams, request.count)? {
        Attempt::Ready(found) => write_entries(context.reply, request.keys, found),
        Attempt::Waiting(waiting) => {
            let keys = request.keys.to_owned();
            context.block(waiting, timeout, move |found, reply| {
                write_entries(reply, keys.args(), found?)
            });
            Ok(())
        }
    }
}

pub fn xreadgroup(context: &mut Context<'_>, args: Args<'_>) -> CommandResult {
    let request = ReadRequest::parse(ReadCommand::Group, args)?;
    let (group, consumer) = request
        .group_and_consumer
        .ok_or(CommandError::new("ERR Missing GROUP option for XREADGROUP"))?;
    let no_group = |error| missing_group(error, group);
    // A read leaves the network thread when it needs blocks from the disk.
    let is_cold = !context.client.on_network_thread;
    let database = context.database();

    let mut streams = Vec::with_capacity(request.keys.len());
    for (key, position) in request.keys.iter().zip(request.positions.iter()) {
        match group_position(position) {
            Ok(from) => streams.push((key, from)),
            Err(bad_position) => {
                // Redis looks for each stream's group before it reads that stream's ID.
                for key in request.keys.take(streams.len() + 1).iter() {
                    database.stream(key).group(group).check().map_err(no_group)?;
                }
                return Err(bad_position);
            }
        }
    }
    let mut options = GroupReadOptions::new().count(request.count);
    if request.no_ack {
        options = options.no_ack();
    }
    let mut claiming_streams = 0;
    if let Some(min_idle) = request.claim {
        options = options.claim(min_idle);
        claiming_streams =
            streams.iter().take_while(|(_, from)| *from == GroupReadFrom::New).count();
    }

    if let [(key, GroupReadFrom::New)] = streams[..]
        && context.client.read_ahead.wants_backlog(key, request.count, is_cold)
    {
        let database = context.store.database(context.client.database)?;
        read_ahead::fetch_backlog(database.stream(key).group(group));
    }

    let Some(timeout) = request.block.filter(|_| context.may_block()) else {
        let found = database.read_group(group, consumer, &streams, &options).map_err(no_group)?;
        return write_deliveries(context.reply, request.keys, claiming_streams, found);
    };
    match database.read_group_or_wait(group, consumer, &streams, &options).map_err(no_group)? {
        Attempt::Ready(found) => {
            write_deliveries(context.reply, request.keys, claiming_streams, found)
        }
        Attempt::Waiting(waiting) => {
            let (keys, group) = (request.keys.to_owned(), thalweg::Name::new(group));
            context.block(waiting, timeout, move |found, reply| {
                let found = found.map_err(|error| missing_group(error, &group))?;
                write_deliveries(reply, keys.args(), claiming_streams, found)
            });
            Ok(())
        }
    }
}

/// The keys that a failed XREAD got to, if it failed on a position.
pub fn keys_up_to_bad_position(args: Args<'_>) -> Vec<&[u8]> {
    let Ok(request) = ReadRequest::parse(ReadCommand::Plain, args) else {
        return Vec::new();
    };
    let bad = request.positions.iter().position(|position| plain_position(position).is_err());
    request.keys.take(bad.map_or(0, |place| place + 1)).iter().collect()
}

/// The keys that an XREADGROUP got to before it found that one lacks the group.
pub fn keys_up_to_missing_group<'a>(database: &Database, args: Args<'a>) -> Vec<&'a [u8]> {
    let Ok(ReadRequest { keys, group_and_consumer: Some((group, _)), .. }) =
        ReadRequest::parse(ReadCommand::Group, args)
    else {
        return Vec::new();
    };
    let bad = keys.iter().position(|key| database.stream(key).group(group).check().is_err());
    keys.take(bad.map_or(0, |place| place + 1)).iter().collect()
}

fn plain_position(arg: &[u8]) -> CommandResult<ReadFrom> {
    match arg {
        b"$" => Ok(ReadFrom::End),
        b"+" => Ok(ReadFrom::Newest),
        b">" => Err(CommandError::new(
            "ERR The > ID can be specified only when calling XREADGROUP using the GROUP <group> <consumer> option.",
        )),
        _ => ids::exact(arg).map(ReadFrom::After),
    }
}

fn group_position(arg: &[u8]) -> CommandResult<GroupReadFrom> {
    match arg {
        b">" => Ok(GroupReadFrom::New),
        b"$" | b"+" => Err(CommandError::quoting(
            "ERR The {} ID is meaningless in the context of XREADGROUP: you want to read the \
             history of this consumer by specifying a proper ID, or use the > ID to get new \
             messages. The {} ID would just return an empty result set.",
            &[arg, arg],
        )),
        _ => Ok(match ids::exact(arg)? {
            // Redis stores `>` as this ID, and cannot tell the two apart.
            Id::MAX => GroupReadFrom::New,
            id => GroupReadFrom::PendingAfter(id),
        }),
    }
}

fn missing_group(error: Error, group: &[u8]) -> CommandError {
    match error {
        Error::NoSuchStream(key) | Error::NoSuchGroup { key, .. } => CommandError::quoting(
            "NOGROUP No such key '{}' or consumer group '{}' in XREADGROUP with GROUP option",
            &[&key, group],
        ),
        other => other.into(),
    }
}

fn write_entries(reply: &mut Reply, keys: Args<'_>, found: Vec<(usize, Entries)>) -> CommandResult {
    write_streams(reply, keys, found, |reply, _, entries| encode::entries(reply, entries))
}

/// The entries of the first `claiming_streams` keys come with their idle time and delivery count.
fn write_deliveries(
    reply: &mut Reply,
    keys: Args<'_>,
    claiming_streams: usize,
    found: Vec<(usize, Deliveries)>,
) -> CommandResult {
    write_streams(reply, keys, found, |reply, place, deliveries| {
        reply.array(deliveries.len());
        reply.long(DeliveryRun { deliveries, with_history: place < claiming_streams })
    })
}

/// A map from keys to entries, which RESP2 spells as an array of pairs.
fn write_streams<T>(
    reply: &mut Reply,
    keys: Args<'_>,
    found: Vec<(usize, T)>,
    write: impl Fn(&mut Reply, usize, T) -> CommandResult,
) -> CommandResult {
    match found.len() {
        0 => reply.null_array(),
        streams if reply.is_resp3() => reply.map(streams),
        streams => reply.array(streams),
    }
    for (place, entries) in found {
        if !reply.is_resp3() {
            reply.array(2);
        }
        reply.bulk(keys.at(place));
        write(reply, place, entries)?;
    }
    Ok(())
}

struct DeliveryRun {
    deliveries: Deliveries,
    with_history: bool,
}

impl LongReply for DeliveryRun {
    fn is_resident(&self) -> bool {
        self.deliveries.is_resident()
    }

    fn memory_bytes(&self) -> usize {
        self.deliveries.memory_bytes()
    }

    /// The engine checked every block before it committed the delivery.
    fn verify(&mut self) -> CommandResult {
        Ok(())
    }

    #[inline]
    fn write_next(&mut self, out: &mut Encoder) -> CommandResult<bool> {
        if let Some(entries) = self.deliveries.only_new().filter(|_| !self.with_history) {
            return encode::some_entries::<false>(out, entries);
        }
        let Some(delivery) = self.deliveries.next().transpose()? else {
            return Ok(false);
        };
        let elements = if self.with_history { 4 } else { 2 };
        if let Some(entry) = &delivery.entry {
            encode::start_with_entry(out, elements, delivery.id, entry.fields());
        } else {
            out.array(elements.into());
            encode::id(out, delivery.id);
            out.null_array();
        }
        if self.with_history {
            out.count(delivery.idle.as_millis());
            out.count(delivery.earlier_deliveries);
        }
        Ok(true)
    }
}
