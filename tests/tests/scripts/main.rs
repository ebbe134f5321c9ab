//! Lua scripts, through the daemon.

#![allow(clippy::unwrap_used, reason = "a test fails by panicking")]

mod access;
mod cache;
mod cold_reads;
mod limits;
mod recorded;
mod sandbox;
mod transactions;

use thalweg_tests::{Client, Value, wait_until};

/// For a daemon whose scripts run until the test ends them.
const PATIENT: &[&str] = &["--max-script-time", "1h"];

#[track_caller]
fn eval(client: &mut Client, script: &str) -> Value {
    client.call(&["EVAL", script, "0"])
}

#[track_caller]
fn expect(client: &mut Client, script: &str, reply: &str) {
    assert_eq!(eval(client, script).to_string(), reply, "{script}");
}

#[track_caller]
fn expect_error(client: &mut Client, script: &str, part: &str) {
    let reply = eval(client, script);
    assert!(reply.is_error() && reply.error().contains(part), "{script} gave {reply}");
}

/// Waits until a running script has called `command`. It uses no key, which the script might hold.
#[track_caller]
fn wait_for_call(client: &mut Client, command: &str) {
    let line = format!("cmdstat_{command}:");
    wait_until(&line, || client.ok("INFO commandstats").text().contains(&line));
}
