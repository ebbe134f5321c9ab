//! Who a connection is, and what it may do.

use crate::error::{CommandError, CommandResult};
use crate::resp::Args;
use crate::spec::Spec;
use crate::state::Server;

const DEFAULT_USER: &str = "default";

/// The user that a connection acts as.
pub struct Login;

impl Login {
    /// The login of a new connection, and of one that has sent RESET.
    pub fn new(_server: &Server) -> Self {
        Self
    }

    pub fn user_name(&self) -> &[u8] {
        DEFAULT_USER.as_bytes()
    }

    pub fn is_authenticated(&self) -> bool {
        true
    }
}

pub fn user_exists(_server: &Server, name: &[u8]) -> bool {
    name == DEFAULT_USER.as_bytes()
}

/// Changes `login` to `user` if the password is right.
pub fn authenticate(
    server: &Server,
    _login: &mut Login,
    user: &[u8],
    _password: &[u8],
) -> CommandResult {
    if user_exists(server, user) {
        return Ok(());
    }
    Err(CommandError::new(
        "WRONGPASS invalid username-password pair or user is disabled.",
    ))
}

/// Why a command is being checked.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Occasion {
    /// It has arrived, or it is still in force as a wait or a subscription.
    Request,
    /// It was allowed when MULTI queued it, and EXEC is about to run it.
    Exec,
}

/// Fails unless `login` may run the command numbered `id` with `args`.
#[inline]
pub fn check(
    _server: &Server,
    _login: &mut Login,
    _spec: &Spec,
    _id: usize,
    _args: Args<'_>,
    _occasion: Occasion,
) -> CommandResult {
    Ok(())
}
