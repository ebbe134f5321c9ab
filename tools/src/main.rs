//! `thalweg-tool`: looks into a store's files, checks them and repairs them.

mod batched_store;
mod cli;
mod commands;
mod connection_errors;
mod cutover;
mod element_line;
mod entry_line;
mod line_reader;
mod migration;
mod outcome;
mod output;
mod plain_line;
mod store_copy;

use std::process::ExitCode;

use clap::Parser;

use crate::outcome::{Failure, Verdict};

fn main() -> ExitCode {
    let cli = cli::Cli::parse();
    let mut report = output::Report::new(cli.json);
    let outcome = cli.command.run(&mut report);
    let written = report.finish();
    match outcome.and_then(|verdict| written.map(|()| verdict).map_err(Failure::Output)) {
        Ok(Verdict::Fine) => ExitCode::SUCCESS,
        Ok(Verdict::Damaged) => ExitCode::from(outcome::DAMAGE_FOUND),
        Err(failure) => {
            output::warn(&failure);
            ExitCode::from(failure.exit_code())
        }
    }
}
