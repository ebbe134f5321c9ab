//! The command line.

use clap::Parser;

use crate::commands::Command;

const AFTER_HELP: &str = "\
Exit codes: 0 fine (or repaired), 1 damage or differences found, 2 could not run.
ls, inspect, dump, pending, verify and export never write, and work beside a running daemon.";

/// Inspect, verify, repair and migrate Thalweg stores.
#[derive(Parser)]
#[command(name = "thalweg-tool", version, after_help = AFTER_HELP)]
pub struct Cli {
    /// Print one JSON object in place of tables
    #[arg(long, global = true)]
    pub json: bool,

    #[command(subcommand)]
    pub command: Command,
}
