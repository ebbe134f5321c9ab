//! A script is one transaction.

use thalweg_tests::{Daemon, Signal, TINY_STORAGE, Value, encode_command};

use crate::{PATIENT, eval, expect, expect_error, wait_for_call};

/// Writes to four types of key, with enough work in between to be paused now and then.
const STEP: &str = "
    local count = redis.call('incr', 'count')
    redis.call('xadd', 'events', count, 'f', 'v')
    if count % 20 == 0 then
        local start = os.clock()
        while os.clock() < start + 0.015 do end
    end
    redis.call('hincrby', 'totals', 'count', 1)
    return redis.call('rpush', 'list', count) == count";
const COUNTS: &[&str] =
    &["MULTI", "INCRBY count 0", "XLEN events", "HINCRBY totals count 0", "LLEN list", "EXEC"];

#[track_caller]
fn agreed_count(daemon: &Daemon) -> i64 {
    let counts = daemon.client().pipeline(COUNTS).pop().unwrap();
    assert!(counts.items().iter().all(|count| *count == counts[0]), "{counts}");
    counts[0].integer()
}

#[test]
fn scripts_and_transactions_of_many_clients_never_interleave() {
    let daemon = Daemon::start(&[PATIENT, TINY_STORAGE].concat());
    let port = daemon.port();
    std::thread::scope(|scope| {
        for index in 0..8 {
            scope.spawn(move || {
                let mut client = thalweg_tests::Client::connect(port);
                for _ in 0..50 {
                    if index % 4 == 0 {
                        client.ok("MULTI");
                        eval(&mut client, STEP);
                        assert_eq!(client.ok("EXEC").to_string(), "[1]");
                    } else {
                        expect(&mut client, STEP, "1");
                    }
                }
            });
        }
        (0..50).for_each(|_| _ = agreed_count(&daemon));
    });
    assert_eq!(agreed_count(&daemon), 400);
}

#[test]
fn a_kill_keeps_every_answered_script_and_splits_none() {
    let mut daemon = Daemon::start(&[PATIENT, TINY_STORAGE].concat());
    for answers in [1, 19, 45, 100, 7] {
        let (before, mut client) = (agreed_count(&daemon), daemon.client());
        let mut busy = daemon.client();
        busy.send_raw(&encode_command(&["EVAL", STEP, "0"]).repeat(150));
        (0..answers).for_each(|_| expect(&mut client, STEP, "1"));
        daemon.kill();
        daemon.restart();
        assert!(agreed_count(&daemon) >= before + answers);
    }
}

#[test]
fn a_script_that_never_ends_leaves_no_trace_after_a_kill_or_a_stop() {
    let endless =
        "redis.call('set', 'k', 1) redis.call('xadd', 's', 1, 'f', 'v') while true do end";
    let mut daemon = Daemon::start(PATIENT);
    for (round, is_killed) in [(1, true), (2, false)] {
        let (mut client, mut reader, mut other) =
            (daemon.client(), daemon.client(), daemon.client());
        client.send(&["EVAL", endless, "0"]);
        wait_for_call(&mut other, "xadd");
        reader.send_line("GET k");
        // A later commit is synced while the script's changes are in memory.
        assert_eq!(other.ok("INCR other").integer(), round);
        if is_killed {
            daemon.kill();
        } else {
            daemon.signal(Signal::TERM);
            assert!(other.is_closed());
            assert!(daemon.terminate().success());
        }
        assert!(client.is_closed());
        assert!(reader.try_read().map_or(true, |reply| reply.is_error()));
        daemon.restart();
        assert_eq!(daemon.client().ok("EXISTS k s other").integer(), 1);
    }
}

#[test]
fn an_error_keeps_the_writes_before_it() {
    let mut daemon = Daemon::start(&[]);
    let script = "redis.call('set', 'a', 1) redis.call('xlen', 'a') redis.call('set', 'b', 1)";
    expect_error(&mut daemon.client(), script, "WRONGTYPE");
    let stats = daemon.client().ok("INFO commandstats errorstats");
    assert!(stats.text().contains("errorstat_WRONGTYPE:count=1\r\n"), "{stats}");
    assert_eq!(stats.text().matches("failed_calls=1").count(), 2, "{stats}");
    daemon.kill();
    daemon.restart();
    assert_eq!(daemon.client().ok("MGET a b").to_string(), r#"["1", nil]"#);
}

#[test]
fn a_script_leaves_watches_in_place_and_trips_them() {
    let daemon = Daemon::start(&[]);
    let (mut client, mut other) = (daemon.client(), daemon.client());
    let write = "return redis.call('incr', 'k')";
    let exec = |client: &mut thalweg_tests::Client| client.pipeline(["MULTI", "EXEC"]).remove(1);

    client.ok("WATCH k");
    expect(&mut client, "return redis.call('get', 'k')", "nil");
    assert_eq!(exec(&mut client).to_string(), "[]");

    client.ok("WATCH k");
    expect(&mut client, "return 1", "1");
    expect(&mut other, write, "1");
    expect(&mut client, "return 2", "2");
    assert_eq!(exec(&mut client), Value::NilArray);

    client.ok("WATCH k");
    expect(&mut client, write, "2");
    assert_eq!(exec(&mut client), Value::NilArray);
}

#[test]
fn blocked_clients_and_subscribers_hear_of_a_script_when_it_has_ended() {
    let daemon = Daemon::start(&[]);
    let [mut client, mut popper, mut subscriber] = [(); 3].map(|()| daemon.client());
    subscriber.ok("SUBSCRIBE news");
    popper.send_line("BLPOP list 0");
    client.wait_for_blocked(1);
    let script = "redis.call('rpush', 'list', 'taken back')
        redis.call('publish', 'news', 'hello')
        redis.call('lpop', 'list')
        return redis.call('rpush', 'list', 'kept')";
    expect(&mut client, script, "1");
    assert_eq!(popper.read().to_string(), r#"["list", "kept"]"#);
    assert_eq!(subscriber.read()[2].text(), "hello");
}

#[test]
fn a_client_that_leaves_does_not_cut_its_script_short() {
    let daemon = Daemon::start(PATIENT);
    let (mut client, mut admin) = (daemon.client(), daemon.client());
    let script = "redis.call('incr', 'k')
        while not redis.call('info', 'commandstats'):find('cmdstat_echo') do end
        redis.call('incr', 'k')";
    client.send(&["EVAL", script, "0"]);
    wait_for_call(&mut admin, "incr");
    drop(client);
    admin.pipeline(["CLIENT KILL SKIPME yes", "ECHO go"]);
    assert_eq!(admin.ok("GET k").text(), "2");
}
