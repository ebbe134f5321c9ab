//! REPLICASET.

mod status;

use std::sync::Arc;

use thalweg::replication::{Duty, Refusal, Role};

use super::command::Command;
use super::context::Context;
use crate::client::ErrandOutcome;
use crate::config::Address;
use crate::protocol::error::{CommandError, CommandResult};
use crate::protocol::spec::Flag::{self, Admin, Loading, NoMulti, NoScript, Stale};
use crate::replication::condition::duty_name;
use crate::replication::{ChangeError, ReplicaSet};
use crate::resp::Args;

const CHANGE: &[Flag] = &[Admin, NoScript, NoMulti, Stale];
const NO_SET: CommandError =
    CommandError::new("ERR this daemon is in no replica set: start it with --replica-set");
const BAD_ADDRESS: CommandError =
    CommandError::new("ERR a member's address is its host and its peer-port, such as db4:8001");

pub const COMMANDS: &[Command] = &[Command::container("replicaset", SUBCOMMANDS).docs(
    "8.8.0",
    "",
    "Shows and changes the replica set.",
)];

const SUBCOMMANDS: &[Command] = &[
    Command::new("replicaset|add", -3, add).flags(CHANGE).docs(
        "8.8.0",
        "address [STANDBY]",
        "Adds a running node to the set, or changes whether a member votes.",
    ),
    Command::help("replicaset|help", "8.8.0"),
    Command::new("replicaset|remove", 3, remove).flags(CHANGE).docs(
        "8.8.0",
        "address",
        "Removes a member from the set.",
    ),
    Command::new("replicaset|status", 2, status::status)
        .long_reply()
        .flags(&[Admin, NoScript, Loading, Stale])
        .tips(&["nondeterministic_output"])
        .docs("8.8.0", "", "Shows this member's view of the set, and what needs attention."),
    Command::new("replicaset|transfer", -2, transfer).flags(CHANGE).docs(
        "8.8.0",
        "[address]",
        "Hands the leadership to that member, or to the best there is.",
    ),
];

fn not_leading(set: &ReplicaSet) -> String {
    let status = set.status();
    let hint = match (set.leader().and_then(|it| it.client_address), status.role) {
        (_, Role::Outside(obstacle)) => obstacle.to_string(),
        (_, Role::Removed) => "it has been removed".to_owned(),
        (Some(leader), Role::Follower) => format!("the leader takes clients at {leader}"),
        _ => "try again when there is a leader".to_owned(),
    };
    format!("{}; {hint}", Refusal::NotLeader)
}

fn replica_set(ctx: &Context<'_>) -> CommandResult<Arc<ReplicaSet>> {
    ctx.server.replica_set.clone().ok_or(NO_SET)
}

fn address(arg: &[u8]) -> CommandResult<String> {
    let address = str::from_utf8(arg).ok().and_then(Address::parse);
    address.map(|it| it.to_string()).ok_or(BAD_ADDRESS)
}

fn add(ctx: &mut Context<'_>, args: Args<'_>) -> CommandResult {
    let duty = match args.len() {
        3 => Duty::Voter,
        4 if args.is(3, "STANDBY") => Duty::Standby,
        _ => return Err(CommandError::SYNTAX),
    };
    let (set, address) = (replica_set(ctx)?, address(args.at(2))?);
    ctx.client.errand = Some(Box::pin(async move {
        let news = format!("added {address} as a {}", duty_name(duty));
        conclude(&set, set.add(&address, duty).await, &news)
    }));
    Ok(())
}

fn remove(ctx: &mut Context<'_>, args: Args<'_>) -> CommandResult {
    let (set, address) = (replica_set(ctx)?, address(args.at(2))?);
    ctx.client.errand = Some(Box::pin(async move {
        conclude(&set, set.remove(&address).await, &format!("removed {address}"))
    }));
    Ok(())
}

fn transfer(ctx: &mut Context<'_>, args: Args<'_>) -> CommandResult {
    if args.len() > 3 {
        return Err(CommandError::SYNTAX);
    }
    let (set, address) = (replica_set(ctx)?, args.get(2).map(address).transpose()?);
    ctx.client.errand = Some(Box::pin(async move {
        conclude(&set, set.transfer(address.as_deref()).await, "transferred the leadership")
    }));
    Ok(())
}

fn conclude(set: &ReplicaSet, outcome: Result<(), ChangeError>, news: &str) -> ErrandOutcome {
    match outcome {
        Ok(()) => {
            tracing::info!("REPLICASET {news}");
            ErrandOutcome::Done
        }
        Err(doubt @ (ChangeError::Unknown | ChangeError::NotTakenOver)) => {
            tracing::warn!("the outcome of a REPLICASET command is unknown: {doubt}");
            ErrandOutcome::Unknown
        }
        Err(ChangeError::Refused(Refusal::NotLeader)) => {
            ErrandOutcome::Refused(format!("ERR {}", not_leading(set)))
        }
        Err(error) => ErrandOutcome::Refused(format!("ERR {error}")),
    }
}
