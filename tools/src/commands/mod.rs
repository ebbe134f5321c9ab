//! One module for each command, with its arguments and its `run`.

mod load;
mod target;

use clap::Subcommand;

use crate::outcome::Outcome;
use crate::output::Report;

#[derive(Subcommand)]
pub enum Command {
    /// Append the lines that `dump` printed to a stream
    Load(load::Load),
}

impl Command {
    pub fn run(&self, report: &mut Report) -> Outcome {
        match self {
            Self::Load(command) => command.run(report),
        }
    }
}
