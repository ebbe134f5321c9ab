//! A connection's AUTH, which the throttle may delay.

use std::sync::Arc;

use super::password::PasswordHash;
use super::throttle::{AuthAttempt, Source};
use super::users::{Account, Users};
use crate::protocol::error::{CommandError, CommandResult};

/// Keeps a delayed attempt from one run of its command to the next.
#[derive(Default)]
pub struct SignIn {
    delayed: Option<Delayed>,
}

struct Delayed {
    credentials: (Vec<u8>, PasswordHash),
    attempt: AuthAttempt<Arc<Account>>,
}

impl SignIn {
    /// The account that a name and password open. After [`CommandError::Throttled`], either
    /// [`wait`](Self::wait) and call this again, or [`give_up`](Self::give_up).
    pub fn check(
        &mut self,
        users: &Arc<Users>,
        source: Source,
        name: &[u8],
        password: &[u8],
    ) -> CommandResult<Arc<Account>> {
        let credentials = (name.to_vec(), PasswordHash::of(password));
        let attempt = match self.delayed.take() {
            Some(earlier) if earlier.credentials == credentials => earlier.attempt,
            _ => users.authenticate(source, name, password),
        };
        match attempt {
            AuthAttempt::Checked(account) => account.ok_or(CommandError::new(
                "WRONGPASS invalid username-password pair or user is disabled.",
            )),
            attempt => {
                self.delayed = Some(Delayed { credentials, attempt });
                Err(CommandError::Throttled)
            }
        }
    }

    pub fn is_waiting(&self) -> bool {
        matches!(self.delayed, Some(Delayed { attempt: AuthAttempt::Delayed(_), .. }))
    }

    /// Waits until the password has been checked. If cancelled, it keeps its place in the queue.
    pub async fn wait(&mut self) {
        if let Some(Delayed { attempt, .. }) = &mut self.delayed
            && let AuthAttempt::Delayed(outcome) = attempt
        {
            *attempt = AuthAttempt::Checked(outcome.await);
        }
    }

    pub fn give_up(&mut self) {
        self.delayed = None;
    }
}
