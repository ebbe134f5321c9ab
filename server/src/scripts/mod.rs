//! Lua scripts: their cache, their sandbox, and running one a step at a time.
//!
//! This module knows no command. A running script asks for each of its calls, and dispatch runs it.

// Top down.
mod run;

mod interpreter;

mod library;
mod results;
mod sandbox;

mod fault;
mod host;
mod replies;

mod activity;
mod cache;
mod exchange;
mod script;
mod shebang;

pub use activity::{Activity, Running};
pub use cache::{Cache, Origin};
pub use exchange::{Failure, Job, Step, Stop};
pub use run::{Run, is_suspended_here};
pub use script::{Script, Sha};

/// What the scripts of all connections share.
#[derive(Default)]
pub struct Scripts {
    pub cache: Cache,
    pub activity: Activity,
}
