//! Sets and sorted sets that are too large to spell out, and the limits on them.

use std::collections::BTreeSet;
use std::ops::Range;

use thalweg_tests::{Client, Daemon, Value};

use crate::support::{OOM, Server, play};

/// Fills the set `set` and the sorted set `z` with numbers. Each is its own score.
fn fill(client: &mut Client, numbers: Range<u32>) {
    let words = |times| String::from_iter(numbers.clone().map(|it| format!(" {it}").repeat(times)));
    client.ok(&format!("SADD set {}", words(1)));
    client.ok(&format!("ZADD z {}", words(2)));
}

fn numbers(reply: &Value) -> Vec<u32> {
    reply.items().iter().map(|it| it.text().parse().expect("a number")).collect()
}

fn sorted(reply: &Value) -> Vec<u32> {
    let mut numbers = numbers(reply);
    numbers.sort_unstable();
    numbers
}

#[test]
fn results_longer_than_one_visit_are_whole() {
    let server = Server::start();
    let mut client = server.client();
    fill(&mut client, 2000..5000);
    play(&mut client, "RENAME set high \n RENAME z zhigh");
    fill(&mut client, 0..3000);
    for (command, expected) in [
        ("SMEMBERS set", 0..3000),
        ("SUNION set high", 0..5000),
        ("SINTER set high", 2000..3000),
        ("SDIFF set high", 0..2000),
        ("SRANDMEMBER set 3000", 0..3000),
    ] {
        assert_eq!(sorted(&client.ok(command)), Vec::from_iter(expected), "{command}");
    }
    for (command, expected) in [
        ("ZRANGE z 100 -101", 100..2900),
        ("ZRANGE z (99 inf BYSCORE LIMIT 500 2000", 600..2600),
        ("ZUNION 2 z zhigh AGGREGATE MAX", 0..5000),
        ("ZINTER 2 high z", 2000..3000),
        ("ZDIFF 2 zhigh set", 3000..5000),
    ] {
        assert_eq!(numbers(&client.ok(command)), Vec::from_iter(expected), "{command}");
    }
    let reversed = client.ok("ZREVRANGEBYSCORE z 2900 0 LIMIT 1 2000");
    assert_eq!(numbers(&reversed), Vec::from_iter((900..2900).rev()));
}

#[test]
fn random_members_are_distinct_unless_the_count_is_negative() {
    let server = Server::start();
    let mut client = server.client();
    fill(&mut client, 0..2000);
    for command in ["SRANDMEMBER set", "ZRANDMEMBER z"] {
        let distinct = BTreeSet::from_iter(numbers(&client.ok(&format!("{command} 1999"))));
        assert!(distinct.len() == 1999 && distinct.last() < Some(&2000), "{command}");
        let repeated = numbers(&client.ok(&format!("{command} -3000")));
        assert!(repeated.len() == 3000 && BTreeSet::from_iter(repeated).len() > 1000, "{command}");
    }
    let pairs = numbers(&client.ok("ZRANDMEMBER z 700 WITHSCORES"));
    assert!(pairs.len() == 1400 && pairs.chunks(2).all(|pair| pair[0] == pair[1]));
}

#[test]
fn popped_members_stay_gone_after_a_kill() {
    let mut daemon = Daemon::start(&[]);
    let mut client = daemon.client();
    fill(&mut client, 0..2000);
    let mut seen = numbers(&client.ok("SPOP set 900"));
    seen.push(client.ok("SPOP set").text().parse().expect("a number"));
    assert_eq!(seen.len(), 901);
    daemon.restart();
    seen.extend(numbers(&daemon.client().ok("SMEMBERS set")));
    seen.sort_unstable();
    assert_eq!(seen, Vec::from_iter(0..2000));
}

#[test]
fn a_scan_finds_every_member_that_stays() {
    let server = Server::start();
    let mut client = server.client();
    for (scan, remove, width) in [("SSCAN set", "SREM set", 1), ("ZSCAN z", "ZREM z", 2)] {
        fill(&mut client, 0..2000);
        let (mut seen, mut cursor, mut pages) = (BTreeSet::new(), "0".to_owned(), 0);
        while pages == 0 || cursor != "0" {
            let page = client.ok(&format!("{scan} {cursor} COUNT 50"));
            seen.extend(numbers(&page[1]).chunks(width).map(|item| item[width - 1]));
            cursor = page[0].text().to_owned();
            client.ok(&format!("{remove} {}", 1000 + pages));
            pages += 1;
        }
        assert!(pages > 10 && seen.range(..1000).count() == 1000, "{scan}");
    }
}

#[test]
fn a_streamed_reply_shows_the_set_as_it_was() {
    let server = Server::start();
    let mut client = server.client();
    // Together they are more than the daemon encodes ahead of the socket.
    let members = Vec::from_iter((0..300).map(|it| format!("{it:010000}")));
    client.pipeline(members.iter().map(|member| format!("ZADD z 0 {member}")));
    let replies =
        client.pipeline(["MULTI", "ZRANGE z 0 -1", "ZREMRANGEBYRANK z 1 -1", "ZADD z 1 a", "EXEC"]);
    assert!(replies[4][0].items().iter().map(Value::text).eq(&members));
    play(&mut client, "ZCARD z => 2");
}

#[test]
fn requests_out_of_all_proportion_are_refused() {
    const PICKS: &str = "-ERR value is out of range: the limit is 1000000 picks with repeats";
    const MENTIONS: &str = "-ERR a key is named too often: the limit is 8 times, once there are \
                            100000 members to combine";
    let daemon = Daemon::start(&[]);
    let mut client = daemon.client();
    fill(&mut client, 0..1000);
    let [hundred, more] = [100, 101].map(|times| format!("{times} {}", "z ".repeat(times)));
    let script = format!(
        "SRANDMEMBER set -1000001 => {PICKS}
         ZRANDMEMBER z -1000001 => {PICKS}
         ZINTERSTORE d {hundred} => 1000
         ZUNIONSTORE d {more} => {MENTIONS}
         ZINTER {more} => {MENTIONS}
         ZINTERCARD {more} => 1000
         ZSCORE d 7 => \"700\""
    );
    play(&mut client, &script);
}

#[test]
fn past_maxmemory_sets_shrink_and_do_not_grow() {
    let server = Server::start();
    let mut client = server.client();
    fill(&mut client, 0..10);
    let script = format!(
        "CONFIG SET maxmemory 1
         SADD set new => {OOM}
         SINTERSTORE set missing => {OOM}
         ZADD z 1 new => {OOM}
         ZINCRBY z 1 0 => {OOM}
         ZRANGESTORE z z 0 0 => {OOM}
         ZUNIONSTORE z 1 set => {OOM}
         SMOVE set other 0 => 1
         SREM set 1 => 1
         SPOP set
         SCARD set => 7
         ZREM z 0 => 1
         ZREMRANGEBYSCORE z 1 2 => 2
         ZINTERCARD 2 z z => 7"
    );
    play(&mut client, &script);
}
