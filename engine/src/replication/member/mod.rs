//! One member of a replica set. This is the only module that uses raft-rs.

// The modules are listed in layers, from the top down.
mod detach;
mod handle;
mod log_check;
mod reading;
mod threads;

mod log_ahead;
mod log_work;
mod opening;
mod purge_work;
mod store_keeper;

mod shared;

mod install;
mod log_files;
mod node;

mod folder;
mod limits;
mod log_index;
mod random;

mod format;

pub use detach::detach;
pub use handle::Member;
pub use log_check::check_log;
pub use reading::open_read_only;
