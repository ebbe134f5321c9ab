//! The `thalweg-server` program.

use std::io::{self, Write};
use std::process::ExitCode;

fn main() -> ExitCode {
    match thalweg_server::startup::run() {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            if !thalweg_server::logging::report_as_json(&error) {
                // With standard error gone there is no one left to tell.
                let _ = writeln!(io::stderr(), "thalweg-server: {error}");
            }
            ExitCode::from(error.exit_code())
        }
    }
}
