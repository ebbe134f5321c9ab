//! Users and what they may do, in Redis's ACL rule syntax.
//!
//! This module sees commands only as [`Spec`](crate::spec::Spec)s, so a command is checked by what
//! its row in the command table says, and by nothing that a handler must remember to do.

mod command_rules;
mod from_config;
mod login;
mod password;
mod patterns;
mod permissions;
mod rule_error;
mod sign_in;
mod throttle;
mod user;
mod users;

pub use command_rules::{CommandList, EMPTY_CATEGORIES};
pub use from_config::{DEFAULT_USER, Roster};
pub use login::Login;
pub use password::PasswordHash;
pub use permissions::{Denial, Permissions};
pub use rule_error::{RuleError, UserError};
pub use sign_in::SignIn;
pub use throttle::{Crowded, Source};
pub use user::User;
pub use users::{Account, Users};
