//! Replies larger than any buffer are streamed from one view of the stream.

use thalweg_tests::{Client, Daemon, Value, wait_until};

use crate::{expect, fill, info_number, value_of, wait_for_info};

/// Together 48 MiB, several times what the sockets between the two sides hold.
const ENTRIES: usize = 3000;
const VALUE_BYTES: usize = 16 << 10;

fn with_long_stream(flags: &[&str]) -> (Daemon, Client) {
    let mut daemon = Daemon::start(&[flags, &["--cache-bytes", "1MiB"]].concat());
    let mut client = daemon.client();
    fill(&mut client, "s", ENTRIES, VALUE_BYTES);
    client.ok("SAVE");
    daemon.restart();
    let client = daemon.client();
    (daemon, client)
}

#[track_caller]
fn assert_whole(entries: &Value) {
    assert_eq!(entries.items().len(), ENTRIES);
    for (id, entry) in (1..).zip(entries.items()) {
        assert!(
            entry[0].text() == format!("{id}-0") && entry[1][1].text() == value_of(id, VALUE_BYTES)
        );
    }
}

/// Sends `request`, and waits until its reply has begun to arrive.
fn begin(daemon: &Daemon, request: &str) -> Client {
    let mut reader = daemon.client();
    reader.send_raw(request.as_bytes());
    reader.stream().peek(&mut [0]).expect("the start of a reply");
    reader
}

#[test]
fn a_reply_under_way_outlives_its_stream_and_holds_little_memory() {
    let (daemon, mut admin) = with_long_stream(&[]);
    admin.ok("XGROUP CREATE s g 0");
    let before = admin.info("used_memory").map(|bytes| bytes.parse::<u64>().unwrap());
    let mut range = begin(&daemon, "XRANGE s - +\r\nPING\r\n");
    let mut group = begin(&daemon, "XREADGROUP GROUP g c STREAMS s >\r\n");
    if let Some(before) = before {
        assert!(info_number(&mut admin, "used_memory") < before + (24 << 20));
    }
    admin.pipeline(["DEL s", "XADD s 1 new entry", "SAVE"]);
    assert_whole(&range.read());
    assert_eq!(range.read().text(), "PONG");
    assert_whole(&group.read()[0][1]);
}

#[test]
fn a_transaction_streams_its_long_replies_after_it_has_ended() {
    let (daemon, mut admin) = with_long_stream(&[]);
    let queue =
        "MULTI\r\nXADD t 1 a b\r\nXREAD STREAMS s t 0 0\r\nDEL s\r\nXRANGE t - +\r\nEXEC\r\n";
    let mut reader = begin(&daemon, queue);
    wait_until("the transaction", || admin.ok("EXISTS s").integer() == 0);
    expect(&mut admin, "XADD t 2 a b", "\"2-0\"");
    let replies = (0..6).map(|_| reader.read()).last().unwrap();
    let only_first = r#"[["1-0", ["a", "b"]]]"#;
    assert_whole(&replies[1][0][1]);
    assert_eq!(replies[1][1][1].to_string(), only_first);
    assert_eq!(replies[2].integer(), 1);
    assert_eq!(replies[3].to_string(), only_first);
}

#[test]
fn a_client_that_stops_reading_is_dropped_and_frees_deleted_segments() {
    let (daemon, mut admin) = with_long_stream(&["--client-write-timeout", "1s"]);
    let segments = || std::fs::read_dir(daemon.dir().join("segments")).unwrap().count();
    assert!(segments() > 0);
    let mut stalled = begin(&daemon, "XRANGE s - +\r\n");
    admin.ok("DEL s");
    wait_for_info(&mut admin, "client_output_buffer_limit_disconnections", 1);
    assert!(stalled.is_closed());
    wait_until("the segments to go", || admin.ok("SAVE") == Value::ok() && segments() == 0);
}

#[test]
fn damage_at_the_end_of_a_long_range_is_an_ordinary_error() {
    let (mut daemon, _) = with_long_stream(&[]);
    assert!(daemon.terminate().success());
    let files = std::fs::read_dir(daemon.dir().join("segments")).unwrap();
    let last = files.map(|file| file.unwrap().path()).max().unwrap();
    let mut bytes = std::fs::read(&last).unwrap();
    let middle = bytes.len() / 2;
    bytes[middle] ^= 1;
    std::fs::write(&last, bytes).unwrap();
    daemon.restart();

    let requests = ["XRANGE s - +", "MULTI", "XRANGE s - +", "XRANGE s - + COUNT 1", "EXEC"];
    let replies = daemon.client().pipeline(requests);
    assert!(replies[0].error().contains("damaged"));
    assert_eq!(replies[4][0], replies[0]);
    assert_eq!(replies[4][1][0][0].text(), "1-0");
}

#[test]
fn shutdown_finishes_a_reply_under_way() {
    let (mut daemon, mut idle) = with_long_stream(&[]);
    idle.ok("PING");
    let mut reader = begin(&daemon, "XRANGE s - +\r\n");
    daemon.signal(thalweg_tests::Signal::TERM);
    assert!(idle.is_closed());
    let mut bytes = Vec::new();
    std::io::Read::read_to_end(reader.stream(), &mut bytes).unwrap();
    assert_whole(&Value::read(&mut bytes.as_slice()).unwrap());
    assert!(daemon.wait_for_exit().success());
}
