//! What belongs to the whole process: its log, its clock and its memory.

pub mod clock;
pub mod destruction;
pub mod logging;
pub mod memory;
