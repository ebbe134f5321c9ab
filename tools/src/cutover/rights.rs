//! Finds out whether a server would run commands, without running them.

use super::{Result, refusal};
use crate::migration::{Reply, Server};

/// A server checks a command's name, arguments and rights as it queues it in a transaction, which is
/// then discarded.
pub fn rehearse(server: &mut Server, commands: &[&[&str]]) -> Result<()> {
    server.call(&["MULTI"])?;
    for command in commands {
        if let Reply::Error(message) = server.try_call(command)? {
            let (label, command) = (&server.label, command.join(" "));
            return Err(refusal(format!("{label} would refuse {command}: {message}")));
        }
    }
    server.call(&["DISCARD"]).map(drop)
}
