//! One run of `thalweg-tool`, with its time and its peak heap.

use std::fs;
use std::path::Path;
use std::process::{Child, Command, Stdio};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use nix::sys::signal::{Signal, kill};
use nix::unistd::Pid;
use tempfile::TempDir;

use super::usage;
use crate::patience;

/// It is killed when dropped.
pub struct ToolRun {
    child: Child,
    pid: Pid,
    started: Instant,
    scratch: TempDir,
}

pub struct Finished {
    pub elapsed: Duration,
    pub peak_heap_bytes: u64,
    pub output: String,
}

impl ToolRun {
    pub fn start(program: &Path, arguments: &[&str]) -> Result<Self> {
        let scratch = TempDir::new()?;
        let file = |name| fs::File::create(scratch.path().join(name));
        let mut command = Command::new(program);
        // An export keeps its ledger there, and no run may go on from another's.
        command.args(arguments).env("XDG_STATE_HOME", scratch.path());
        command.stdin(Stdio::null()).stdout(file("output")?).stderr(file("log")?);
        let started = Instant::now();
        let child = command.spawn().with_context(|| format!("starting {}", program.display()))?;
        Ok(Self { pid: Pid::from_raw(child.id().try_into()?), child, started, scratch })
    }

    /// Waits until it has written `words` to standard error.
    pub fn wait_for(&mut self, words: &str) -> Result<()> {
        patience::wait_for(words, || {
            let log = self.read("log")?;
            ensure!(self.child.try_wait()?.is_none(), "the tool ended: {log}");
            Ok(log.contains(words))
        })
    }

    /// Sends SIGTERM. The run's time then counts from now.
    pub fn terminate(&mut self) -> Result<()> {
        self.started = Instant::now();
        Ok(kill(self.pid, Signal::SIGTERM)?)
    }

    /// Waits for the end, and fails unless the exit code is 0.
    pub fn finish(mut self) -> Result<Finished> {
        let mut peak_heap_bytes = 0;
        patience::wait_for("the tool to end", || {
            // A process that has just ended has no heap to read.
            peak_heap_bytes = peak_heap_bytes.max(usage::heap_bytes(self.pid).unwrap_or(0));
            Ok(self.child.try_wait()?.is_some())
        })?;
        let (elapsed, output) = (self.started.elapsed(), self.read("output")?);
        ensure!(self.child.wait()?.success(), "the tool failed: {output}{}", self.read("log")?);
        Ok(Finished { elapsed, peak_heap_bytes, output })
    }

    fn read(&self, name: &str) -> Result<String> {
        Ok(fs::read_to_string(self.scratch.path().join(name))?)
    }
}

impl Drop for ToolRun {
    fn drop(&mut self) {
        let _ = self.child.kill();
        let _ = self.child.wait();
    }
}
