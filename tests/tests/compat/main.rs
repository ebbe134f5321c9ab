//! Thalweg answers as Redis 8.8 does.

mod applications;
mod blocking;
mod cases;
mod clients;
mod clocks;
mod differential;
mod encodings;
mod events;
#[cfg(all(target_os = "linux", target_env = "gnu"))]
mod failover;
mod guide;
mod masks;
mod monitor;
mod pause;
mod persistence;
mod saves;
mod script;
mod value_events;
mod waiting_pops;
