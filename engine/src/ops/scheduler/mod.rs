//! Runs the operations that no caller is making: the reads of waiting readers, and timed work.

mod housekeeping;
mod multi_key_waits;
mod serve;
