//! The user that a connection acts as.

use std::sync::Arc;

use super::permissions::Denial;
use super::users::{Account, Users};
use crate::protocol::error::{CommandError, CommandResult};
use crate::protocol::spec::{Flag, Spec};
use crate::resp::Args;

/// A connection's user: the default one until it authenticates as another.
#[derive(Clone)]
pub struct Login {
    account: Arc<Account>,
    is_authenticated: bool,
}

impl Login {
    /// A connection made while the default user needs no password stays authenticated if one is
    /// set later, as in Redis.
    pub fn new(users: &Users) -> Self {
        let account = users.default_account().clone();
        let is_authenticated = account.user().is_open();
        Self { account, is_authenticated }
    }

    pub fn account(&self) -> &Arc<Account> {
        &self.account
    }

    pub fn user_name(&self) -> &[u8] {
        self.account.name()
    }

    #[inline]
    pub fn is_authenticated(&self) -> bool {
        self.is_authenticated || self.account.user().is_open()
    }

    /// Switches the connection to an account whose password has been checked.
    pub fn switch_to(&mut self, account: Arc<Account>) {
        *self = Self { account, is_authenticated: true };
    }

    /// Whether the connection may run a command now.
    #[inline]
    pub fn check(&self, spec: &Spec, id: usize, args: Args<'_>) -> CommandResult {
        if !self.is_authenticated() && !spec.has(Flag::NoAuth) {
            return Err(CommandError::new("NOAUTH Authentication required."));
        }
        self.account.user().check(spec, id, args).map_err(|denial| self.refusal(denial, spec))
    }

    /// Whether the connection may still run a command that `check` let MULTI queue.
    #[inline]
    pub fn check_queued(&self, spec: &Spec, id: usize, args: Args<'_>) -> CommandResult {
        self.account.user().check(spec, id, args).map_err(|denial| {
            let reason = match denial {
                Denial::Command => "execute the command or subcommand",
                Denial::Key(_) => "touch the specified keys",
                Denial::Channel(_) => "access one of the channels used as arguments",
            };
            CommandError::formatted(format!(
                "NOPERM ACLs rules changed between the moment the transaction was accumulated and \
                 the EXEC call. This command is no longer allowed for the following reason: no \
                 permission to {reason}"
            ))
        })
    }

    #[cold]
    fn refusal(&self, denial: Denial<'_>, spec: &Spec) -> CommandError {
        match denial {
            Denial::Command => CommandError::quoting(
                "NOPERM User {} has no permissions to run the '{}' command",
                &[self.user_name(), spec.name.as_bytes()],
            ),
            Denial::Key(_) => CommandError::new("NOPERM No permissions to access a key"),
            Denial::Channel(_) => CommandError::new("NOPERM No permissions to access a channel"),
        }
    }
}
