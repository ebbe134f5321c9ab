//! Damage to any file is harmless or is reported, and never changes an answer.
//!
//! Each run flips a seeded sample of bits. `THALWEG_DAMAGE_FLIPS` sets how many for each kind of
//! file, and `THALWEG_DAMAGE_SEED` which.

#![allow(clippy::unwrap_used, reason = "a test fails by panicking")]

mod answers;
mod blocks;
mod every_file;
mod fixture;
mod harm;
mod manifest;
mod repair;
mod values;
