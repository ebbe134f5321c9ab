//! Runs a test in network, mount and process namespaces of its own.
//!
//! It can reach no other host, and however it ends, the kernel then removes its processes, links
//! and mounts.

use std::process::Command;
use std::{env, thread};

use tempfile::TempDir;
use thalweg_tests::{output_of, server_binary};

const INSIDE: &str = "THALWEG_TEST_IN_SANDBOX";

/// Proof that the namespaces are the test's own.
pub struct Sandbox(());

/// Starts the test program again for the calling test alone, and runs `body` there.
pub fn run(body: impl FnOnce(&Sandbox)) {
    if env::var_os(INSIDE).is_some() {
        assert_eq!(std::process::id(), 1, "{INSIDE} is set outside a sandbox");
        return body(&Sandbox(()));
    }
    let test = thread::current().name().expect("a test's thread").to_owned();
    let scratch = TempDir::with_prefix("thalweg-sandbox-").unwrap();
    let mut unshare = Command::new("unshare");
    unshare.args(["--net", "--mount", "--pid", "--mount-proc", "--kill-child"]);
    unshare.arg(env::current_exe().unwrap()).args(["--exact", &test, "--ignored", "--nocapture"]);
    unshare.env(INSIDE, "1").env("TMPDIR", scratch.path());
    let printed = output_of(unshare.env("THALWEG_TEST_SERVER", server_binary()));
    assert!(printed.contains("test result: ok. 1 passed"), "{printed}");
    print!("{printed}");
}
