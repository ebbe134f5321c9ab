//! Daemons as members of a replica set.
#![cfg(all(target_os = "linux", target_env = "gnu"))]

mod failover;
mod load;
mod operating;
mod peers;
mod relay;
mod roles;
mod sentinel;
mod starting;
