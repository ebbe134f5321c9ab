//! The daemon under real faults: power cuts, full disks, damaged files and scarce resources.

#![cfg(target_os = "linux")]
#![allow(clippy::unwrap_used, reason = "a test fails by panicking")]

mod damage;
mod descriptors;
mod failing_checkpoints;
mod full_disk;
mod ledger;
mod memory;
mod power_cuts;
mod restore;
mod volumes;
