//! A running Redis, the reference for every reply.

use std::path::Path;
use std::process::Command;

use tempfile::TempDir;

use crate::process::Process;
use crate::{Client, free_port};

/// The `redis-server` on `PATH`, without persistence, on a free loopback port. Killed when dropped.
pub struct Redis {
    _process: Process,
    port: u16,
    _dir: TempDir,
}

impl Redis {
    pub fn start(flags: &[&str]) -> Self {
        Self::start_program("redis-server", flags)
    }

    /// Another release of Redis, or Valkey.
    pub fn start_program(program: &str, flags: &[&str]) -> Self {
        Self::launch(program, None, flags, "Ready to accept connections")
    }

    /// A Sentinel, which rewrites its configuration file.
    pub fn start_sentinel(config: &Path) -> Self {
        Self::launch("redis-server", Some(config), &["--sentinel"], "+monitor master")
    }

    fn launch(program: &str, config: Option<&Path>, flags: &[&str], ready: &str) -> Self {
        let dir = TempDir::with_prefix("redis-test-").expect("create a temporary folder");
        let mut log = String::new();
        // Redis cannot choose a port itself, and another process may take ours first.
        for _ in 0..5 {
            let port = free_port();
            let mut command = Command::new(program);
            command.args(config);
            command.args(["--bind", "127.0.0.1", "--port", &port.to_string(), "--save", ""]);
            command.arg("--dir").arg(dir.path()).args(flags);
            let mut process = Process::spawn(&mut command, &dir.path().join("redis.log"));
            let ready = |log: &str| log.contains(ready).then_some(());
            if process.wait_for_log(ready).is_ok() {
                return Self { _process: process, port, _dir: dir };
            }
            log = process.log();
        }
        panic!("{program} did not start:\n{log}");
    }

    /// A new RESP2 connection.
    pub fn client(&self) -> Client {
        Client::connect(self.port)
    }

    pub fn port(&self) -> u16 {
        self.port
    }
}
