//! WAIT and WAITAOF. A member acknowledges only what it has synced, so both count the same members.

use std::sync::{Arc, OnceLock};
use std::time::Duration;

use thalweg::Fsync;
use thalweg::replication::{Duty, Status};
use tokio::time::sleep;

use super::command::Command;
use super::context::Context;
use super::streams::parse_timeout;
use crate::protocol::error::{CommandError, CommandResult, integer};
use crate::protocol::reply::Reply;
use crate::protocol::spec::Category::Connection;
use crate::protocol::spec::Flag::Blocking;
use crate::replication::ReplicaSet;
use crate::resp::{Args, parse_integer};
use crate::state::Blocked;

const TIPS: &[&str] = &["request_policy:all_shards", "response_policy:agg_min"];
/// The member gives no notice when a follower syncs, so a wait looks again at growing intervals.
const FIRST_PAUSE: Duration = Duration::from_millis(1);
const LONGEST_PAUSE: Duration = Duration::from_millis(100);

pub const COMMANDS: &[Command] = &[
    Command::new("wait", 3, wait).flags(&[Blocking]).category(Connection).tips(TIPS).docs(
        "3.0.0",
        "numreplicas timeout",
        "Waits until so many other members have this connection's writes.",
    ),
    Command::new("waitaof", 4, waitaof).flags(&[Blocking]).category(Connection).tips(TIPS).docs(
        "7.2.0",
        "numlocal numreplicas timeout",
        "Waits until this daemon and so many other members have synced this connection's writes.",
    ),
];

/// Who has a connection's writes on disk.
#[derive(Clone, Copy)]
struct Copies {
    is_local: bool,
    others: usize,
}

impl Copies {
    fn cover(self, wanted: Self) -> bool {
        self.is_local >= wanted.is_local && self.others >= wanted.others
    }
}

fn wait(ctx: &mut Context<'_>, args: Args<'_>) -> CommandResult {
    let others = usize::try_from(integer(args.at(1))?).unwrap_or(0);
    let timeout = parse_timeout(args.at(2))?;
    let wanted = Copies { is_local: false, others };
    answer(ctx, wanted, timeout, false, |copies, reply| reply.count(copies.others));
    Ok(())
}

fn waitaof(ctx: &mut Context<'_>, args: Args<'_>) -> CommandResult {
    let is_local = match integer(args.at(1))? {
        count @ (0 | 1) => count == 1,
        _ => {
            return Err(CommandError::new("ERR value is out of range, value must between 0 and 1"));
        }
    };
    let others = parse_integer(args.at(2)).and_then(|it| usize::try_from(it).ok());
    let others = others.ok_or(CommandError::new("ERR value is out of range, must be positive"))?;
    let timeout = parse_timeout(args.at(3))?;
    let is_synced = if ctx.server.replica_set.is_none() && ctx.may_block() {
        ctx.leave_network_thread()?;
        ctx.store.sync()?;
        true
    } else {
        ctx.server.config.get().appendfsync == Fsync::Always
    };
    answer(ctx, Copies { is_local, others }, timeout, is_synced, |copies, reply| {
        reply.array(2);
        reply.flag(copies.is_local);
        reply.count(copies.others);
    });
    Ok(())
}

/// `is_synced` says whether a standalone store will have synced the writes when the reply is sent.
fn answer(
    ctx: &mut Context<'_>,
    wanted: Copies,
    timeout: Option<Duration>,
    is_synced: bool,
    encode: fn(Copies, &mut Reply),
) {
    let standalone = Copies { is_local: is_synced, others: 0 };
    let blocked = match ctx.server.replica_set.clone() {
        None if standalone.cover(wanted) || !ctx.may_block() => {
            return encode(standalone, ctx.reply);
        }
        None => {
            Blocked::until(std::future::pending(), timeout, move |reply| encode(standalone, reply))
        }
        Some(set) if !ctx.may_block() => return encode(least_copies(&set.status()), ctx.reply),
        Some(set) => {
            let census = Arc::new(Census { set, index: OnceLock::new() });
            let last = census.clone();
            ctx.client.awaits_copies = true;
            let covered = async move { census.covers(wanted).await };
            Blocked::until(covered, timeout, move |reply| encode(last.take(), reply))
        }
    };
    ctx.client.is_blocked = true;
    ctx.client.handle.block(blocked);
}

/// What is sure to be true by the time that a transaction's reply is sent: a majority has it, and
/// the leader need not be among them.
fn least_copies(status: &Status) -> Copies {
    let voters = status.members.iter().filter(|it| it.duty == Duty::Voter && !it.is_joining);
    let others = voters.count() / 2;
    Copies { is_local: others == 0, others }
}

/// Counts the members that have a connection's writes.
struct Census {
    set: Arc<ReplicaSet>,
    /// The commit index at the first count. A connection waits for its commits before it blocks,
    /// so this covers them.
    index: OnceLock<u64>,
}

impl Census {
    fn take(&self) -> Copies {
        let status = self.set.status();
        let index = *self.index.get_or_init(|| status.commit_index);
        let holders = status.members.iter().filter(|it| it.synced_index >= index);
        let is_local = holders.clone().any(|it| it.id == status.id);
        Copies { is_local, others: holders.count() - usize::from(is_local) }
    }

    async fn covers(&self, wanted: Copies) {
        let mut pause = FIRST_PAUSE;
        while !self.take().cover(wanted) {
            sleep(pause).await;
            pause = (pause * 2).min(LONGEST_PAUSE);
        }
    }
}
