//! What one network thread gives for nothing, and several must keep.

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::thread::scope;

use thalweg_tests::{Client, Daemon, encode_command};

use crate::expect;

const CLIENTS: usize = 4;

fn start() -> Daemon {
    Daemon::start(&["--io-threads", "4", "--appendfsync", "no"])
}

/// Runs `work` on a connection to each loop, all at once.
fn on_each_loop(daemon: &Daemon, work: impl Fn(usize, &mut Client) + Sync) {
    let clients = [(); CLIENTS].map(|()| daemon.client());
    scope(|threads| {
        for (index, mut client) in clients.into_iter().enumerate() {
            let work = &work;
            threads.spawn(move || work(index, &mut client));
        }
    });
}

/// Runs `check` while a connection to each loop sends `lines` over and over.
fn under_load(daemon: &Daemon, lines: &[&str], check: impl FnOnce()) {
    struct Stop<'a>(&'a AtomicBool);
    impl Drop for Stop<'_> {
        fn drop(&mut self) {
            self.0.store(true, Relaxed);
        }
    }
    let is_over = AtomicBool::new(false);
    scope(|threads| {
        let _stop = Stop(&is_over);
        threads.spawn(|| {
            on_each_loop(daemon, |_, client| {
                while !is_over.load(Relaxed) {
                    client.pipeline(lines);
                }
            });
        });
        check();
    });
}

#[test]
fn the_setting_gives_that_many_threads_and_a_spare() {
    let daemon = Daemon::start(&["--io-threads", "3"]);
    let mut client = daemon.client();
    expect(&mut client, "CONFIG GET io-threads", r#"["io-threads", "3"]"#);
    assert!(client.run("CONFIG SET io-threads 2").is_error());
    thalweg_tests::wait_until("the threads to name themselves", || {
        let tasks = std::fs::read_dir(format!("/proc/{}/task", daemon.pid())).unwrap().flatten();
        let names = tasks.flat_map(|task| std::fs::read_to_string(task.path().join("comm")));
        names.filter(|name| name == "thalweg-net\n").count() == 4
    });
    let chosen = Daemon::start(&["--io-threads", "auto"]).client().ok("CONFIG GET io-threads");
    assert!(["1", "2", "3", "4"].contains(&chosen[1].text()), "{chosen}");
}

#[test]
fn pipelines_keep_their_order_and_transactions_stay_whole() {
    let daemon = start();
    on_each_loop(&daemon, |index, client| {
        for round in 0..40 {
            let appends = (0..10).map(|n| format!("XADD s * {index} {}", 10 * round + n));
            let mut lines = Vec::from_iter(appends);
            if index % 2 == 0 {
                lines = [vec!["MULTI".into()], lines, vec!["EXEC".into()]].concat();
            }
            assert!(!client.pipeline(lines).iter().any(|reply| reply.is_error()));
        }
    });
    let (mut next, mut last) = ([0; CLIENTS], 0);
    for entry in daemon.client().ok("XRANGE s - +").items() {
        let [index, n] = [0, 1].map(|at| entry[1][at].text().parse::<usize>().unwrap());
        assert_eq!(n, next[index]);
        assert!(index % 2 == 1 || n % 10 == 0 || last == index, "a transaction was split");
        (next[index], last) = (n + 1, index);
    }
    assert_eq!(next, [400; CLIENTS]);
}

#[test]
fn the_messages_of_scripts_come_in_commit_order() {
    let daemon = Daemon::start(&["--io-threads", "4"]);
    let mut listener = daemon.client();
    listener.ok("SUBSCRIBE numbers");
    on_each_loop(&daemon, |_, client| {
        for _ in 0..100 {
            client.ok("EVAL redis.call('PUBLISH','numbers',redis.call('INCR','n')) 0");
        }
    });
    for number in 1..=100 * CLIENTS {
        assert_eq!(listener.read()[2].text(), number.to_string());
    }
}

#[test]
fn a_monitor_and_keyspace_events_show_the_order_in_which_commands_ran() {
    let daemon = start();
    let (mut client, mut monitor, mut listener) =
        (daemon.client(), daemon.client(), daemon.client());
    client.ok("CONFIG SET notify-keyspace-events Et");
    listener.ok("SUBSCRIBE __keyevent@0__:xadd");
    monitor.ok("MONITOR");
    on_each_loop(&daemon, |index, client| {
        for _ in 0..10 {
            client.pipeline(vec![format!("RPUSH order {index}"); 20]);
            let append = format!("XADD {index} * a b");
            client.pipeline(["MULTI", &format!("RPUSH appends {index}"), &append, "EXEC"]);
        }
    });
    let lines = std::iter::repeat_with(|| monitor.read().text().to_owned());
    let mut pushes = lines.filter(|line| line.contains(r#""RPUSH" "order""#));
    for index in client.ok("LRANGE order 0 -1").items() {
        let line = pushes.next().unwrap();
        assert!(line.ends_with(&format!(r#""{}""#, index.text())), "{line} in place of {index}");
    }
    for index in client.ok("LRANGE appends 0 -1").items() {
        assert_eq!(listener.read()[2].text(), index.text());
    }
}

#[test]
fn nothing_changes_once_a_pause_has_been_confirmed() {
    let daemon = start();
    let mut client = daemon.client();
    under_load(&daemon, &["XADD s * a b"; 50], || {
        for _ in 0..30 {
            let replies = client.pipeline(["CLIENT PAUSE 60000 WRITE", "XLEN s"]);
            let later = client.run("XLEN s");
            client.ok("CLIENT UNPAUSE");
            assert_eq!(later, replies[1]);
            thalweg_tests::wait_until("more appends", || client.run("XLEN s") != later);
        }
    });
}

#[test]
fn exists_sees_its_keys_at_one_moment() {
    let daemon = start();
    let mut client = daemon.client();
    client.ok("SET a 1");
    let line = format!("EXISTS a {}b", "missing ".repeat(50));
    under_load(&daemon, &["RENAME a b", "RENAME b a"].repeat(10), || {
        assert!(client.pipeline(vec![line; 300]).iter().all(|count| count.integer() == 1));
    });
}

#[test]
fn a_reader_that_is_reported_as_blocked_can_be_unblocked() {
    let daemon = start();
    let (mut client, mut reader) = (daemon.client(), daemon.client());
    let unblock = format!("CLIENT UNBLOCK {}", reader.run("CLIENT ID").integer());
    for _ in 0..50 {
        reader.send_line("BLPOP l 0");
        client.wait_for_blocked(1);
        expect(&mut client, &unblock, "1");
        assert!(reader.read().is_nil());
    }
}

#[test]
fn a_writer_adds_nothing_once_it_has_been_stopped() {
    const APPENDS: usize = 300;
    let daemon = start();
    let mut client = daemon.client();
    let appends = encode_command(&["XADD", "s", "*", "a", "b"]).repeat(APPENDS);
    for stop in ["CLIENT KILL USER w", "ACL SETUSER w -xadd", "ACL DELUSER w"].repeat(20) {
        client.ok("ACL SETUSER w on nopass ~* +@all");
        let (mut writer, before) = (daemon.client(), client.run("XLEN s"));
        writer.ok("AUTH w any");
        writer.send_raw(&appends);
        // Without a pause, so that the writer is still busy.
        while client.run("XLEN s") == before {}
        let replies = client.pipeline([stop, "XLEN s"]);
        let _has_ended = (0..APPENDS).any(|_| writer.try_read().is_err());
        assert_eq!(client.run("XLEN s"), replies[1], "after {stop}");
    }
}

#[test]
fn a_user_can_be_changed_while_its_redrive_waits_for_a_script() {
    let daemon = start();
    let [mut client, mut script, mut redrive] = [(); 3].map(|()| daemon.client());
    client.ok("CONFIG SET max-script-time 60000");
    script.send(&["EVAL", "while true do redis.call('XLEN', 'dead') end", "0"]);
    let mut wait_for = |line: &str, text: &str| {
        thalweg_tests::wait_until(text, || client.run(line).text().contains(text));
    };
    wait_for("INFO commandstats", "cmdstat_xlen");
    redrive.send_line("XREDRIVE dead COUNT 1");
    wait_for("CLIENT LIST", "cmd=xredrive");
    for _ in 0..20 {
        client.ok("ACL SETUSER default +@all");
    }
    client.ok("SCRIPT KILL");
    assert!(script.read().is_error());
    assert_eq!(redrive.read().integer(), 0);
}
