//! Beside a running daemon.

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::thread;

use thalweg_tests::{Daemon, TINY_STORAGE};

use crate::support::{append, tool};

#[test]
fn a_busy_daemon_is_not_taken_for_damage() {
    let daemon = Daemon::start(TINY_STORAGE);
    let mut client = daemon.client();
    append(&mut client, "kept", 1..=50);
    client.ok("XGROUP CREATE capped workers 0 MKSTREAM");
    let is_done = AtomicBool::new(false);
    let work = || {
        for round in (1..).take_while(|_| !is_done.load(Relaxed)) {
            append(&mut client, "capped", round * 200..(round + 1) * 200);
            append(&mut client, "kept", 50 + round..=50 + round);
            client.ok("XREADGROUP GROUP workers one COUNT 5 STREAMS capped >");
            client.ok("XTRIM capped MAXLEN 300");
            client.ok("SAVE");
        }
    };
    let read = |_| {
        let others = ["verify DIR", "ls DIR", "dump DIR capped", "pending DIR capped workers"];
        let others = others.map(|line| tool(daemon.dir(), line, b""));
        (others, tool(daemon.dir(), "dump DIR kept", b""))
    };
    let rounds: Vec<_> = thread::scope(|scope| {
        scope.spawn(work);
        let rounds = (0..8).map(read).collect();
        is_done.store(true, Relaxed);
        rounds
    });
    for (others, dump) in rounds {
        others.into_iter().for_each(|run| drop(run.exits(0)));
        let ids = dump.exits(0).ids();
        assert!(ids.len() >= 50 && ids.iter().copied().eq(1..=ids.len() as u64));
    }
}

#[test]
fn commands_that_write_say_that_a_daemon_holds_the_store() {
    let daemon = Daemon::start(TINY_STORAGE);
    for line in ["repair DIR", "repair DIR --yes", "load DIR ticks"] {
        tool(daemon.dir(), line, b"")
            .exits(2)
            .warns("a daemon (or another process) holds the store");
    }
}
