//! Retention, dead letters, consumer clean-up, back-pressure and exact counts.
//!
//! What they mean is tested on the engine, with a clock that the test moves.
//! `commands` and `configuration` test the daemon's part.

#![allow(clippy::unwrap_used, reason = "a test fails by panicking")]

mod back_pressure;
mod clock_steps;
mod commands;
mod configuration;
mod dead_letters;
mod idle_consumers;
mod retention;
mod rules;

mod lab;
