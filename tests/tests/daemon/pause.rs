//! The data does not change during CLIENT PAUSE.

use std::thread::sleep;
use std::time::Duration;

use thalweg_tests::{Daemon, wait_until};

use crate::{exec, expect, info_number, wait_for_info};

const PAUSE: &str = "CLIENT PAUSE 600000 WRITE";

#[test]
fn expiry_retention_and_claims_wait_for_its_end() {
    let daemon = Daemon::start(&[]);
    let (mut client, mut claimer) = (daemon.client(), daemon.client());
    client.ok("XGROUP CREATE jobs g $ MKSTREAM");
    claimer.send_line("XREADGROUP GROUP g rescuer BLOCK 0 CLAIM 100 STREAMS jobs >");
    client.wait_for_blocked(1);
    let lines = [
        "XADD jobs 1 a b",
        "XREADGROUP GROUP g dead STREAMS jobs >",
        "XADD aging 1 a b",
        "XPOLICY SET aging MAXAGE 1",
        "XADD brief 1 a b",
        "PEXPIRE brief 20",
        "SET lock 1 PX 20",
        PAUSE,
    ];
    assert!(!exec(&mut client, &lines).items().iter().any(|reply| reply.is_error()));
    let commits = info_number(&mut client, "commits");
    // An entry outlives its age by up to two seconds.
    sleep(Duration::from_millis(2500));
    expect(&mut client, "EXISTS brief lock", "0");
    expect(&mut client, "XLEN brief", "0");
    assert_eq!(client.ok("KEYS *").items().len(), 2);
    expect(&mut client, "XLEN aging", "1");
    client.ok("SAVE");
    assert_eq!(info_number(&mut client, "commits"), commits);

    client.ok("CLIENT UNPAUSE");
    assert!(claimer.read().to_string().contains("1-0"));
    wait_for_info(&mut client, "expired_keys", 2);
    wait_until("the trim", || client.ok("XLEN aging").integer() == 0);
}

#[test]
fn the_transaction_that_pauses_runs_to_its_end() {
    let daemon = Daemon::start(&[]);
    let (mut client, mut waiter) = (daemon.client(), daemon.client());
    waiter.send_line("BLPOP jobs 0");
    client.wait_for_blocked(1);
    let replies = exec(&mut client, &[PAUSE, "RPUSH jobs a", "INCR n"]);
    assert_eq!(replies.to_string(), "[+OK, 1, 1]");
    assert_eq!(waiter.read()[1].text(), "a");
}

/// The engine runs such a write twice, in case it has hidden an expired key from it.
#[test]
fn a_write_behind_the_pause_raises_its_events_once() {
    let daemon = Daemon::start(&["--notify-keyspace-events", "Km$"]);
    let mut listener = daemon.client();
    listener.ok("SUBSCRIBE __keyspace@0__:k");
    exec(&mut daemon.client(), &[PAUSE, "GETSET k 1"]);
    assert_eq!([(); 2].map(|()| listener.read()[2].text().to_owned()), ["keymiss", "set"]);
}

#[test]
fn it_answers_once_a_running_script_has_ended() {
    let daemon = Daemon::start(&["--max-script-time", "60s"]);
    let (mut admin, mut writer) = (daemon.client(), daemon.client());
    // The script goes on until it sees that a pause has been asked for, and for a while after.
    let script = "redis.call('INCR', 'n') \
        repeat until redis.call('PUBSUB', 'NUMSUB', 'pausing')[2] == 1 \
        for _ = 1, 5000 do redis.call('INCR', 'n') end";
    writer.send(&["EVAL", script, "0"]);
    wait_until("the script", || admin.ok("INFO commandstats").text().contains("cmdstat_incr"));
    let mut pauser = daemon.client().resp3();
    pauser.pipeline(["SUBSCRIBE pausing", PAUSE]);
    assert!(admin.ok("INFO commandstats").text().contains("cmdstat_incr:calls=5001,"));
    assert!(writer.read().is_nil());
}

#[test]
fn a_held_client_outlasts_the_idle_timeout_but_not_a_kill_or_a_shutdown() {
    let mut daemon = Daemon::start(&[]);
    let (mut admin, mut killed, mut held) = (daemon.client(), daemon.client(), daemon.client());
    let id = killed.ok("CLIENT ID").integer();
    admin.ok(PAUSE);
    killed.send_line("INCR n");
    held.send_raw(b"PING\r\nINCR n\r\n");
    assert_eq!(held.read().text(), "PONG");
    admin.wait_for_blocked(2);
    expect(&mut admin, &format!("CLIENT KILL ID {id}"), "1");
    assert!(killed.is_closed());
    admin.ok("CONFIG SET timeout 1");
    assert!(admin.is_closed());
    assert_eq!(info_number(&mut daemon.client(), "blocked_clients"), 1);

    assert!(daemon.terminate().success());
    assert!(held.is_closed());
    daemon.restart();
    expect(&mut daemon.client(), "INCR n", "1");
}
