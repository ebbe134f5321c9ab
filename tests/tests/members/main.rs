//! Daemons as members of a replica set.
#![cfg(all(target_os = "linux", target_env = "gnu"))]

mod disks;
mod failover;
mod load;
mod modes;
mod operating;
mod peers;
mod relay;
mod roles;
mod scripts;
mod scrubbing;
mod sentinel;
mod starting;

/// Filling and scanning logs of the default size would take most of these tests' time.
const SMALL_LOG: &[&str] = &["--log-file-bytes=256kb", "--log-max-bytes=4mb"];
