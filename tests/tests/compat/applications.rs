//! Applications that keep other keys beside their streams, each across a kill -9 of the daemon.
//!
//! A script prints `crash` when it wants the kill, and reads a line once the daemon is back. It
//! checks for itself that nothing which was acknowledged has been lost.

use std::io::{BufRead, BufReader, Write};
use std::process::Stdio;

use thalweg_tests::{Daemon, free_port};

use crate::clients::script;

/// Gives the daemon as the application left it.
fn run_across_a_kill(interpreter: &str, name: &str) -> Daemon {
    // Clients connect again to the same port. Frequent checkpoints make the restart read both
    // the journals and the log.
    let port = free_port().to_string();
    let mut daemon = Daemon::start(&["--port", &port, "--checkpoint-interval", "100ms"]);
    let mut command = script(interpreter, name, &daemon);
    command.stdin(Stdio::piped()).stdout(Stdio::piped());
    let mut application = command.spawn().expect("start the application");
    let (mut input, output) =
        application.stdin.take().zip(application.stdout.take()).expect("both are piped");
    let mut lines = Vec::new();
    for line in BufReader::new(output).lines().map(Result::unwrap) {
        if line == "crash" {
            daemon.restart();
            writeln!(input).expect("tell the application");
        }
        lines.push(line);
    }
    assert!(
        application.wait().expect("wait for the application").success(),
        "{name} failed: {lines:#?}"
    );
    assert_eq!(lines, ["crash"]);
    daemon
}

#[test]
#[ignore = "needs Node with BullMQ"]
fn bullmq_completes_every_job_once() {
    run_across_a_kill("node", "bullmq_app.cjs");
}

#[test]
#[ignore = "needs PHP with Symfony Messenger"]
fn symfony_messenger_handles_every_message_once() {
    let daemon = run_across_a_kill("php", "symfony_app.php");
    assert_eq!(daemon.client().ok("XLEN orders").integer(), 0);
}

#[test]
#[ignore = "needs Python with taskiq"]
fn taskiq_recovers_the_task_of_a_dead_worker() {
    run_across_a_kill("python3", "taskiq_app.py");
}

#[test]
#[ignore = "needs Node with Socket.IO"]
fn socket_io_recovers_a_session_on_another_server() {
    run_across_a_kill("node", "socket_io_app.cjs");
}
