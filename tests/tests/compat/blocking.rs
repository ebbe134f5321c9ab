//! Blocked readers: their order, deadlines and disconnections.

use std::time::{Duration, Instant};

use thalweg_tests::{Client, Daemon, Value, wait_until};

/// Starts each read on its own connection, one after the other.
fn block_in_turn(daemon: &Daemon, reads: &[&str]) -> Vec<Client> {
    let mut observer = daemon.client();
    let block = |(earlier, read): (usize, &&str)| {
        let mut reader = daemon.client();
        reader.send_line(read);
        observer.wait_for_blocked(earlier + 1);
        reader
    };
    reads.iter().enumerate().map(block).collect()
}

fn with_group() -> (Daemon, Client) {
    let daemon = Daemon::start(&[]);
    let mut client = daemon.client();
    client.ok("XGROUP CREATE s g 0 MKSTREAM");
    (daemon, client)
}

fn first_entry(reply: &Value) -> &Value {
    &reply[0][1][0]
}

#[test]
fn group_readers_are_served_in_arrival_order() {
    let (daemon, mut client) = with_group();
    client.ok("XGROUP CREATE other g 0 MKSTREAM");
    let reads = [
        "XREADGROUP GROUP g c COUNT 1 BLOCK 0 STREAMS s >",
        "XREADGROUP GROUP g a COUNT 1 BLOCK 0 STREAMS other s > >",
        "XREADGROUP GROUP g b COUNT 1 BLOCK 0 STREAMS s >",
    ];
    let mut readers = block_in_turn(&daemon, &reads);
    client.pipeline(["MULTI", "XADD s 1-0 k v", "XADD s 2-0 k v", "EXEC"]);
    client.ok("XADD s 3-0 k v");
    for (reader, id) in readers.iter_mut().zip(["1-0", "2-0", "3-0"]) {
        assert_eq!(first_entry(&reader.read())[0].text(), id);
    }
}

#[test]
fn a_reader_that_others_keep_beating_still_times_out() {
    let (daemon, mut client) = with_group();
    let mut reader = daemon.client();
    let started = Instant::now();
    reader.send_line("XREADGROUP GROUP g slow BLOCK 300 STREAMS s >");
    let waiter = std::thread::spawn(move || reader.read());
    wait_until("the deadline", || {
        client.pipeline(["MULTI", "XADD s * k v", "XREADGROUP GROUP g quick STREAMS s >", "EXEC"]);
        waiter.is_finished()
    });
    assert_eq!(waiter.join().unwrap(), Value::NilArray);
    assert!(started.elapsed() >= Duration::from_millis(300));
}

#[test]
fn a_reader_that_disconnects_is_delivered_nothing() {
    let (daemon, mut client) = with_group();
    let reads =
        ["XREADGROUP GROUP g gone BLOCK 0 STREAMS s >", "XREAD BLOCK 0 STREAMS s missing $ $"];
    let readers = block_in_turn(&daemon, &reads);
    assert_eq!(client.info("total_blocking_keys").unwrap(), "2");
    drop(readers);
    client.wait_for_blocked(0);
    assert_eq!(client.info("total_blocking_keys").unwrap(), "0");

    client.ok("XADD s 1-0 k v");
    assert_eq!(client.ok("XPENDING s g")[0].integer(), 0);
    let reply = client.ok("XREADGROUP GROUP g alive STREAMS s >");
    assert_eq!(first_entry(&reply)[0].text(), "1-0");
}

#[test]
fn a_claiming_reader_wakes_when_a_later_delivery_has_been_idle_long_enough() {
    let (daemon, mut client) = with_group();
    let mut readers =
        block_in_turn(&daemon, &["XREADGROUP GROUP g rescuer BLOCK 0 CLAIM 200 STREAMS s >"]);
    client.pipeline(["MULTI", "XADD s 1-0 k v", "XREADGROUP GROUP g dead STREAMS s >", "EXEC"]);
    let reply = readers[0].read();
    let entry = first_entry(&reply);
    assert_eq!((entry[0].text(), entry[3].integer()), ("1-0", 1));
    assert!(entry[2].integer() >= 200, "{entry}");
    assert_eq!(client.ok("XPENDING s g - + 1")[0][1].text(), "rescuer");
}

#[test]
fn expiry_ends_a_group_read_and_not_a_plain_one() {
    let (daemon, mut client) = with_group();
    let reads = ["XREADGROUP GROUP g w BLOCK 0 STREAMS s >", "XREAD BLOCK 0 STREAMS s $"];
    let mut readers = block_in_turn(&daemon, &reads);
    client.ok("PEXPIRE s 20");
    assert!(readers[0].read().error().starts_with("NOGROUP No such key 's'"));
    client.ok("XADD s 1-0 k v");
    assert_eq!(first_entry(&readers[1].read())[0].text(), "1-0");
}
