//! Reading hashes. Each command takes a view of the hash, and reads it without the store's lock.

use thalweg::collections::{HashFields, HashView, Sample};

use super::hashes;
use crate::commands::context::Context;
use crate::commands::cursors::{self, ScanOptions, Scanned};
use crate::commands::values::members;
use crate::protocol::error::{CommandError, CommandResult, integer};
use crate::protocol::reply::{BUFFER_BYTES, LongReply, Reply, SHORT_BYTES};
use crate::resp::{Args, Encoder, OwnedArgs};

pub fn hget(ctx: &mut Context<'_>, args: Args<'_>) -> CommandResult {
    let hash = hashes(ctx).read(args.at(1))?;
    named_values(ctx.reply, hash, args.skip(2))
}

pub fn hmget(ctx: &mut Context<'_>, args: Args<'_>) -> CommandResult {
    let hash = hashes(ctx).read(args.at(1))?;
    ctx.reply.array(args.len() - 2);
    named_values(ctx.reply, hash, args.skip(2))
}

/// A value or a null for each name, with no header.
pub fn named_values(reply: &mut Reply, hash: HashView, names: Args<'_>) -> CommandResult {
    for (place, name) in names.iter().enumerate() {
        let value = hash.get(name);
        if reply.len() >= BUFFER_BYTES && value.is_some_and(|it| it.len() > SHORT_BYTES) {
            return reply.long(NamedValues { hash, names: names.skip(place).to_owned(), next: 0 });
        }
        reply.bulk_or_null(value);
    }
    Ok(())
}

pub fn hexists(ctx: &mut Context<'_>, args: Args<'_>) -> CommandResult {
    let hash = hashes(ctx).read(args.at(1))?;
    ctx.reply.flag(hash.get(args.at(2)).is_some());
    Ok(())
}

pub fn hlen(ctx: &mut Context<'_>, args: Args<'_>) -> CommandResult {
    let hash = hashes(ctx).read(args.at(1))?;
    ctx.reply.count(hash.len());
    Ok(())
}

pub fn hstrlen(ctx: &mut Context<'_>, args: Args<'_>) -> CommandResult {
    let hash = hashes(ctx).read(args.at(1))?;
    ctx.reply.count(hash.get(args.at(2)).map_or(0, <[u8]>::len));
    Ok(())
}

pub fn hgetall(ctx: &mut Context<'_>, args: Args<'_>) -> CommandResult {
    let hash = hashes(ctx).read(args.at(1))?;
    ctx.reply.map(hash.len());
    ctx.reply.long(Listing(hash.into_fields(), Shape::Flat))
}

pub fn hkeys(ctx: &mut Context<'_>, args: Args<'_>) -> CommandResult {
    let hash = hashes(ctx).read(args.at(1))?;
    array(ctx.reply, hash.into_fields(), Shape::Names)
}

pub fn hvals(ctx: &mut Context<'_>, args: Args<'_>) -> CommandResult {
    let hash = hashes(ctx).read(args.at(1))?;
    array(ctx.reply, hash.into_fields(), Shape::Values)
}

pub fn hrandfield(ctx: &mut Context<'_>, args: Args<'_>) -> CommandResult {
    let Some(count) = args.get(2) else {
        let hash = hashes(ctx).read(args.at(1))?;
        if hash.is_empty() {
            ctx.reply.null();
        }
        return ctx.reply.long(Listing(hash.into_sample(Sample::Distinct(1))?, Shape::Names));
    };
    let sample = members::sample(count)?;
    let shape = match args.len() {
        3 => Shape::Names,
        len if len > 4 || !args.is(3, "WITHVALUES") => return Err(CommandError::SYNTAX),
        _ if integer(count)?.abs() > i64::MAX / 2 => {
            return Err(CommandError::new("ERR value is out of range"));
        }
        _ if ctx.reply.is_resp3() => Shape::Pairs,
        _ => Shape::Flat,
    };
    let fields = hashes(ctx).read(args.at(1))?.into_sample(sample)?;
    array(ctx.reply, fields, shape)
}

pub fn hscan(ctx: &mut Context<'_>, args: Args<'_>) -> CommandResult {
    let cursor = cursors::parse(args.at(2))?;
    let hash = hashes(ctx).read(args.at(1))?;
    if hash.is_empty() {
        cursors::empty_page(ctx.reply);
        return Ok(());
    }
    let options = ScanOptions::parse(args.skip(3), Scanned::Fields)?;
    options.choose_thread(ctx, hash.len())?;
    let (next, mut page) = hash.scan(cursor, options.count);
    page.retain(|(name, _)| options.matches(name));
    cursors::begin_page(ctx.reply, next);
    if options.with_values {
        ctx.reply.bulk_pairs(page.into_iter());
    } else {
        ctx.reply.bulks(page.iter().map(|(name, _)| name));
    }
    Ok(())
}

/// What a reply has for each field.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Shape {
    Names,
    Values,
    /// Its name and then its value.
    Flat,
    /// An array of the two.
    Pairs,
}

fn array(reply: &mut Reply, fields: HashFields, shape: Shape) -> CommandResult {
    reply.array(fields.remaining() * if shape == Shape::Flat { 2 } else { 1 });
    reply.long(Listing(fields, shape))
}

struct Listing(HashFields, Shape);

impl LongReply for Listing {
    fn is_resident(&self) -> bool {
        true
    }

    fn memory_bytes(&self) -> usize {
        self.0.memory_bytes()
    }

    fn verify(&mut self) -> CommandResult {
        Ok(())
    }

    fn write_next(&mut self, out: &mut Encoder) -> CommandResult<bool> {
        let Self(fields, shape) = self;
        Ok(fields.visit_some(|name, value| {
            if *shape == Shape::Pairs {
                out.array(2);
            }
            if *shape != Shape::Values {
                out.bulk(name);
            }
            if *shape != Shape::Names {
                out.bulk(value);
            }
        }))
    }
}

struct NamedValues {
    hash: HashView,
    names: OwnedArgs,
    next: usize,
}

impl LongReply for NamedValues {
    fn is_resident(&self) -> bool {
        true
    }

    fn memory_bytes(&self) -> usize {
        self.names.memory_bytes()
    }

    fn verify(&mut self) -> CommandResult {
        Ok(())
    }

    fn write_next(&mut self, out: &mut Encoder) -> CommandResult<bool> {
        let Some(name) = self.names.args().get(self.next) else {
            return Ok(false);
        };
        out.bulk_or_null(self.hash.get(name));
        self.next += 1;
        Ok(true)
    }
}
