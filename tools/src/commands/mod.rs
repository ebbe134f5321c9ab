//! One module for each command, with its arguments and its `run`.

mod check;
mod cutover;
mod damage;
mod detach;
mod dump;
mod inspect;
mod load;
mod ls;
mod members;
mod pending;
mod purge;
mod rdb_check;
mod rdb_export;
mod rdb_file;
mod rdb_import;
mod repair;
mod restore;
mod target;
mod transfer;
mod transfer_report;
mod verify;

use clap::Subcommand;

use crate::outcome::Outcome;
use crate::output::Report;

#[derive(Subcommand)]
pub enum Command {
    /// List a store's streams and values
    Ls(ls::Ls),
    /// Take one file apart, or describe one stream or value
    Inspect(inspect::Inspect),
    /// Print a stream's entries or a value's elements, one JSON line each
    Dump(dump::Dump),
    /// Append JSON lines to a stream: ordinary ones, or those that `dump` printed
    Load(load::Load),
    /// List a group's pending entries
    Pending(pending::Pending),
    /// Check every checksum, and that the files agree with each other
    Verify(verify::Verify),
    /// Show what a repair would lose; with --yes, repair
    Repair(repair::Repair),
    /// Copy a backup to a new store, or some of its keys into a store or a running daemon
    Restore(restore::Restore),
    /// Erase all that has been deleted, trimmed or has expired from a store's files
    Purge(purge::Purge),
    /// Show what making a member of a replica set a standalone store would lose; with --yes, do it
    Detach(detach::Detach),
    /// Copy keys from a Redis server or an RDB file into a store
    Import(transfer::Import),
    /// Copy a store's keys to a Redis server or an RDB file
    Export(transfer::Export),
    /// List what a Redis server does, or an RDB file holds, that Thalweg would not serve
    Check(check::Check),
    /// Move the writes from a Redis server to the daemon that follows it
    Cutover(cutover::Cutover),
}

impl Command {
    pub fn run(&self, report: &mut Report) -> Outcome {
        match self {
            Self::Ls(command) => command.run(report),
            Self::Inspect(command) => command.run(report),
            Self::Dump(command) => command.run(report),
            Self::Load(command) => command.run(report),
            Self::Pending(command) => command.run(report),
            Self::Verify(command) => command.run(report),
            Self::Repair(command) => command.run(report),
            Self::Restore(command) => command.run(report),
            Self::Purge(command) => command.run(report),
            Self::Detach(command) => command.run(report),
            Self::Import(command) => command.run(report),
            Self::Export(command) => command.run(report),
            Self::Check(command) => command.run(report),
            Self::Cutover(command) => command.run(report),
        }
    }
}
