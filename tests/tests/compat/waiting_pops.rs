//! Whom the blocking pops and moves serve, and with what. Redis is held to the same table.

use thalweg_tests::{Client, Daemon, Redis};

/// Commands that block in turn, the changes that follow, and each one's reply. `waits` means that
/// it was not served. The last part is a read, with its reply, of what is left.
const CASES: &[(&str, &str, &str, (&str, &str))] = &[
    (
        "BRPOP k 0; BLPOP j k 0; BLMPOP 0 1 k LEFT COUNT 2; BLPOP k 0",
        "RPUSH k a b c d",
        r#"["k", "d"]; ["k", "a"]; ["k", ["b", "c"]]; waits"#,
        ("EXISTS k", "0"),
    ),
    (
        "BZPOPMAX k 0; BZMPOP 0 2 j k MIN COUNT 2; BZPOPMIN k 0",
        "ZADD k 1 a 2 b 3 c 4 d 5 e",
        r#"["k", "e", "5"]; ["k", [["a", "1"], ["b", "2"]]]; ["k", "c", "3"]"#,
        ("ZRANGE k 0 -1", r#"["d"]"#),
    ),
    // A move that is served wakes those who wait for its destination.
    (
        "BLPOP l 0; BRPOPLPUSH j l 0; BLMOVE k j LEFT LEFT 0",
        "RPUSH k a",
        r#"["l", "a"]; "a"; "a""#,
        ("EXISTS j k l", "0"),
    ),
    (
        "BLMOVE k k LEFT RIGHT 0; BLPOP k 0",
        "RPUSH k a b",
        r#""a"; ["k", "b"]"#,
        ("LRANGE k 0 -1", r#"["a"]"#),
    ),
    // A move into another type fails, and leaves the element to the next in line.
    (
        "BLMOVE k j LEFT LEFT 0; BLPOP k 0",
        "SET j v; RPUSH k a",
        r#"-WRONGTYPE Operation against a key holding the wrong kind of value; ["k", "a"]"#,
        ("GET j", r#""v""#),
    ),
    (
        "BLPOP k 0; BZPOPMIN k 0; XREAD BLOCK 0 STREAMS k $",
        "SET k v; DEL k; ZADD k 1 a",
        r#"waits; ["k", "a", "1"]; waits"#,
        ("EXISTS k", "0"),
    ),
    // No one sees the middle of a transaction or a script.
    ("BLPOP k 0", "MULTI; RPUSH k a; DEL k; EXEC", "waits", ("EXISTS k", "0")),
    (
        "BLPOP k 0",
        "EVAL redis.call('RPUSH','k','a')redis.call('LPUSH','k','b') 0",
        r#"["k", "b"]"#,
        ("LRANGE k 0 -1", r#"["a"]"#),
    ),
    // Keys are served in the order in which they became ready.
    (
        "BLMOVE k l LEFT RIGHT 0; BLMOVE j l LEFT RIGHT 0",
        "MULTI; RPUSH j a; RPUSH k b; EXEC",
        r#""b"; "a""#,
        ("LRANGE l 0 -1", r#"["a", "b"]"#),
    ),
    // Whatever brings the key into being serves those who wait for it.
    (
        "BLPOP a 0; BLPOP b 0; BLPOP c 0; BZPOPMIN d 0",
        "RPUSH k 1; COPY k a; SORT k STORE b; RENAME k c; SADD s m; ZUNIONSTORE d 1 s",
        r#"["a", "1"]; ["b", "1"]; ["c", "1"]; ["d", "m", "1"]"#,
        ("KEYS *", r#"["s"]"#),
    ),
    (
        "BLPOP a 0; BZPOPMIN b 0",
        "SELECT 1; RPUSH a 1; MOVE a 0; ZADD b 1 m; SWAPDB 0 1; SELECT 0",
        r#"["a", "1"]; ["b", "m", "1"]"#,
        ("DBSIZE", "0"),
    ),
];

fn check(connect: impl Fn() -> Client) {
    let mut client = connect();
    for (reads, changes, replies, (check, left)) in CASES {
        client.ok("FLUSHALL");
        let mut readers = Vec::new();
        for read in reads.split("; ") {
            let mut reader = connect();
            let id = reader.ok("CLIENT ID").integer();
            reader.send_line(read);
            readers.push((reader, id));
            client.wait_for_blocked(readers.len());
        }
        changes.split("; ").for_each(|change| drop(client.ok(change)));
        let reply = |(mut reader, id): (Client, i64)| {
            client.ok(&format!("CLIENT UNBLOCK {id}"));
            let reply = reader.read();
            if reply.is_nil() { "waits".to_owned() } else { reply.to_string() }
        };
        assert_eq!(Vec::from_iter(readers.into_iter().map(reply)).join("; "), *replies, "{reads}");
        assert_eq!(client.ok(check).to_string(), *left, "{reads}");
    }
}

#[test]
fn waiting_pops_get_the_expected_replies() {
    let daemon = Daemon::start(&[]);
    check(|| daemon.client());
}

#[test]
#[ignore = "needs redis-server 8.8"]
fn the_expected_replies_are_those_of_redis() {
    let redis = Redis::start(&[]);
    check(|| redis.client());
}
