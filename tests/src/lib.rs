//! Helpers for black-box tests of the Thalweg binaries.
//!
//! Everything here panics on failure, with a message meant for whoever reads the test's output.
//!
//! ```no_run
//! use thalweg_tests::{Daemon, Value};
//!
//! let mut daemon = Daemon::start(&["--block-bytes", "512"]);
//! daemon.client().run("XADD ticks 1-1 price 9530");
//! daemon.kill();
//! daemon.restart();
//! assert_eq!(daemon.client().run("XLEN ticks"), Value::Integer(1));
//! ```

mod binaries;
mod client;
mod daemon;
mod process;
mod redis;
mod replica_set;
mod rot;
mod value;
mod volume;
mod wait;

pub use binaries::{server_binary, tool_binary};
pub use client::{Client, encode_command};
pub use daemon::{Daemon, TINY_STORAGE, folder_bytes};
pub use process::{free_port, output_of};
pub use redis::Redis;
pub use replica_set::{Node, ReplicaSet, ReservedPort};
pub use rot::{EAGER_SCRUBBING, append_noise, files_ending, flip_bit};
pub use rustix::process::Signal;
pub use value::Value;
pub use volume::{Format, Frozen, Volume};
pub use wait::{PATIENCE, wait_for, wait_until};
