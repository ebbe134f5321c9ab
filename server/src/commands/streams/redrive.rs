//! XREDRIVE: sending dead letters back to their groups.

use thalweg::{DeadLetterSource, Id, Redrive};

use super::{arguments, ids};
use crate::commands::context::Context;
use crate::protocol::error::{CommandError, CommandResult};
use crate::resp::Args;

enum Letters {
    Oldest(usize),
    Listed(Vec<Id>),
}

pub fn xredrive(context: &mut Context<'_>, args: Args<'_>) -> CommandResult {
    let letters = parse(args.skip(2))?;
    // It may go through many letters, however few it sends.
    context.leave_network_thread()?;
    // The request names only the dead-letter stream, so each letter's source is checked here.
    // The rules are copied, because the call may wait for a script. A change to the user would wait
    // for this lock meanwhile, and the script's next command behind that, for ever.
    let user = context.client.login.account().user().clone();
    let row = context.table.find(args.at(0));
    let permits = |source: &DeadLetterSource| {
        row.is_some_and(|row| user.may_run_and_write(row, row.id, args, &source.stream))
    };
    let stream = context.stream(args.at(1));
    let outcomes = match letters {
        Letters::Oldest(count) => stream.redrive_oldest_if(count, &permits)?,
        Letters::Listed(ids) => stream.redrive_if(&ids, &permits)?,
    };
    // An error must mean that nothing has changed, so it is given only if no letter went back.
    match outcomes.iter().filter(|outcome| **outcome == Redrive::Returned).count() {
        0 if outcomes.contains(&Redrive::NoRoom) => Err(CommandError::new(
            "ERR a store keeps at most 256 MiB of redriven entries: there is room again once \
             they are acknowledged",
        )),
        0 if outcomes.contains(&Redrive::Forbidden) => {
            Err(CommandError::new("NOPERM No permissions to write to a dead letter's source"))
        }
        returned => {
            context.reply.count(returned);
            Ok(())
        }
    }
}

fn parse(args: Args<'_>) -> CommandResult<Letters> {
    if args.is(0, "COUNT") && args.len() == 2 {
        let count = arguments::positive(args.at(1));
        return count
            .map(Letters::Oldest)
            .ok_or(CommandError::new("ERR COUNT must be a positive integer"));
    }
    if !args.is(0, "IDS") {
        return Err(CommandError::new("ERR syntax error, expected COUNT n or IDS n id [id ...]"));
    }
    let mismatch = "ERR The `numids` parameter must match the number of arguments";
    let (listed, rest) = arguments::ids_block(
        args.skip(1),
        "ERR Number of IDs must be a positive integer",
        mismatch,
    )?;
    if !rest.is_empty() {
        return Err(CommandError::new(mismatch));
    }
    ids::all_exact(listed).map(Letters::Listed)
}
