//! No reply, however it is asked for, makes the daemon hold the stream in memory.

use std::io::Read;

use thalweg_tests::{Client, Daemon, encode_command};

/// 96 MiB in all, which compress to next to nothing.
const ENTRIES: usize = 1536;
const VALUE_BYTES: usize = 64 << 10;
const ALLOWED_GROWTH: u64 = 32 << 20;

/// Resident memory that no file backs.
fn heap_bytes(daemon: &Daemon) -> u64 {
    daemon.memory_bytes("RssAnon")
}

/// Reads and discards the replies to `requests`. Returns their size and the peak of the heap.
fn drain(daemon: &Daemon, requests: &str) -> (usize, u64) {
    let mut client = daemon.client();
    client.send_raw(format!("{requests}\r\nQUIT\r\n").as_bytes());
    let (mut buffer, mut total, mut peak) = (vec![0; 1 << 20], 0, 0);
    while let bytes @ 1.. = client.stream().read(&mut buffer).unwrap() {
        (total, peak) = (total + bytes, peak.max(heap_bytes(daemon)));
    }
    (total, peak)
}

fn append_all(client: &mut Client) {
    let value = "x".repeat(VALUE_BYTES);
    for id in 1..=ENTRIES {
        client.send_raw(&encode_command(&["XADD", "s", &id.to_string(), "v", &value]));
    }
    assert!((0..ENTRIES).all(|_| !client.read().is_error()));
}

#[test]
fn every_way_to_read_a_whole_stream_takes_bounded_memory() {
    let mut daemon = Daemon::start(&["--cache-bytes", "4MiB"]);
    append_all(&mut daemon.client());
    daemon.client().pipeline(["XGROUP CREATE s g 0", "XGROUP CREATE s unacked 0"]);
    assert!(daemon.terminate().success());

    let ids: Vec<String> = (1..=ENTRIES).map(|id| id.to_string()).collect();
    let pages = |size: usize| {
        let page = |first| format!("XRANGE s {first} + COUNT {size}\r\n");
        (1..=ENTRIES).step_by(size).map(page).collect::<String>()
    };
    for requests in [
        "XRANGE s - +",
        "XREVRANGE s + -",
        "XREAD STREAMS s 0",
        "XINFO STREAM s FULL COUNT 0",
        "XREADGROUP GROUP unacked c NOACK STREAMS s >",
        "XREADGROUP GROUP g c STREAMS s >",
        "XREADGROUP GROUP g c STREAMS s 0",
        "XREADGROUP GROUP g d CLAIM 0 STREAMS s >",
        "XAUTOCLAIM s g c 0 0 COUNT 100000",
        &format!("XCLAIM s g d 0 {}", ids.join(" ")),
        &pages(8),
        &format!("MULTI\r\n{}EXEC", pages(8)),
        &format!("MULTI\r\n{}EXEC", pages(1)),
    ] {
        // Afresh, since the allocator would hide growth behind what an earlier request freed.
        daemon.restart();
        let before = heap_bytes(&daemon);
        let (bytes, peak) = drain(&daemon, requests);
        let (name, growth) = (&requests[..requests.len().min(48)], peak.saturating_sub(before));
        println!("{name:?}: {} MiB", growth >> 20);
        assert!(bytes > ENTRIES * VALUE_BYTES, "{name:?} gave only {bytes} bytes");
        assert!(growth < ALLOWED_GROWTH, "{name:?} took {growth} bytes");
    }
}

/// Each request asks for 3 GB. The daemon has run it by the time that its entries start to come.
#[test]
fn naming_a_small_stream_over_and_over_takes_memory_only_for_the_request() {
    const TIMES: usize = 100_000;
    let read = [vec!["XREAD", "STREAMS"], vec!["k"; TIMES], vec!["0"; TIMES]].concat();
    let ranges = encode_command(&["XRANGE", "k", "-", "+"]).repeat(TIMES);
    for (request, acknowledged) in
        [(encode_command(&read), 0), ([b"MULTI\r\n", &ranges[..], b"EXEC\r\n"].concat(), TIMES + 1)]
    {
        let daemon = Daemon::start(&[]);
        let mut client = daemon.client();
        client.pipeline((0..30).map(|_| format!("XADD k * v {}", "x".repeat(1000))));
        let before = daemon.memory_bytes("VmHWM");
        client.send_raw(&request);
        assert!((0..acknowledged).all(|_| !client.read().is_error()));
        client.stream().read_exact(&mut vec![0; 8 << 20]).unwrap();
        let growth = daemon.memory_bytes("VmHWM") - before;
        println!("{} MiB", growth >> 20);
        assert!(growth < 80 << 20, "{growth}");
    }
}

#[test]
fn an_argument_of_the_default_limit_is_stored_and_an_entry_past_its_limit_is_not() {
    let mut daemon = Daemon::start(&["--max-entry-bytes", "65MiB"]);
    let (largest, more) = ("x".repeat(64 << 20), "x".repeat(1 << 20));
    let mut client = daemon.client();
    let refusal = client.call(&["XADD", "s", "1", "a", &largest, "b", &more]);
    assert!(refusal.error().ends_with("over the limit of 68157440"));
    assert_eq!(client.ok("EXISTS s").integer(), 0);
    assert_eq!(client.call(&["XADD", "s", "1", "a", &largest]).text(), "1-0");
    daemon.restart();
    assert!(daemon.client().ok("XRANGE s - +")[0][1][1].text() == largest);
}
