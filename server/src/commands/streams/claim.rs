//! XCLAIM and XAUTOCLAIM.

use std::time::{Duration, UNIX_EPOCH};

use thalweg::{AutoClaimOptions, ClaimOptions, Claimed, Id};

use super::errors::{group_first, no_key_or_group};
use super::{arguments, encode, ids};
use crate::commands::context::Context;
use crate::protocol::error::{CommandError, CommandResult, integer_or};
use crate::protocol::reply::Reply;
use crate::resp::Args;

const MAX_AUTO_CLAIM_COUNT: u64 = i64::MAX as u64 / 16;

pub fn xclaim(context: &mut Context<'_>, args: Args<'_>) -> CommandResult {
    let group = context.stream(args.at(1)).group(args.at(2));
    let no_group = |error| no_key_or_group(error, args.at(1), args.at(2));
    let request = group_first(&group, ClaimRequest::parse(args.skip(4))).map_err(no_group)?;
    let claimed = group.consumer(args.at(3)).claim(request.ids, &request.options);
    write_claimed(context.reply, claimed.map_err(|error| no_group(error.into()))?, request.ids_only)
        .map(drop)
}

struct ClaimRequest {
    ids: Vec<Id>,
    options: ClaimOptions,
    ids_only: bool,
}

impl ClaimRequest {
    /// The options start at the first argument that is not an ID.
    fn parse(args: Args<'_>) -> CommandResult<Self> {
        let min_idle = integer_or(args.at(0), "ERR Invalid min-idle-time argument for XCLAIM")?;
        let ids: Vec<Id> = args.skip(1).iter().map_while(|arg| ids::exact(arg).ok()).collect();
        let mut options = ClaimOptions::new(arguments::duration(min_idle));
        let (mut ids_only, mut deliveries) = (false, None);
        let mut rest = args.skip(1 + ids.len());
        while !rest.is_empty() {
            let mut taken = 2;
            let has_value = rest.len() > 1;
            if rest.is(0, "FORCE") {
                (options, taken) = (options.force(), 1);
            } else if rest.is(0, "JUSTID") {
                (options, ids_only, taken) = (options.ids_only(), true, 1);
            } else if rest.is(0, "IDLE") && has_value {
                let ms = integer_or(rest.at(1), "ERR Invalid IDLE option argument for XCLAIM")?;
                options = options.idle(arguments::duration(ms));
            } else if rest.is(0, "TIME") && has_value {
                options =
                    match integer_or(rest.at(1), "ERR Invalid TIME option argument for XCLAIM")? {
                        ..0 => options.idle(Duration::ZERO),
                        ms => options.delivered_at(UNIX_EPOCH + arguments::duration(ms)),
                    };
            } else if rest.is(0, "RETRYCOUNT") && has_value {
                let count =
                    integer_or(rest.at(1), "ERR Invalid RETRYCOUNT option argument for XCLAIM")?;
                deliveries = u64::try_from(count).ok();
            } else if rest.is(0, "LASTID") && has_value {
                options = options.advance_cursor(ids::exact(rest.at(1))?);
            } else {
                return Err(CommandError::quoting(
                    "ERR Unrecognized XCLAIM option '{}'",
                    &[rest.at(0)],
                ));
            }
            rest = rest.skip(taken);
        }
        if let Some(count) = deliveries {
            options = options.deliveries(count);
        }
        Ok(Self { ids, options, ids_only })
    }
}

pub fn xautoclaim(context: &mut Context<'_>, args: Args<'_>) -> CommandResult {
    let min_idle = integer_or(args.at(4), "ERR Invalid min-idle-time argument for XAUTOCLAIM")?;
    let mut options =
        AutoClaimOptions::new(arguments::duration(min_idle)).start(ids::range_start(args.at(5))?);
    let mut ids_only = false;
    let mut rest = args.skip(6);
    while !rest.is_empty() {
        if rest.is(0, "COUNT") && rest.len() > 1 {
            let count = arguments::positive(rest.at(1))
                .filter(|&count| count as u64 <= MAX_AUTO_CLAIM_COUNT);
            options = options.count(count.ok_or(CommandError::new("ERR COUNT must be > 0"))?);
            rest = rest.skip(2);
        } else if rest.is(0, "JUSTID") {
            (options, ids_only, rest) = (options.ids_only(), true, rest.skip(1));
        } else {
            return Err(CommandError::SYNTAX);
        }
    }
    let consumer = context.stream(args.at(1)).group(args.at(2)).consumer(args.at(3));
    let pass = consumer
        .auto_claim(&options)
        .map_err(|error| no_key_or_group(error, args.at(1), args.at(2)))?;
    context.reply.array(3);
    encode::id(context.reply, pass.next.unwrap_or(Id::MIN));
    let dropped = write_claimed(context.reply, pass.claimed, ids_only)?;
    encode::ids(context.reply, &dropped);
    Ok(())
}

/// Writes what was claimed, and gives back the IDs that were dropped.
fn write_claimed(reply: &mut Reply, claimed: Claimed, ids_only: bool) -> CommandResult<Vec<Id>> {
    if ids_only {
        encode::ids(reply, &claimed.ids);
    } else {
        encode::entries(reply, claimed.entries)?;
    }
    Ok(claimed.dropped)
}
