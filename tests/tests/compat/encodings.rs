//! OBJECT ENCODING on both sides of each of Redis's limits.

use thalweg_tests::{Client, Daemon, Redis};

fn check_encodings(connect: impl Fn() -> Client) {
    let text = |bytes: usize| "x".repeat(bytes);
    let many = |count: usize, words: &str| -> String {
        (0..count).map(|number| words.replace('#', &number.to_string()) + " ").collect()
    };
    let cases = [
        ("SET k -9223372036854775808".to_owned(), "int"),
        ("SET k -92233720368547758080".to_owned(), "embstr"),
        ("SET k 9223372036854775808".to_owned(), "embstr"),
        ("SET k 01".to_owned(), "embstr"),
        (format!("SET k {}", text(40)), "embstr"),
        (format!("SET k {}", text(41)), "raw"),
        (format!("HSET k {}", many(512, "f# v")), "listpack"),
        (format!("HSET k {}", many(513, "f# v")), "hashtable"),
        (format!("HSET k {0} {0}", text(64)), "listpack"),
        (format!("HSET k {} v", text(65)), "hashtable"),
        (format!("HSET k f {}", text(65)), "hashtable"),
        (format!("SADD k {}", many(512, "#")), "intset"),
        (format!("SADD k {}", many(513, "#")), "hashtable"),
        (format!("SADD k a {}", many(127, "#")), "listpack"),
        (format!("SADD k a {}", many(128, "#")), "hashtable"),
        (format!("SADD k {}", text(65)), "hashtable"),
        (format!("ZADD k {}", many(128, "1 m#")), "listpack"),
        (format!("ZADD k {}", many(129, "1 m#")), "skiplist"),
        (format!("ZADD k 1 {}", text(65)), "skiplist"),
        (format!("RPUSH k {}", many(2000, "x")), "listpack"),
        (format!("RPUSH k {}", many(9000, "x")), "quicklist"),
        (format!("RPUSH k {}", text(8000)), "listpack"),
        (format!("RPUSH k {}", text(8200)), "quicklist"),
    ];
    let mut client = connect();
    for (write, expected) in cases {
        let replies = client.pipeline(["DEL k", &write, "OBJECT ENCODING k"]);
        assert_eq!(replies[2].text(), expected, "{write:.60}");
    }
    let long_key = text(41);
    client.ok(&format!("SET {long_key} x"));
    assert_eq!(client.ok(&format!("OBJECT ENCODING {long_key}")).text(), "raw");
}

#[test]
fn each_value_has_the_expected_encoding() {
    let daemon = Daemon::start(&[]);
    check_encodings(|| daemon.client());
}

#[test]
#[ignore = "needs redis-server 8.8"]
fn the_expected_encodings_are_those_of_redis() {
    let redis = Redis::start(&[]);
    check_encodings(|| redis.client());
}
