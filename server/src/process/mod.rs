//! What belongs to the whole process: its log and its clock.

pub mod clock;
pub mod logging;
