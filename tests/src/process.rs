//! Child processes that never outlive their test.

use std::fs::{self, File};
use std::net::TcpListener;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, ExitStatus, Stdio};

use rustix::process::{Pid, Signal, kill_process};

use crate::wait_for;

/// A port that was free a moment ago. Prefer port 0 where the program reports what it bound.
pub fn free_port() -> u16 {
    let listener = TcpListener::bind("127.0.0.1:0").expect("bind a loopback port");
    listener.local_addr().expect("read the bound port").port()
}

/// Runs a command that must succeed, and gives its standard output.
#[track_caller]
pub fn output_of(command: &mut Command) -> String {
    let output = match command.output() {
        Ok(output) => output,
        Err(error) => panic!("cannot run {command:?}: {error}"),
    };
    let stdout = String::from_utf8_lossy(&output.stdout).into_owned();
    assert!(
        output.status.success(),
        "{command:?} ended with {}\n{}\n{stdout}",
        output.status,
        String::from_utf8_lossy(&output.stderr),
    );
    stdout
}

/// A child whose output goes to a file, killed when dropped.
pub(crate) struct Process {
    child: Child,
    log_path: PathBuf,
}

impl Process {
    pub fn spawn(command: &mut Command, log_path: &Path) -> Self {
        let log = File::create(log_path).expect("create the log file");
        let child = command
            .stdin(Stdio::null())
            .stdout(log.try_clone().expect("share the log file"))
            .stderr(log)
            .spawn()
            .unwrap_or_else(|error| panic!("cannot run {command:?}: {error}"));
        Self { child, log_path: log_path.to_owned() }
    }

    pub fn id(&self) -> u32 {
        self.child.id()
    }

    pub fn log(&self) -> String {
        String::from_utf8_lossy(&fs::read(&self.log_path).unwrap_or_default()).into_owned()
    }

    /// Waits until `find` sees something in the log, or the process exits.
    pub fn wait_for_log<T>(&mut self, find: impl Fn(&str) -> Option<T>) -> Result<T, ExitStatus> {
        wait_for("the server to start", || match find(&self.log()) {
            Some(found) => Some(Ok(found)),
            None => self.exit_status().map(Err),
        })
    }

    pub fn exit_status(&mut self) -> Option<ExitStatus> {
        self.child.try_wait().expect("poll the child process")
    }

    pub fn signal(&mut self, signal: Signal) {
        // Once reaped, the ID may belong to another process.
        if self.exit_status().is_none() {
            kill_process(Pid::from_child(&self.child), signal).expect("signal the child process");
        }
    }

    pub fn wait_for_exit(&mut self) -> ExitStatus {
        wait_for("the server to exit", || self.exit_status())
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        let _ = self.child.kill();
        let _ = self.child.wait();
        if std::thread::panicking() {
            let log = self.log();
            let lines: Vec<&str> = log.lines().collect();
            let tail = lines[lines.len().saturating_sub(30)..].join("\n");
            eprintln!("--- end of {} ---\n{tail}", self.log_path.display());
        }
    }
}
