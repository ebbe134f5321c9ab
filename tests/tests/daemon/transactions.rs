//! EXEC is isolated, also when it has to wait for the disk midway.

use std::thread;

use thalweg_tests::{Daemon, TINY_STORAGE};

use crate::{expect, fill};

#[test]
fn no_one_sees_part_of_a_transaction_that_reads_the_disk() {
    const WRITERS: usize = 4;
    const ROUNDS: usize = 25;
    let daemon = Daemon::start(TINY_STORAGE);
    let mut reader = daemon.client();
    // More than the cache holds, so that every range below leaves the network thread.
    fill(&mut reader, "cold", 200, 512);
    reader.ok("SAVE");
    thread::scope(|scope| {
        let write = |_| {
            let mut client = daemon.client();
            scope.spawn(move || {
                for _ in 0..ROUNDS {
                    let queue =
                        ["MULTI", "XADD a * n 1", "XRANGE cold - +", "XADD b * n 1", "EXEC"];
                    assert_eq!(client.pipeline(queue)[4][1].items().len(), 200);
                }
            })
        };
        let writers: Vec<_> = (0..WRITERS).map(write).collect();
        while !writers.iter().all(|writer| writer.is_finished()) {
            let lengths = reader.pipeline(["XLEN a", "XLEN b"]);
            assert!(lengths[0].integer() <= lengths[1].integer(), "{lengths:?}");
        }
    });
    expect(&mut reader, "XLEN b", &(WRITERS * ROUNDS).to_string());
}

#[test]
fn watch_makes_a_read_and_its_write_atomic() {
    let daemon = Daemon::start(&[]);
    thread::scope(|scope| {
        for mut client in (0..4).map(|_| daemon.client()) {
            scope.spawn(move || {
                let mut appended = 0;
                while appended < 20 {
                    let len = client.pipeline(["WATCH s", "XLEN s"])[1].integer();
                    let append = format!("XADD s {} n 1", len + 1);
                    let outcome = client.pipeline(["MULTI", &append, "EXEC"]).remove(2);
                    if !outcome.is_nil() {
                        assert!(!outcome[0].is_error(), "{outcome}");
                        appended += 1;
                    }
                }
            });
        }
    });
    expect(&mut daemon.client(), "XLEN s", "80");
}

#[test]
fn a_client_that_leaves_before_exec_changes_nothing() {
    let daemon = Daemon::start(&[]);
    daemon.client().pipeline(["WATCH s", "MULTI", "XADD s 1 a b"]);
    let mut client = daemon.client();
    crate::wait_for_info(&mut client, "watching_clients", 0);
    expect(&mut client, "EXISTS s", "0");
}

#[test]
#[cfg_attr(not(debug_assertions), ignore = "only a debug build of the daemon can be made to panic")]
fn a_panic_commits_nothing_of_a_transaction_or_a_script() {
    let script = "EVAL redis.call('xadd','debit','*','n',1)redis.call('incr','moves')\
                  redis.call('echo','panic')redis.call('xadd','credit','*','n',1) 0";
    let multi = |middle| {
        let (debit, credit) = ("XADD debit * n 1", "XADD credit * n 1");
        vec!["MULTI", debit, "INCR moves", middle, "ECHO panic", credit, "EXEC"]
    };
    // CONFIG SET moves the rest of its transaction from the network thread to the pool.
    for lines in [multi("PING"), multi("CONFIG SET timeout 0"), vec![script], multi(script)] {
        let folder = tempfile::tempdir().unwrap();
        let mut daemon = Daemon::start_with(folder.path(), &[], |command| {
            command.env("TEST_THALWEG_PANIC_ON_ECHO", "1");
        });
        let mut client = daemon.client();
        client.pipeline(["XADD debit * n 1", "XADD credit * n 1"]);
        let (last, queued) = lines.split_last().unwrap();
        client.pipeline(queued);
        client.send_line(last);
        assert!(client.try_read().ok().is_none_or(|reply| reply.is_error()), "{lines:?}");
        assert_eq!(daemon.wait_for_exit().code(), Some(1), "{lines:?}");
        assert!(daemon.log().contains("a test asked for this panic"), "{lines:?}");

        daemon.restart();
        let counts = daemon.client().pipeline(["XLEN debit", "XLEN credit", "EXISTS moves"]);
        assert_eq!(Vec::from_iter(counts.iter().map(|it| it.integer())), [1, 1, 0], "{lines:?}");
    }
}
