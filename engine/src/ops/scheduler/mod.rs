//! Runs the operations that no caller is making: the reads of waiting readers, and timed work.

mod housekeeping;
mod serve;
mod wide_waits;
