//! Everything that is printed: reports on standard output, warnings and progress beside them.

mod cell;
mod json;
mod progress;
mod report;
mod table;
mod text;

use std::fmt::Display;
use std::io::{self, Write};

pub use cell::Cell;
pub use json::Bytes;
pub use progress::Progress;
pub use report::Report;
pub use text::{counted, unescape};

/// Prints one line on standard error, with control characters escaped.
pub fn warn(message: impl Display) {
    let line = text::escape_controls(&message.to_string());
    // With standard error gone there is no one left to tell.
    let _ = writeln!(io::stderr(), "thalweg-tool: {line}");
}
