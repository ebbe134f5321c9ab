//! What a monitor may see, and what happens to one that falls behind.

use thalweg_tests::{Client, Daemon};

use crate::{expect, info_number, wait_for_info};

fn monitor_of(daemon: &Daemon) -> Client {
    let mut monitor = daemon.client();
    monitor.ok("MONITOR");
    monitor
}

#[test]
fn no_password_is_shown_however_it_is_mistyped() {
    let daemon = Daemon::start(&[]);
    let mut monitor = monitor_of(&daemon);
    daemon.client().pipeline([
        "AUTH hunter2 default extra",
        "HELLO 4 AUTH default hunter2",
        "HELLO 2 AUTH hunter2",
        "HELLO 2 AUHT default hunter2",
        "HELLO 2 AUTH hunter2 SETNAME app",
        "HELLO 2 SETNAME AUTH default hunter2",
        "HELLO 2 SETNAME app AUTH default hunter2",
        "MULTI",
        "AUTH default hunter2",
        "ACL SETUSER app >hunter2",
        "CONFIG SET requirepas hunter2",
        "EXEC",
        "ECHO end",
    ]);
    let lines = std::iter::repeat_with(|| monitor.read().text().to_owned());
    let lines = Vec::from_iter(lines.take_while(|line| !line.contains("ECHO")));
    assert_eq!(lines.len(), 10, "{lines:?}");
    assert!(!lines.concat().contains("hunter2"), "{lines:?}");
}

#[test]
fn a_monitor_that_stops_reading_is_dropped() {
    let daemon = Daemon::start(&["--pubsub-buffer-bytes", "1MiB"]);
    let (mut client, _stalled) = (daemon.client(), monitor_of(&daemon));
    let (text, dropped) = ("x".repeat(256 << 10), "client_output_buffer_limit_disconnections");
    let sent = (0..1000).take_while(|_| {
        client.call(&["EXISTS", &text]);
        info_number(&mut client, dropped) == 0
    });
    assert!((3..1000).contains(&sent.count()));
    wait_for_info(&mut client, "connected_clients", 1);

    // The lines of a script wait for its commit, under the same limit.
    let mut monitor = monitor_of(&daemon);
    let script = "for _ = 1, 8 do redis.call('EXISTS', ARGV[1]) end";
    assert!(client.call(&["EVAL", script, "0", &text]).is_nil());
    assert!(monitor.is_closed());
}

#[test]
fn a_monitor_outlasts_the_idle_timeout_but_not_its_right() {
    let daemon = Daemon::start(&[]);
    let (mut admin, mut monitor) = (daemon.client(), daemon.client());
    admin.ok("ACL SETUSER watcher on nopass +monitor");
    monitor.pipeline(["AUTH watcher any", "MONITOR"]);
    admin.ok("CONFIG SET timeout 1");
    assert!(admin.is_closed());
    let mut admin = daemon.client();
    expect(&mut admin, "PING", "+PONG");
    assert!(monitor.read().text().ends_with(r#""PING""#));
    admin.ok("ACL SETUSER watcher -monitor");
    assert!(monitor.is_closed());
}
