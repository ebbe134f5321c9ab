//! What clients were told is still true after kill -9, and trims give space back.

use std::fs;
use std::sync::atomic::{AtomicUsize, Ordering};

use rand::prelude::*;
use thalweg_tests::{Client, Daemon, TINY_STORAGE, Value, folder_bytes, wait_until};

use crate::masks::{Varying, varying_integers};
use crate::script;

#[rustfmt::skip]
const SMALL_SEGMENTS: &[&str] = &[
    "--segment-run-bytes", "16384",
    "--segment-max-bytes", "131072",
    "--log-file-bytes", "65536",
    "--log-max-bytes", "1048576",
    "--checkpoint-interval", "50ms",
];

/// Appends entries that compress to no less than 256 bytes each, and gives them as XRANGE would.
fn append_noise(client: &mut Client, count: usize) -> Vec<Value> {
    let mut rng = StdRng::seed_from_u64(count as u64);
    let mut entries = Vec::new();
    while entries.len() < count {
        let batch: Vec<[u8; 256]> = (0..100).map(|_| rng.random()).collect();
        for body in &batch {
            client.send(&[b"XADD".as_slice(), b"s", b"*", b"body", body]);
        }
        for body in &batch {
            let fields = Value::Array(vec![Value::bulk("body"), Value::bulk(body)]);
            entries.push(Value::Array(vec![client.read(), fields]));
        }
    }
    entries
}

fn segment_count(daemon: &Daemon) -> usize {
    fs::read_dir(daemon.dir().join("segments")).map_or(0, Iterator::count)
}

/// The groups with their cursors, consumers and pending rows, without the clock values.
fn groups(client: &mut Client) -> Value {
    let command = script::split("XINFO STREAM s FULL COUNT 0");
    let mut info = client.call(&command);
    for (kind, value) in varying_integers(&command, &mut info) {
        if kind == Varying::Milliseconds {
            *value = Value::Nil;
        }
    }
    info.field("groups").clone()
}

#[test]
fn entries_cursors_owners_and_counts_survive_a_kill() {
    let mut daemon = Daemon::start(SMALL_SEGMENTS);
    let mut client = daemon.client();
    let mut entries = append_noise(&mut client, 3000);
    let id = |index: usize| entries[index][0].text().to_owned();
    client.ok("XGROUP CREATE s g 0");
    client.ok("XREADGROUP GROUP g alice COUNT 700 STREAMS s >");
    let done: Vec<String> = (0..500).map(id).collect();
    client.ok(&format!("XACK s g {}", done.join(" ")));
    client.ok("SAVE");
    wait_until("several segments", || segment_count(&daemon) >= 4);

    // These race the next checkpoint, so some are likely to be only in the log.
    client.ok("XREADGROUP GROUP g bob COUNT 300 STREAMS s >");
    client.ok(&format!("XCLAIM s g carol 0 {} {}", id(500), id(700)));
    client.ok(&format!("XNACK s g FAIL IDS 1 {}", id(501)));
    let (claimed, cursor) = (id(500), id(999));
    entries.extend(append_noise(&mut client, 100));
    let before = groups(&mut client);

    daemon.restart();
    let mut client = daemon.client();
    assert!(client.ok("XRANGE s - +").items() == entries, "the entries changed");
    let after = groups(&mut client);
    assert_eq!(after, before);
    assert_eq!(after[0].field("last-delivered-id").text(), cursor);
    assert_eq!(after[0].field("pel-count").integer(), 500);
    let row = &after[0].field("pending")[0];
    assert_eq!((row[0].text(), row[1].text(), row[3].integer()), (claimed.as_str(), "carol", 2));
    assert_eq!(client.ok("XREADGROUP GROUP g dave COUNT 1 STREAMS s >")[0][1][0], entries[1000]);
}

#[test]
fn a_trim_shrinks_the_folder() {
    let mut daemon = Daemon::start(SMALL_SEGMENTS);
    let mut client = daemon.client();
    let entries = append_noise(&mut client, 12_000);
    client.ok("SAVE");
    let full = folder_bytes(daemon.dir());
    assert!(full > 12_000 * 256);

    assert_eq!(client.ok("XTRIM s MAXLEN 100").integer(), 11_900);
    wait_until("the space to come back", || folder_bytes(daemon.dir()) < full - 10_000 * 256);
    daemon.restart();
    assert!(daemon.client().ok("XRANGE s - +").items() == &entries[11_900..]);
}

#[test]
fn a_kill_under_load_keeps_every_acknowledged_transaction_whole() {
    let mut daemon = Daemon::start(TINY_STORAGE);
    for round in 0..3 {
        let progress = AtomicUsize::new(0);
        let produce = |producer: usize, mut client: Client| {
            let mut pair = |number: usize| {
                let append = |side| format!("XADD {side}:{round}:{producer} {number} k v\r\n");
                let request = format!("MULTI\r\n{}{}EXEC\r\n", append("left"), append("right"));
                client.try_send_raw(request.as_bytes())?;
                (0..4).try_for_each(|_| client.try_read().map(|reply| assert!(!reply.is_error())))
            };
            let acknowledged = (1..).take_while(|&number| pair(number).is_ok());
            acknowledged.inspect(|_| _ = progress.fetch_add(1, Ordering::Relaxed)).count()
        };
        let acknowledged = std::thread::scope(|scope| {
            let producers = [0, 1, 2, 3].map(|producer| {
                let client = daemon.client();
                scope.spawn(move || produce(producer, client))
            });
            wait_until("some load", || progress.load(Ordering::Relaxed) > 300);
            daemon.kill();
            producers.map(|producer| producer.join().unwrap())
        });

        daemon.restart();
        let mut client = daemon.client();
        for (producer, told) in acknowledged.into_iter().enumerate() {
            let [left, right] = ["left", "right"]
                .map(|side| client.ok(&format!("XRANGE {side}:{round}:{producer} - +")));
            assert_eq!(left, right);
            assert!((told..=told + 1).contains(&left.items().len()), "told of {told}: {left}");
        }
    }
}
