//! Publishing and subscribing.

use thalweg::Name;

use super::command::Command;
use super::context::Context;
use super::patterns;
use crate::protocol::error::{CommandError, CommandResult};
use crate::protocol::spec::Flag::{DenyOom, Fast, Loading, NoScript, PubSub, Stale};
use crate::protocol::spec::{Channels, KeyPosition, KeySpec, Search};
use crate::resp::Args;
use crate::state::{Message, Topic};

const SHARD_CHANNELS: &[KeySpec] = &[KeySpec::shard_channels(KeyPosition::From(1))];

pub const COMMANDS: &[Command] = &[
    Command::new("publish", 3, |ctx, args| publish(ctx, args, false))
        .search(|_| Some(Search::Subscriptions))
        .flags(&[PubSub, Loading, Stale, Fast])
        .channels(Channels::First)
        .docs("2.0.0", "channel message", "Sends a message to a channel's subscribers."),
    Command::new("subscribe", -2, |ctx, args| subscribe(ctx, args, Topic::Channel))
        .flags(&[DenyOom, PubSub, NoScript, Loading, Stale])
        .channels(Channels::All)
        .docs("2.0.0", "channel [channel ...]", "Receives the messages of channels."),
    Command::new("psubscribe", -2, |ctx, args| subscribe(ctx, args, Topic::Pattern))
        .flags(&[DenyOom, PubSub, NoScript, Loading, Stale])
        .channels(Channels::Patterns)
        .docs("2.0.0", "pattern [pattern ...]", "Receives the messages of matching channels."),
    Command::new("unsubscribe", -1, |ctx, args| unsubscribe(ctx, args, Topic::Channel))
        .flags(&[PubSub, NoScript, Loading, Stale])
        .docs("2.0.0", "[channel [channel ...]]", "Ends subscriptions to channels."),
    Command::new("punsubscribe", -1, |ctx, args| unsubscribe(ctx, args, Topic::Pattern))
        .flags(&[PubSub, NoScript, Loading, Stale])
        .docs("2.0.0", "[pattern [pattern ...]]", "Ends subscriptions to patterns."),
    Command::new("spublish", 3, |ctx, args| publish(ctx, args, true))
        .search(|_| Some(Search::ShardSubscribers))
        .flags(&[PubSub, Loading, Stale, Fast])
        .keys(&[KeySpec::shard_channels(KeyPosition::At(1))])
        .channels(Channels::First)
        .docs("7.0.0", "shardchannel message", "Sends a message to a shard channel's subscribers."),
    Command::new("ssubscribe", -2, |ctx, args| subscribe(ctx, args, Topic::ShardChannel))
        .flags(&[DenyOom, PubSub, NoScript, Loading, Stale])
        .keys(SHARD_CHANNELS)
        .channels(Channels::All)
        .docs(
            "7.0.0",
            "shardchannel [shardchannel ...]",
            "Receives the messages of shard channels.",
        ),
    Command::new("sunsubscribe", -1, |ctx, args| unsubscribe(ctx, args, Topic::ShardChannel))
        .flags(&[PubSub, NoScript, Loading, Stale])
        .keys(SHARD_CHANNELS)
        .docs(
            "7.0.0",
            "[shardchannel [shardchannel ...]]",
            "Ends subscriptions to shard channels.",
        ),
    Command::container("pubsub", PUBSUB).docs("2.8.0", "", "Reports on subscriptions."),
];

const PUBSUB: &[Command] = &[
    Command::new("pubsub|channels", -2, |ctx, args| channels(ctx, args, false))
        .long_reply()
        .search(|args| (args.get(2)? != b"*").then_some(Search::Names))
        .flags(&[PubSub, Loading, Stale])
        .docs("2.8.0", "[pattern]", "Lists the channels that have subscribers."),
    Command::new("pubsub|numsub", -2, |ctx, args| numsub(ctx, args, false))
        .flags(&[PubSub, Loading, Stale])
        .docs("2.8.0", "[channel [channel ...]]", "Counts each channel's subscribers."),
    Command::new("pubsub|numpat", 2, numpat).flags(&[PubSub, Loading, Stale]).docs(
        "2.8.0",
        "",
        "Counts the patterns that have subscribers.",
    ),
    Command::new("pubsub|shardchannels", -2, |ctx, args| channels(ctx, args, true))
        .long_reply()
        .search(|args| (args.get(2)? != b"*").then_some(Search::Names))
        .flags(&[PubSub, Loading, Stale])
        .docs("7.0.0", "[pattern]", "Lists the shard channels that have subscribers."),
    Command::new("pubsub|shardnumsub", -2, |ctx, args| numsub(ctx, args, true))
        .flags(&[PubSub, Loading, Stale])
        .docs(
            "7.0.0",
            "[shardchannel [shardchannel ...]]",
            "Counts each shard channel's subscribers.",
        ),
    Command::help("pubsub|help", "6.2.0"),
];

/// A message often says that an entry is there to read. So it waits for the
/// commit of what its sender did before, as the sender's replies do.
fn publish(ctx: &mut Context<'_>, args: Args<'_>, is_sharded: bool) -> CommandResult {
    let audience = ctx.server.pubsub.audience_size(args.at(1), is_sharded);
    if audience > 0 {
        let message = Message { is_sharded, ..Message::new(args.at(1), args.at(2)) };
        let client = &mut *ctx.client;
        let is_first = client.outbox.is_empty() && client.last_held_messages.is_none();
        if is_first && !client.is_in_transaction() && ctx.session.commit().is_done() {
            ctx.server.pubsub.publish(message);
        } else {
            client.outbox.push(message);
        }
    }
    ctx.reply.count(audience);
    Ok(())
}

fn subscribe(ctx: &mut Context<'_>, args: Args<'_>, topic: Topic) -> CommandResult {
    if topic == Topic::ShardChannel && !ctx.may_block() {
        return Err(CommandError::new("ERR SSUBSCRIBE isn't allowed for a DENY BLOCKING client"));
    }
    if topic == Topic::Pattern {
        args.skip(1).iter().try_for_each(|pattern| patterns::checked(pattern).map(drop))?;
    }
    for name in args.skip(1).iter() {
        let client = &mut *ctx.client;
        (ctx.server.pubsub).subscribe(
            &client.handle,
            &mut client.subscriptions,
            topic,
            Name::new(name),
        );
        confirm(ctx, args, topic, Some(name));
    }
    Ok(())
}

fn unsubscribe(ctx: &mut Context<'_>, args: Args<'_>, topic: Topic) -> CommandResult {
    let names: Vec<Name> = match args.len() {
        1 => ctx.client.subscriptions.names(topic).iter().cloned().collect(),
        _ => args.skip(1).iter().map(Name::new).collect(),
    };
    if names.is_empty() {
        confirm(ctx, args, topic, None);
    }
    for name in names {
        let client = &mut *ctx.client;
        (ctx.server.pubsub).unsubscribe(client.handle.id, &mut client.subscriptions, topic, &name);
        confirm(ctx, args, topic, Some(&name));
    }
    Ok(())
}

fn confirm(ctx: &mut Context<'_>, args: Args<'_>, topic: Topic, name: Option<&[u8]>) {
    let out = ctx.client.replies.for_pushes(ctx.reply);
    ctx.client.subscriptions.confirm(args.at(0), topic, name, out);
}

fn channels(ctx: &mut Context<'_>, args: Args<'_>, is_sharded: bool) -> CommandResult {
    if args.len() > 3 {
        return Err(CommandError::subcommand_syntax("PUBSUB", args.at(1)));
    }
    let pattern = patterns::checked(args.get(2).unwrap_or(b"*"))?;
    let channels = patterns::matching(pattern, ctx.server.pubsub.channels(is_sharded));
    ctx.reply.bulks(channels.iter());
    Ok(())
}

fn numsub(ctx: &mut Context<'_>, args: Args<'_>, is_sharded: bool) -> CommandResult {
    ctx.reply.array(2 * args.skip(2).len());
    for channel in args.skip(2).iter() {
        ctx.reply.bulk(channel);
        ctx.reply.count(ctx.server.pubsub.subscribers(channel, is_sharded));
    }
    Ok(())
}

fn numpat(ctx: &mut Context<'_>, _: Args<'_>) -> CommandResult {
    ctx.reply.count(ctx.server.pubsub.count(Topic::Pattern));
    Ok(())
}
