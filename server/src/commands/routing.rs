//! Where a command runs, when it comes to a member that does not lead.

use thalweg::replication::Role;

use super::context::Context;
use super::table::CommandRow;
use crate::client::route::Route;
use crate::protocol::error::{CommandError, CommandResult, READ_ONLY};
use crate::protocol::spec::Flag;
use crate::replication::{NoLeader, ReplicaSet};
use crate::resp::{Args, parse_integer};

const ONLY_READS: &str =
    "READONLY this command needs the leader, and the connection is read-only; send READWRITE";
const UNREADABLE: &str = "MASTERDOWN this member does not hold the set's data yet";
const STRANDED: &str = "MASTERDOWN this member does not lead the set";

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Place {
    Here,
    Leader,
    /// Here, once the store that this member is opening is ready.
    NextStore,
}

/// What a command needs of the member that runs it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Need {
    Nothing,
    /// This member's store, whatever it holds.
    Store,
    /// This member's store, if that holds the set's data and is still being given more.
    Replica,
    /// The set's data, which may be behind if the client has said so.
    Data,
    Leadership,
}

/// Anything that is not named here needs the leader, so a new command is safe by default.
fn need(row: &CommandRow) -> Need {
    let (command, subcommand) = row.name.split_once('|').unwrap_or((row.name, ""));
    match (command, subcommand) {
        (_, "help") | ("replicaset", "status") => Need::Nothing,
        // Writes run on the leader, so only there can they be paused.
        ("client", "pause" | "unpause") => Need::Leadership,
        ("ping" | "echo" | "hello" | "auth" | "reset" | "quit" | "select" | "client", _)
        | ("readonly" | "readwrite" | "role" | "info" | "command" | "time" | "slowlog", _)
        | ("config" | "acl" | "shutdown", _) => Need::Nothing,
        ("lastsave" | "module", _) => Need::Nothing,
        ("save" | "bgsave" | "bgrewriteaof", _) => Need::Store,
        // It shows the member that would answer the connection's reads.
        ("monitor", _) => Need::Data,
        ("backup", _) => Need::Replica,
        ("multi" | "exec" | "discard" | "watch" | "unwatch" | "script", _) => Need::Data,
        _ if row.has(Flag::ReadOnly) => Need::Data,
        _ => Need::Leadership,
    }
}

/// An error means that the command can run nowhere.
pub fn place(
    ctx: &Context<'_>,
    set: &ReplicaSet,
    row: &CommandRow,
    args: Args<'_>,
) -> CommandResult<Place> {
    let (client, route) = (&*ctx.client, &ctx.client.route);
    let is_read_only = route.is_read_only && !route.is_relayed_here;
    match need(row) {
        Need::Nothing if is_read_only || !unblocks_relayed_client(ctx, row, args) => {
            return Ok(Place::Here);
        }
        // A transaction can always be given up.
        _ if row.name == "discard" && client.transaction.is_some() => return Ok(Place::Here),
        Need::Store | Need::Replica if route.lacks_store => return wait_for_store(route),
        Need::Replica if set.status().role == Role::Removed => {
            return Err(CommandError::formatted(NoLeader::Removed.to_string()));
        }
        Need::Replica if !set.is_readable() => return Err(CommandError::new(UNREADABLE)),
        // A nightly backup on a member that is cut off would succeed for ever with the same data.
        Need::Replica if let Some(obstacle) = set.obstacle() => {
            let line = format!("MASTERDOWN this member may be far behind: {obstacle}");
            return Err(CommandError::formatted(line));
        }
        Need::Store | Need::Replica => return Ok(Place::Here),
        Need::Data if is_read_only && route.lacks_store => {
            // As below, MULTI is never refused.
            let is_multi = row.name == "multi";
            return wait_for_store(route).or_else(|it| is_multi.then_some(Place::Here).ok_or(it));
        }
        Need::Data if is_read_only && set.is_readable() => return Ok(Place::Here),
        Need::Data if is_read_only && row.name != "multi" => {
            return Err(CommandError::new(UNREADABLE));
        }
        Need::Leadership if is_read_only => {
            let may_write = row.has(Flag::Write);
            return Err(CommandError::new(if may_write { READ_ONLY } else { ONLY_READS }));
        }
        _ => {}
    }
    // The leader would know nothing of these.
    let is_tied_here = route.is_relayed_here
        || is_read_only
        || client.transaction.is_some()
        || !client.watched.is_empty()
        || client.is_listening();
    match &route.refusal {
        None if !is_tied_here => Ok(Place::Leader),
        // If MULTI were refused, the commands behind it could reach a new leader and run one by
        // one. So it begins a transaction here, of which every part is refused.
        _ if row.name == "multi" => Ok(Place::Here),
        Some(line) => Err(CommandError::formatted(line.clone())),
        None => Err(CommandError::new(STRANDED)),
    }
}

fn wait_for_store(route: &Route) -> CommandResult<Place> {
    match &route.refusal {
        None => Ok(Place::NextStore),
        Some(line) => Err(CommandError::formatted(line.clone())),
    }
}

/// A relayed client blocks on the leader, under the same ID.
fn unblocks_relayed_client(ctx: &Context<'_>, row: &CommandRow, args: Args<'_>) -> bool {
    row.name == "client|unblock"
        && parse_integer(args.at(2))
            .and_then(|id| ctx.server.clients.get(id.try_into().ok()?))
            .is_some_and(|client| client.profile().is_relayed)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::commands::Registry;

    #[test]
    fn a_follower_runs_no_write_and_touches_no_key_unasked() {
        for row in Registry::get().table.all() {
            if row.has(Flag::Write) || (row.has(Flag::PubSub) && !row.name.ends_with("help")) {
                assert_eq!(need(row), Need::Leadership, "{}", row.name);
            } else if !row.keys.is_empty() || row.has(Flag::ReadOnly) {
                assert_ne!(need(row), Need::Nothing, "{}", row.name);
            }
        }
    }
}
