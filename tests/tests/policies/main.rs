//! Retention, retries, dead letters, consumer clean-up, back-pressure and exact counts.
//!
//! What they mean is tested on the engine, with a clock that the test moves.
//! `commands`, `retry_commands` and `configuration` test the daemon's part.

#![allow(clippy::unwrap_used, reason = "a test fails by panicking")]

mod back_pressure;
mod clock_steps;
mod commands;
mod configuration;
mod dead_letters;
mod idle_consumers;
mod redrive;
mod retention;
mod retries;
mod retry_commands;
mod rules;

mod lab;
