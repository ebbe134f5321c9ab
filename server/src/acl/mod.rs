//! Users and what they may do, in Redis's ACL rule syntax.
//!
//! This module sees commands only as [`Spec`](crate::protocol::spec::Spec)s, so every check follows
//! from the command table. Handlers make no checks of their own, and so cannot forget one.

pub mod acl_file;
mod advice;
mod command_rules;
mod from_config;
mod listing;
mod log;
mod login;
mod password;
mod patterns;
mod permissions;
mod redis_names;
mod rule_error;
mod sign_in;
mod throttle;
mod user;
mod users;

pub use command_rules::CommandList;
pub use from_config::{ConfiguredUsers, DEFAULT_USER};
pub use log::{Reason, Refusal};
pub use login::Login;
pub use password::PasswordHash;
pub use permissions::{Denial, Permissions};
pub use redis_names::{EMPTY_CATEGORIES, is_redis_command};
pub use rule_error::{RuleError, UserError};
pub use sign_in::SignIn;
pub use throttle::Source;
pub use user::User;
pub use users::{Account, Users};
