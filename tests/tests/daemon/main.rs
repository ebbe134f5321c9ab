//! The daemon around the commands: framing, connections, limits and shutdown.

mod clients;
mod cost;
mod documented;
mod hung_sync;
mod idle_times;
mod info;
mod keys;
mod lifecycle;
mod limits;
mod long_replies;
mod monitor;
mod pause;
mod proportion;
mod protocol;
mod pubsub;
mod replies;
mod runs;
mod saves;
mod search;
mod table;
mod threads;
mod transactions;
mod walks;

use thalweg_tests::{Client, Value, wait_until};

/// Checks a reply, in its one-line form.
#[track_caller]
fn expect(client: &mut Client, line: &str, reply: &str) {
    assert_eq!(client.run(line).to_string(), reply, "{line}");
}

/// Runs the lines as a transaction, and returns EXEC's reply.
fn exec(client: &mut Client, lines: &[impl AsRef<str>]) -> Value {
    client.pipeline(["MULTI"].into_iter().chain(lines.iter().map(AsRef::as_ref)));
    client.run("EXEC")
}

#[track_caller]
fn info_number(client: &mut Client, field: &str) -> u64 {
    let value = client.info(field);
    value.and_then(|value| value.parse().ok()).expect(field)
}

#[track_caller]
fn wait_for_info(client: &mut Client, field: &str, value: u64) {
    wait_until(&format!("{field}:{value}"), || info_number(client, field) == value);
}

/// Appends entries `1-0` to `count-0`, each with one value of `bytes` bytes.
fn fill(client: &mut Client, key: &str, count: usize, bytes: usize) {
    let appends = (1..=count).map(|id| format!("XADD {key} {id} v {}", value_of(id, bytes)));
    assert!(!client.pipeline(appends).iter().any(|reply| reply.is_error()));
}

fn value_of(id: usize, bytes: usize) -> String {
    format!("{id:08}").repeat(bytes / 8)
}
