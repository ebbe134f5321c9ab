//! Stopping: on request, and when the store fails.

use std::thread;

use thalweg_tests::{Daemon, Signal, wait_until};

use crate::expect;

#[test]
fn each_way_to_stop_closes_clients_and_exits_cleanly() {
    let mut daemon = Daemon::start(&[]);
    for (round, signal) in (1..).zip([Some(Signal::TERM), Some(Signal::INT), None]) {
        let (mut client, mut blocked) = (daemon.client(), daemon.client());
        client.ok("XADD s * a b");
        blocked.send_line("XREAD BLOCK 0 STREAMS s $");
        client.wait_for_blocked(1);
        match signal {
            Some(signal) => daemon.signal(signal),
            None => client.send_line("SHUTDOWN NOSAVE"),
        }
        assert!(client.is_closed() && blocked.is_closed());
        assert!(daemon.wait_for_exit().success());
        daemon.restart();
        expect(&mut daemon.client(), "XLEN s", &round.to_string());
    }
}

#[test]
fn under_load_exactly_the_appends_that_ran_are_answered() {
    let mut daemon = Daemon::start(&[]);
    let produce = |_| {
        let mut client = daemon.client();
        thread::spawn(move || {
            let mut answered = 0;
            while client.try_send_raw("XADD s * a b\r\n".repeat(50).as_bytes()).is_ok() {
                let replies = (0..50).map_while(|_| client.try_read().ok()).count();
                answered += replies;
                if replies < 50 {
                    break;
                }
            }
            answered
        })
    };
    let producers: Vec<_> = (0..4).map(produce).collect();
    let mut observer = daemon.client();
    wait_until("some load", || observer.ok("XLEN s").integer() > 2000);
    assert!(daemon.terminate().success());
    let answered: usize = producers.into_iter().map(|thread| thread.join().unwrap()).sum();
    daemon.restart();
    expect(&mut daemon.client(), "XLEN s", &answered.to_string());
}

/// A limit on file size, lowered while the daemon runs, makes log writes fail.
#[test]
#[cfg(target_os = "linux")]
fn a_failed_log_write_is_shown_to_no_one_and_ends_the_daemon() {
    use rustix::process::{Pid, Resource, getrlimit, prlimit};

    let folder = tempfile::tempdir().unwrap();
    let flags = ["--notify-keyspace-events", "KA"];
    let mut daemon = Daemon::start_with(folder.path(), &flags, |command| {
        let mut shielded = std::process::Command::new("sh");
        shielded.args(["-c", "trap '' XFSZ && exec \"$@\"", "sh"]);
        shielded.arg(command.get_program()).args(command.get_args());
        *command = shielded;
    });
    let mut client = daemon.client();
    client.ok(&format!("XADD s 1 v {}", "x".repeat(16 << 10)));
    let (mut subscriber, mut reader) = (daemon.client(), daemon.client());
    subscriber.ok("PSUBSCRIBE *");
    reader.send_line("XREAD BLOCK 0 STREAMS s $");
    client.wait_for_blocked(1);
    let mut monitor = daemon.client();
    monitor.ok("MONITOR");
    let mut small = getrlimit(Resource::Fsize);
    small.current = Some(8 << 10);
    prlimit(Pid::from_raw(daemon.pid() as i32), Resource::Fsize, small).unwrap();

    client.send_raw(b"XADD s 2 a b\r\nPUBLISH news added\r\n");
    assert!(client.read().error().contains("the store has stopped"));
    assert!(client.is_closed() && subscriber.is_closed());
    assert!(reader.read().is_error());
    assert!(monitor.try_read().ok().is_none_or(|line| line.is_error()));
    assert_eq!(daemon.wait_for_exit().code(), Some(1));
    assert!(daemon.log().contains("cannot write"));
    daemon.restart();
    expect(&mut daemon.client(), "XLEN s", "1");
}
