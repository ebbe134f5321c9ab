//! The commands that work on a key of any type.

use std::collections::BTreeSet;

use thalweg_tests::wait_until;

use crate::support::{Server, check_events, check_replies, check_survival, play};

/// A key of one type, in commands where `_` stands for its name.
struct Sample {
    create: &'static str,
    change: &'static str,
    /// A line of a script that holds after `create`, and not after `change`.
    read: &'static str,
}

const SAMPLES: &[Sample] = &[
    Sample { create: "SET _ a", change: "APPEND _ b", read: r#"GET _ => "a""# },
    Sample { create: "HSET _ f a", change: "HSET _ f b", read: r#"HGET _ f => "a""# },
    Sample { create: "RPUSH _ a", change: "RPUSH _ b", read: "LLEN _ => 1" },
    Sample { create: "SADD _ a", change: "SADD _ b", read: "SMISMEMBER _ a b => [1, 0]" },
    Sample { create: "ZADD _ 1 a", change: "ZADD _ 0 b", read: "ZRANK _ a => 0" },
    Sample { create: "XADD _ 1 f a", change: "XADD _ 2 f b", read: "XLEN _ => 1" },
];

impl Sample {
    /// Spells out the lines `create KEY`, `change KEY` and `read KEY` of a script.
    fn script(&self, script: &str) -> String {
        let lines = script.lines().map(|line| match line.trim().split_once(' ') {
            Some(("create", key)) => self.create.replace('_', key),
            Some(("change", key)) => self.change.replace('_', key),
            Some(("read", key)) => self.read.replace('_', key),
            _ => line.to_owned(),
        });
        Vec::from_iter(lines).join("\n")
    }
}

/// The script for each type in turn, each on an empty store.
fn for_each_type(script: &str) -> String {
    SAMPLES.iter().map(|it| format!("SELECT 0\nFLUSHALL\n{}\n", it.script(script))).collect()
}

#[test]
fn a_copy_has_the_contents_and_the_expiry_and_then_goes_its_own_way() {
    check_replies(&for_each_type(
        "
        COPY k c => 0
        create k
        EXPIREAT k 32503680000
        COPY k c => 1
        EXPIRETIME c => 32503680000
        change c
        read k
        COPY k c => 0
        PERSIST k => 1
        COPY k c REPLACE => 1
        TTL c => -1
        COPY k k DB 1 => 1
        change k
        read c
        SELECT 1
        read k
        ",
    ));
}

#[test]
fn copy_refuses_bad_arguments() {
    check_replies(
        "
        SET k a
        COPY k k => -ERR source and destination objects are the same
        COPY k k DB 0 REPLACE => -ERR source and destination objects are the same
        COPY k c DB 16 => -ERR DB index is out of range
        COPY k c DB x => -ERR value is not an integer or out of range
        COPY k c DB => -ERR syntax error
        COPY k c NOW => -ERR syntax error
        DBSIZE => 1
        ",
    );
}

#[test]
fn a_copy_or_a_rename_replaces_a_key_of_any_type() {
    let replace = |old: &Sample| {
        let create = old.script("create c \n create r");
        for_each_type(&format!(
            "
            {create}
            EXPIRE r 9999
            create k
            RENAMENX k r => 0
            COPY k c REPLACE => 1
            RENAME k r => +OK
            read c
            read r
            TTL r => -1
            DBSIZE => 2
            "
        ))
    };
    play(&mut Server::start().client(), &SAMPLES.iter().map(replace).collect::<String>());
}

#[test]
fn a_rename_or_a_move_keeps_the_expiry() {
    check_replies(&for_each_type(
        "
        RENAME k r => -ERR no such key
        create k
        EXPIREAT k 32503680000
        RENAME k k => +OK
        RENAMENX k r => 1
        MOVE r 1 => 1
        DBSIZE => 0
        SELECT 1
        read r
        EXPIRETIME r => 32503680000
        ",
    ));
}

#[test]
fn a_copy_of_a_stream_has_its_groups_and_its_last_id() {
    check_replies(
        r#"
        XADD s 1 f a
        XADD s 2 f b
        XADD s 3 f c
        XGROUP CREATE s g 0
        XREADGROUP GROUP g alice COUNT 1 STREAMS s >
        XDEL s 3
        COPY s c => 1
        XACK s g 1 => 1
        XPENDING c g => [1, "1-0", "1-0", [["alice", "1"]]]
        XRANGE c - + => [["1-0", ["f", "a"]], ["2-0", ["f", "b"]]]
        XADD c 3 f d => -ERR The ID specified in XADD is equal or smaller than the target stream top item
        "#,
    );
}

#[test]
fn touch_counts_and_randomkey_finds_a_key_of_any_type() {
    check_replies(&for_each_type(
        r#"
        RANDOMKEY => nil
        TOUCH k => 0
        create k
        TOUCH k missing k => 2
        RANDOMKEY => "k"
        SELECT 1
        RANDOMKEY => nil
        "#,
    ));
}

#[test]
fn randomkey_comes_to_every_key() {
    let server = Server::start();
    let mut client = server.client();
    for (number, sample) in SAMPLES.iter().enumerate() {
        play(&mut client, &sample.script(&format!("create k{number}")));
    }
    let picks = client.pipeline(["RANDOMKEY"; 2000]);
    assert_eq!(BTreeSet::from_iter(picks.iter().map(|it| it.text())).len(), SAMPLES.len());
}

#[test]
fn an_expiry_outlasts_changes_and_one_in_the_past_removes_the_key() {
    check_replies(&for_each_type(
        "
        create k
        EXPIRE k 9999 XX => 0
        EXPIREAT k 32503680000 NX => 1
        EXPIREAT k 32503680001 LT => 0
        change k
        PEXPIRETIME k => 32503680000000
        EXPIREAT k 1 => 1
        TTL k => -2
        create k
        read k
        TTL k => -1
        ",
    ));
}

#[test]
fn a_key_that_expires_is_gone_for_every_command() {
    let server = Server::start();
    let mut client = server.client();
    for sample in SAMPLES {
        play(&mut client, &sample.script("create k \n PEXPIRE k 1"));
        wait_until("the key has expired", || client.ok("KEYS *").items().is_empty());
        let gone = "
            RANDOMKEY => nil
            TOUCH k => 0
            COPY k c => 0
            RENAME k r => -ERR no such key
            TYPE k => +none
            DBSIZE => 0
        ";
        play(&mut client, gone);
    }
}

#[test]
fn a_watch_notices_each_change_to_a_key_and_no_read() {
    let server = Server::start();
    let (mut watcher, mut other) = (server.client(), server.client());
    let changes = [
        "change k",
        "DEL k",
        "EXPIRE k 9999",
        "RENAME k r",
        "RENAME other k",
        "COPY other k REPLACE",
        "MOVE k 1",
        "SWAPDB 0 1",
        "FLUSHDB",
    ];
    let reads = ["read k", "TOUCH k", "COPY k c", "COPY other k", "PERSIST k", "change other"];
    for sample in SAMPLES {
        for (lines, reply) in [(&changes[..], "nil-array"), (&reads, "[]")] {
            for line in lines {
                play(
                    &mut watcher,
                    &sample.script("FLUSHALL \n create k \n create other \n WATCH k"),
                );
                play(&mut other, &sample.script(line));
                watcher.ok("MULTI");
                assert_eq!(watcher.run("EXEC").to_string(), reply, "{}, {line}", sample.create);
            }
        }
    }
}

#[test]
fn events_are_the_same_for_every_type() {
    check_events(&for_each_type(
        "
        create k
        TOUCH k =>
        COPY k c => new c, copy_to c
        COPY k c =>
        RENAME c r => new r, rename_from c, rename_to r
        EXPIRE r 9999 => expire r
        PERSIST r => persist r
        DEL r => del r
        ",
    ));
}

#[test]
fn copies_renames_and_expiry_survive_a_kill() {
    for sample in SAMPLES {
        check_survival(
            &sample
                .script("create k \n EXPIREAT k 32503680000 \n COPY k c \n change k \n RENAME c r"),
            &sample.script("read r \n EXPIRETIME r => 32503680000 \n EXISTS k c => 1"),
        );
    }
}

#[test]
fn some_stream_commands_report_a_wrong_type_ahead_of_a_bad_argument() {
    let server = Server::start();
    let mut client = server.client();
    client.ok("SET k v");
    for command in ["XDELEX k IDS x 1-1", "XACKDEL k g IDS x 1-1", "XGROUP CREATE k g x MKSTREAM"] {
        let reply = client.call(&Vec::from_iter(command.split(' '))).to_string();
        assert!(reply.contains("WRONGTYPE"), "{command}: {reply}");
    }
}
