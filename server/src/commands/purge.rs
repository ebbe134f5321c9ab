//! PURGE: erasing deleted data from the files.

use super::command::Command;
use super::context::Context;
use crate::client::ErrandOutcome;
use crate::protocol::error::CommandResult;
use crate::protocol::spec::Flag::{Admin, NoMulti, NoScript};
use crate::resp::Args;

pub const COMMANDS: &[Command] =
    &[Command::new("purge", 1, purge).flags(&[Admin, NoScript, NoMulti]).docs(
        "8.8.0",
        "",
        "Erases all that has been deleted, trimmed or has expired from the store's files.",
    )];

/// As an errand it starts once the connection's earlier deletes are committed, and holds up no
/// handover of the leadership.
fn purge(ctx: &mut Context<'_>, _: Args<'_>) -> CommandResult {
    let server = ctx.server.clone();
    ctx.client.errand = Some(Box::pin(async move {
        let outcome = tokio::select! {
            outcome = server.purge() => outcome,
            () = server.shutdown.requested() => Err("the daemon is stopping".to_owned()),
        };
        match outcome {
            Ok(()) => ErrandOutcome::Done,
            Err(problem) => {
                ErrandOutcome::Refused(format!("ERR the purge is incomplete: {problem}"))
            }
        }
    }));
    Ok(())
}
