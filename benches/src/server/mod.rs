//! Finding, starting, watching and stopping the servers.

mod cgroup;
pub mod folder;
mod launch;
mod process;
pub mod programs;
mod status;
mod tool;
mod trio;
pub mod usage;

pub use cgroup::Cgroup;
pub use launch::{Access, Fsync, Replication, Setup};
pub use process::Server;
pub use status::Status;
pub use tool::ToolRun;
pub use trio::Trio;
