//! XADD and XCLAIM as a master sends them to its replicas.

use thalweg::Name;
use thalweg::mirror::Claim;

use super::append::parse_append;
use super::{arguments, claim, ids};
use crate::commands::context::Context;
use crate::protocol::error::{CommandResult, integer};
use crate::resp::Args;

/// That of Redis 6.2, which can claim an entry that is gone.
const RDB_OF_DANGLING_CLAIMS: u16 = 9;
/// That of Redis 7.2. Some releases up to it do not pass `entries-read` on after a delivery.
const LAST_RDB_WITHOUT_READ_COUNTS: u16 = 11;

pub fn xadd(context: &mut Context<'_>, args: Args<'_>) -> CommandResult {
    let (options, fields) = parse_append(args.skip(2), true)?;
    Ok(context.stream(args.at(1)).replay_append(&options, fields.pairs())?)
}

/// Every delivery and claim comes as `XCLAIM key group consumer 0 id TIME ms RETRYCOUNT n FORCE
/// JUSTID LASTID id`.
pub fn xclaim(context: &mut Context<'_>, args: Args<'_>, rdb_version: u16) -> CommandResult {
    const WORDS: [(usize, &str); 6] =
        [(4, "0"), (6, "TIME"), (8, "RETRYCOUNT"), (10, "FORCE"), (11, "JUSTID"), (12, "LASTID")];
    if args.len() != 14 || !WORDS.iter().all(|(at, word)| args.is(*at, word)) {
        return claim::xclaim(context, args);
    }
    let claim = Claim {
        id: ids::exact(args.at(5))?,
        consumer: Name::new(args.at(3)),
        time: arguments::unsigned(args.at(7), "ERR Invalid TIME option argument for XCLAIM")?,
        // A count that has overflowed comes as a negative number.
        deliveries: integer(args.at(9))?.cast_unsigned(),
        cursor: ids::exact(args.at(13))?,
        keeps_dangling: rdb_version <= RDB_OF_DANGLING_CLAIMS,
        counts_read: rdb_version <= LAST_RDB_WITHOUT_READ_COUNTS,
    };
    Ok(context.stream(args.at(1)).group(args.at(2)).replay_claim(&claim)?)
}
