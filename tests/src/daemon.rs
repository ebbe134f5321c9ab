//! A running `thalweg-server`.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::{Command, ExitStatus};

use tempfile::TempDir;

use crate::process::Process;
use crate::{Client, Signal, server_binary, wait_until};

/// Flags under which a few hundred entries roll blocks, segments and log files, and checkpoint.
#[rustfmt::skip]
pub const TINY_STORAGE: &[&str] = &[
    "--block-bytes", "256",
    "--segment-run-bytes", "512",
    "--segment-max-bytes", "4096",
    "--log-file-bytes", "65536",
    "--log-max-bytes", "1048576",
    "--cache-bytes", "16384",
    "--checkpoint-interval", "50ms",
];

/// A daemon on a free loopback port, killed when dropped. A failing test prints its log.
pub struct Daemon {
    // Declared first so that the process ends before its folder is removed.
    process: Process,
    port: u16,
    dir: PathBuf,
    flags: Vec<String>,
    scratch: TempDir,
}

impl Daemon {
    /// Starts on a new, temporary store.
    pub fn start(flags: &[&str]) -> Self {
        let scratch = scratch_folder();
        let dir = scratch.path().join("store");
        Self::launch(scratch, dir, flags, |_| {})
    }

    /// Starts on the store in `dir`, which the caller owns.
    pub fn start_in(dir: &Path, flags: &[&str]) -> Self {
        Self::start_with(dir, flags, |_| {})
    }

    /// Like [`Self::start_in`], with a say in the command (its environment, say) for this run only.
    pub fn start_with(dir: &Path, flags: &[&str], prepare: impl FnOnce(&mut Command)) -> Self {
        Self::launch(scratch_folder(), dir.to_owned(), flags, prepare)
    }

    fn launch(
        scratch: TempDir,
        dir: PathBuf,
        flags: &[&str],
        prepare: impl FnOnce(&mut Command),
    ) -> Self {
        let flags: Vec<String> = flags.iter().map(ToString::to_string).collect();
        let mut command = server_command(&dir, &flags);
        prepare(&mut command);
        let (process, port) = spawn_until_ready(&mut command, scratch.path());
        Self { process, port, dir, flags, scratch }
    }

    /// Starts again on the same store and flags, after a kill -9 if it is still running.
    /// The port changes.
    pub fn restart(&mut self) {
        self.kill();
        let mut command = server_command(&self.dir, &self.flags);
        (self.process, self.port) = spawn_until_ready(&mut command, self.scratch.path());
    }

    /// Sends SIGKILL and waits for the process to go.
    pub fn kill(&mut self) {
        self.signal(Signal::KILL);
        self.wait_for_exit();
    }

    /// Sends SIGTERM and waits for the exit.
    pub fn terminate(&mut self) -> ExitStatus {
        self.signal(Signal::TERM);
        self.wait_for_exit()
    }

    pub fn signal(&mut self, signal: Signal) {
        self.process.signal(signal);
    }

    /// Sends SIGSTOP and waits until every thread has stopped.
    pub fn pause(&mut self) {
        self.signal(Signal::STOP);
        wait_until("every thread to stop", || {
            let threads = fs::read_dir(format!("/proc/{}/task", self.pid()));
            threads.expect("list the daemon's threads").flatten().all(|it| {
                fs::read_to_string(it.path().join("stat")).is_ok_and(|stat| stat.contains(") T "))
            })
        });
    }

    pub fn wait_for_exit(&mut self) -> ExitStatus {
        self.process.wait_for_exit()
    }

    pub fn is_running(&mut self) -> bool {
        self.process.exit_status().is_none()
    }

    /// A new RESP2 connection.
    pub fn client(&self) -> Client {
        Client::connect(self.port)
    }

    pub fn port(&self) -> u16 {
        self.port
    }

    /// Another port of the ready line, such as `http_port`.
    pub fn named_port(&self, name: &str) -> u16 {
        let log = self.log();
        ready_port(&log, name).unwrap_or_else(|| panic!("no {name} in the ready line:\n{log}"))
    }

    pub fn pid(&self) -> u32 {
        self.process.id()
    }

    /// A size from the process's status, such as `RssAnon` or `VmHWM`.
    pub fn memory_bytes(&self, field: &str) -> u64 {
        let status = fs::read_to_string(format!("/proc/{}/status", self.pid()));
        let status = status.expect("read the daemon's status");
        let line = status.lines().find_map(|line| line.strip_prefix(field)?.strip_prefix(':'));
        let kib = line.and_then(|line| line.split_whitespace().next()?.parse::<u64>().ok());
        kib.expect(field) << 10
    }

    /// The store's folder.
    pub fn dir(&self) -> &Path {
        &self.dir
    }

    /// Everything that the latest run has printed.
    pub fn log(&self) -> String {
        self.process.log()
    }
}

/// The total length of the files under `dir`. Files that vanish meanwhile count as empty.
pub fn folder_bytes(dir: &Path) -> u64 {
    let children = fs::read_dir(dir).into_iter().flatten().flatten();
    children
        .map(|child| match child.metadata() {
            Ok(metadata) if metadata.is_dir() => folder_bytes(&child.path()),
            Ok(metadata) => metadata.len(),
            Err(_) => 0,
        })
        .sum()
}

fn scratch_folder() -> TempDir {
    TempDir::with_prefix("thalweg-test-").expect("create a temporary folder")
}

fn server_command(dir: &Path, flags: &[String]) -> Command {
    let mut command = Command::new(server_binary());
    // The daemon reads its settings from these, and the developer's must not reach a test.
    for (name, _) in std::env::vars_os() {
        if name.to_string_lossy().starts_with("THALWEG_") {
            command.env_remove(name);
        }
    }
    command.envs(std::env::var_os("THALWEG_TEST_IO_THREADS").map(|it| ("THALWEG_IO_THREADS", it)));
    command.arg("--dir").arg(dir);
    if !flags.iter().any(|flag| flag == "--port") {
        command.args(["--port", "0"]);
    }
    command.args(flags);
    command
}

fn spawn_until_ready(command: &mut Command, scratch: &Path) -> (Process, u16) {
    let mut process = Process::spawn(command, &scratch.join("thalweg.log"));
    match process.wait_for_log(|log| ready_port(log, "port")) {
        Ok(port) => (process, port),
        Err(status) => panic!("the daemon ended with {status} before it was ready"),
    }
}

/// Finds `name=N` (text logs) or `"name":N` (JSON logs) in a complete line with the word `ready`.
fn ready_port(log: &str, name: &str) -> Option<u16> {
    let mut complete_lines = log.split_inclusive('\n').filter(|line| line.ends_with('\n'));
    complete_lines.find_map(|line| {
        let words: Vec<&str> = line
            .split(|c: char| !c.is_alphanumeric() && c != '_')
            .filter(|word| !word.is_empty())
            .collect();
        let pair = words.windows(2).find(|pair| pair[0] == name)?;
        words.contains(&"ready").then(|| pair[1].parse().ok())?
    })
}
