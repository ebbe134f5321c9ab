//! CLIENT REPLY, NO-EVICT and NO-TOUCH, beyond the recorded cases.

use std::net::Shutdown;

use thalweg_tests::{Client, Daemon, TINY_STORAGE};

use crate::{exec, expect, fill, info_number};

#[test]
fn muted_writes_are_durable_once_replies_are_on_again() {
    let mut daemon = Daemon::start(&[]);
    let appends = "XADD s * a b\r\n".repeat(20_000);
    let mut client = daemon.client();
    client.send_raw(format!("CLIENT REPLY OFF\r\n{appends}").as_bytes());
    expect(&mut client, "CLIENT REPLY ON", "+OK");
    daemon.kill();
    daemon.restart();

    // A client that never reads can also just leave.
    let mut client = daemon.client();
    client.send_raw(format!("CLIENT REPLY OFF\r\n{appends}").as_bytes());
    client.stream().shutdown(Shutdown::Write).unwrap();
    assert!(client.is_closed());
    expect(&mut daemon.client(), "XLEN s", "40000");
}

#[test]
fn long_and_cold_replies_are_dropped_whole() {
    let mut daemon = Daemon::start(TINY_STORAGE);
    fill(&mut daemon.client(), "s", 3000, 1024);
    daemon.client().ok("SAVE");
    daemon.restart();
    let mut client = daemon.client();
    let read = "XRANGE s - +\r\n";
    client.send_raw(
        format!("PING\r\nCLIENT REPLY OFF\r\n{read}MULTI\r\n{read}{read}EXEC\r\n").as_bytes(),
    );
    assert_eq!(client.read().text(), "PONG");
    expect(&mut client, "CLIENT REPLY ON", "+OK");
    assert_eq!(client.ok("XRANGE s - +").items().len(), 3000);
}

#[test]
fn a_mode_that_is_set_in_a_transaction_leaves_its_array_whole() {
    let daemon = Daemon::start(&[]);
    let mut client = daemon.client();
    assert_eq!(exec(&mut client, &["CLIENT REPLY OFF", "INCR n"]).to_string(), "[+OK, 1]");
    client.send_raw(b"INCR n\r\nMULTI\r\nCLIENT REPLY ON\r\nINCR n\r\nEXEC\r\n");
    expect(&mut client, "INCR n", "4");
}

#[test]
fn a_muted_error_is_still_counted() {
    let daemon = Daemon::start(&[]);
    let mut client = daemon.client();
    client.send_raw(b"CLIENT REPLY OFF\r\nNOSUCH\r\n*x\r\n");
    assert!(client.is_closed());
    assert_eq!(info_number(&mut daemon.client(), "total_error_replies"), 2);
}

#[test]
fn flags_are_listed_until_a_reset() {
    let daemon = Daemon::start(&[]);
    let mut client = daemon.client();
    let has = |client: &mut Client, flags| {
        client.ok("CLIENT INFO").text().contains(&format!(" flags={flags} "))
    };
    client.pipeline(["CLIENT NO-EVICT ON", "CLIENT NO-TOUCH ON"]);
    assert!(has(&mut client, "eT"));
    client.ok("CLIENT NO-EVICT OFF");
    assert!(has(&mut client, "T"));
    client.ok("RESET");
    assert!(has(&mut client, "N"));
}
