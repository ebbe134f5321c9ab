//! `maxmemory`, which unlike Redis's bounds only strings and collections. So these tests never run
//! on Redis.

use thalweg_tests::{Client, Daemon};

use crate::support::play;

const OOM: &str = "OOM command not allowed when used memory > 'maxmemory'.";
const LIMIT: &[&str] = &["--maxmemory", "1MiB"];

/// Takes the values past the limit. The write that crosses it is accepted.
fn cross_the_limit(client: &mut Client) {
    client.ok(&format!("SET ballast {}", "x".repeat(2 << 20)));
}

/// A daemon that is past its limit, and has a key of each type.
fn full() -> (Daemon, Client) {
    let daemon = Daemon::start(LIMIT);
    let mut client = daemon.client();
    let keys = "
        MSET string 1 other 2
        HSET hash a 1 b 2
        RPUSH list a
        SADD set a b
        ZADD zset 1 a 2 b
        XADD stream 1 f v
        XGROUP CREATE stream g 0
    ";
    play(&mut client, keys);
    cross_the_limit(&mut client);
    (daemon, client)
}

#[test]
fn past_the_limit_writes_that_grow_values_are_refused_and_change_nothing() {
    let (_daemon, mut client) = full();
    let changes = client.info("rdb_changes_since_last_save").unwrap();
    for write in [
        "SET new v",
        "SET string 2",
        "SETEX new 99 v",
        "MSET new v",
        "GETSET string 2",
        "APPEND string x",
        "SETRANGE string 5 x",
        "INCR string",
        "INCRBYFLOAT string 0.5",
        "HSET hash c 3",
        "HSETNX hash c 3",
        "HINCRBY hash a 1",
        "RPUSH list b",
        "SADD set c",
        "SUNIONSTORE new set",
        "ZADD zset 3 c",
        "ZINCRBY zset 1 a",
        "ZRANGESTORE new zset 0 -1",
        "COPY hash new",
    ] {
        assert_eq!(client.run(write).error(), OOM, "{write}");
    }
    assert_eq!(client.info("rdb_changes_since_last_save").unwrap(), changes);
    play(&mut client, "DBSIZE => 8 \n GET string => \"1\" \n HLEN hash => 2");
}

#[test]
fn past_the_limit_streams_reads_and_deletes_go_on() {
    let (_daemon, mut client) = full();
    let script = format!(
        r#"
        XADD stream 2 f v => "2-0"
        XGROUP CREATE new g 0 MKSTREAM => +OK
        XREADGROUP GROUP g c STREAMS stream >
        XACK stream g 1 => 1
        COPY stream copy => 1
        SINTERCARD 1 set => 2
        GETDEL other => "2"
        HDEL hash a => 1
        SMOVE set moved a => 1
        SREM set b => 1
        ZREM zset a => 1
        EXPIRE hash 9999 => 1
        RENAME hash renamed => +OK
        SET string 2 => -{OOM}
        DEL ballast => 1
        SET string 2 => +OK
        "#
    );
    play(&mut client, &script);
}

#[test]
fn streams_do_not_count() {
    let daemon = Daemon::start(LIMIT);
    let mut client = daemon.client();
    client.ok(&format!("XADD stream * f {}", "x".repeat(2 << 20)));
    client.ok("SET k v");
}

#[test]
fn the_limit_never_splits_a_transaction() {
    let (_daemon, mut client) = full();
    client.ok("XREADGROUP GROUP g c STREAMS stream >");
    let worker = ["MULTI", "XACK stream g 1", "HINCRBY hash a 1", "EXEC"];
    assert!(client.pipeline(worker)[3].error().starts_with("EXECABORT"));
    assert_eq!(client.ok("XPENDING stream g")[0].integer(), 1);

    let frees = client.pipeline(["MULTI", "XADD stream 2 f v", "DEL ballast", "EXEC"]);
    assert_eq!(frees[3].to_string(), r#"["2-0", 1]"#);
    client.ok("MULTI");
    cross_the_limit(&mut client);
    assert_eq!(client.pipeline(&worker[1..])[2].to_string(), "[+OK, 1, 2]");
    assert_eq!(client.run("HINCRBY hash a 1").error(), OOM);
}

#[test]
fn a_store_past_its_limit_opens_with_every_key_and_the_limit_is_live() {
    let (mut daemon, _) = full();
    daemon.restart();
    let mut client = daemon.client();
    assert_eq!(client.info("maxmemory").as_deref(), Some("1048576"));
    let script = format!(
        "
        DBSIZE => 8
        INCR string => -{OOM}
        CONFIG SET maxmemory 0
        INCR string => 2
        CONFIG SET maxmemory 1
        INCR string => -{OOM}
        DBSIZE => 8
        "
    );
    play(&mut client, &script);
}

#[test]
fn a_policy_that_evicts_is_refused_by_name() {
    let daemon = Daemon::start(&["--maxmemory-policy", "noeviction"]);
    let mut client = daemon.client();
    for policy in ["allkeys-lru", "allkeys-random", "volatile-lfu", "volatile-ttl"] {
        let reply = client.run(&format!("CONFIG SET maxmemory 5 maxmemory-policy {policy}"));
        assert!(reply.error().contains(&format!("'{policy}' is not supported")), "{reply}");
    }
    let unchanged = r#"
        CONFIG GET maxmemory => ["maxmemory", "0"]
        CONFIG GET maxmemory-policy => ["maxmemory-policy", "noeviction"]
        CONFIG SET maxmemory-policy NOEVICTION => +OK
    "#;
    play(&mut client, unchanged);
    assert_eq!(client.info("maxmemory_policy").as_deref(), Some("noeviction"));
}
