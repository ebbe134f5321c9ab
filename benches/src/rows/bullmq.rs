//! BullMQ's jobs, from being added to being completed, in a Node process.

use std::path::Path;
use std::process::Command;
use std::time::Duration;

use anyhow::{Context, Result, ensure};

use super::Lab;
use super::sheet::{Run, Sheet};
use crate::catalog::case::PLAIN;
use crate::load::Tally;
use crate::server::{Server, Setup};

const SCRIPT: &str = include_str!("bullmq.cjs");

pub fn check_installed(node: &Path) -> Result<()> {
    let probe =
        Command::new(node).args(["-e", "require('bullmq'), require('ioredis')"]).output()?;
    ensure!(
        probe.status.success(),
        "Node cannot load bullmq and ioredis: name their folder in NODE_PATH, or --skip bullmq"
    );
    Ok(())
}

pub fn run(lab: &Lab, sheet: &mut Sheet) -> Result<()> {
    for peer in lab.alternation() {
        let server = lab.start(peer, Setup::default())?;
        let run = Run::of(&server, || run_jobs(lab, &server))?;
        server.admin()?.expect_integer("ZCARD bull:orders:completed", run.tally.read)?;
        sheet.record_cost(PLAIN, peer, &run);
    }
    Ok(())
}

fn run_jobs(lab: &Lab, server: &Server) -> Result<Tally> {
    // Node takes a second or two to compile what is hot.
    let milliseconds = lab.long_run_length().as_millis();
    let arguments = [server.port().to_string(), milliseconds.to_string()];
    let output = Command::new(&lab.node).args(["-e", SCRIPT]).args(arguments).output()?;
    ensure!(
        output.status.success(),
        "BullMQ failed: {:?}",
        String::from_utf8_lossy(&output.stderr)
    );
    let (jobs, seconds) =
        serde_json::from_slice(&output.stdout).context("reading BullMQ's counts")?;
    Ok(Tally { read: jobs, elapsed: Duration::try_from_secs_f64(seconds)?, ..Tally::new()? })
}
