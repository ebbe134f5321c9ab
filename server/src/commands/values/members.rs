//! What sets and sorted sets share: members in replies, scans, and the counts in requests.

use thalweg::collections::{Members, Operands, Operator, Sample, Scanner};

use crate::commands::context::Context;
use crate::commands::cursors::{self, ScanOptions, Scanned};
use crate::protocol::error::{CommandError, CommandResult, integer};
use crate::protocol::reply::{LongReply, Reply};
use crate::resp::{Args, DoubleText, Encoder, parse_integer};

/// Algebra that visits more members than this is done away from the network thread.
const MANY_STEPS: usize = 2000;

/// An array of members. With scores it holds pairs in RESP3, and is flat in RESP2.
pub fn array(reply: &mut Reply, members: Members, with_scores: bool) -> CommandResult {
    let is_flat = with_scores && !reply.is_resp3();
    reply.array(if is_flat { 2 * members.len() } else { members.len() });
    reply.long(MemberRun { members, with_scores })
}

pub fn set(reply: &mut Reply, members: Members) -> CommandResult {
    reply.set(members.len());
    reply.long(MemberRun { members, with_scores: false })
}

/// The first member, or a null.
pub fn first(reply: &mut Reply, members: Members) -> CommandResult {
    if members.is_empty() {
        reply.null();
    }
    reply.long(MemberRun { members, with_scores: false })
}

struct MemberRun {
    members: Members,
    with_scores: bool,
}

impl LongReply for MemberRun {
    fn is_resident(&self) -> bool {
        true
    }

    fn memory_bytes(&self) -> usize {
        self.members.memory_bytes()
    }

    fn verify(&mut self) -> CommandResult {
        Ok(())
    }

    fn write_next(&mut self, out: &mut Encoder) -> CommandResult<bool> {
        Ok(self.members.visit_some(|member, score| {
            if self.with_scores && out.is_resp3() {
                out.array(2);
            }
            out.bulk(member);
            if self.with_scores {
                out.double(score);
            }
        }))
    }
}

/// Leaves the network thread if combining the operands may take long.
pub fn choose_thread(ctx: &Context<'_>, operands: &Operands, operator: Operator) -> CommandResult {
    if operands.steps(operator) > MANY_STEPS {
        ctx.leave_network_thread()?;
    }
    Ok(())
}

/// Answers SSCAN or ZSCAN, whose `options` follow the cursor.
pub fn scan(
    ctx: &mut Context<'_>,
    scanner: &Scanner,
    cursor: u64,
    options: Args<'_>,
) -> CommandResult {
    if scanner.is_empty() {
        cursors::empty_page(ctx.reply);
        return Ok(());
    }
    let options = ScanOptions::parse(options, Scanned::Members)?;
    options.choose_thread(ctx, scanner.len())?;
    let (next, mut page) = scanner.page(cursor, options.count);
    page.retain(|(member, _)| options.matches(member));
    cursors::begin_page(ctx.reply, next);
    ctx.reply.array(if scanner.has_scores() { 2 * page.len() } else { page.len() });
    for (member, score) in page {
        ctx.reply.bulk(member);
        if scanner.has_scores() {
            ctx.reply.bulk(DoubleText::new(score));
        }
    }
    Ok(())
}

/// The count of SRANDMEMBER or ZRANDMEMBER, which allows repeats if it is negative.
pub fn sample(arg: &[u8]) -> CommandResult<Sample> {
    signed_count(arg).map(Sample::from_signed)
}

/// A count whose sign is an option, so that it must have a negative.
pub fn signed_count(arg: &[u8]) -> CommandResult<i64> {
    match integer(arg)? {
        i64::MIN => Err(CommandError::new(
            "ERR value is out of range, value must between -9223372036854775807 and \
             9223372036854775807",
        )),
        count => Ok(count),
    }
}

/// A count that may be zero, or the error `text`.
pub fn count_or(arg: &[u8], text: &'static str) -> CommandResult<usize> {
    parse_integer(arg).and_then(|it| usize::try_from(it).ok()).ok_or(CommandError::new(text))
}

/// The options of SINTERCARD and ZINTERCARD. A limit of 0 means none.
pub fn cardinality_limit(mut rest: Args<'_>) -> CommandResult<usize> {
    let mut limit = 0;
    while !rest.is_empty() {
        if !rest.is(0, "LIMIT") || rest.len() < 2 {
            return Err(CommandError::SYNTAX);
        }
        limit = count_or(rest.at(1), "ERR LIMIT can't be negative")?;
        rest = rest.skip(2);
    }
    Ok(if limit == 0 { usize::MAX } else { limit })
}
