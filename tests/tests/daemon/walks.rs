//! Commands that go through connections, subscriptions, watches, expired keys or pending entries.
//! Each either takes few steps, or is limited in a transaction.

use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};
use thalweg_tests::{Client, Daemon, Value, wait_until};

use crate::{exec, expect, fill};

const NO_SYNC: &[&str] = &["--appendfsync", "no"];

/// Checks that a transaction of `count` such lines is refused whole, and that one of 16 is not.
#[track_caller]
fn expect_limit(client: &mut Client, line: &str, count: usize, reason: &str) {
    let reply = exec(client, &[vec!["INCR runs"], vec![line; count]].concat());
    assert!(reply.error().starts_with("EXECABORT") && reply.error().contains(reason), "{reply}");
    expect(client, "EXISTS runs", "0");
    expect_no_limit(client, &[line; 16]);
}

#[track_caller]
fn expect_no_limit(client: &mut Client, lines: &[impl AsRef<str>]) -> Value {
    let reply = exec(client, lines);
    assert_eq!(reply.items().len(), lines.len());
    reply
}

fn numbered(template: &str, count: usize) -> Vec<String> {
    (0..count).map(|number| template.replace('#', &number.to_string())).collect()
}

#[test]
fn a_transaction_goes_through_the_connections_only_so_often() {
    const MANY: usize = 7500;
    // The usual limit of 1,024 descriptors would leave too few for the tests beside this one.
    let maximum = getrlimit(Resource::Nofile).maximum;
    setrlimit(Resource::Nofile, Rlimit { current: maximum, maximum }).unwrap();
    let daemon = Daemon::start(NO_SYNC);
    let mut others = Vec::from_iter((0..800).map(|_| daemon.client()));
    let ids = Vec::from_iter(others.iter_mut().map(|it| it.ok("CLIENT ID").integer()));
    let mut client = daemon.client();
    for line in [
        "INFO",
        "CLIENT LIST TYPE pubsub",
        "CLIENT KILL TYPE pubsub",
        "CLIENT KILL ADDR /a/socket:0",
        "CONFIG SET timeout 0",
    ] {
        expect_limit(&mut client, line, MANY, "go through connections");
    }
    for line in ["INFO cluster", "CLIENT KILL ID 9999#", "CLIENT KILL ADDR a:1#", "ACL SETUSER u#"]
    {
        expect_no_limit(&mut client, &numbered(line, MANY));
    }

    others[3..].iter_mut().for_each(|it| _ = it.ok("SUBSCRIBE news"));
    expect_limit(&mut client, "PUBLISH news m", MANY, "go through subscriptions");
    expect_no_limit(&mut client, &["PUBLISH other m"; MANY]);

    let address = others[1].stream().local_addr().unwrap();
    expect(&mut client, &format!("CLIENT KILL ID {} ADDR {address}", ids[0]), "0");
    expect(&mut client, &format!("CLIENT KILL ID {}", ids[0]), "1");
    expect(&mut client, &format!("CLIENT KILL ADDR {address}"), "1");
    assert!(others[0].is_closed() && others[1].is_closed());
    others[2].ok("PING");
}

#[test]
fn a_change_of_users_in_a_transaction_reaches_waiting_readers_before_its_entries() {
    let daemon = Daemon::start(NO_SYNC);
    let mut client = daemon.client();
    client.ok("XGROUP CREATE s g $ MKSTREAM");
    for change in ["ACL SETUSER reader resetkeys", "ACL DELUSER reader"] {
        client.ok("ACL SETUSER reader on nopass ~* +@all");
        let mut reader = daemon.client();
        reader.pipeline(["AUTH reader any", "XGROUP SETID s g $"]);
        reader.send_line("XREADGROUP GROUP g c BLOCK 0 STREAMS s >");
        client.wait_for_blocked(1);
        expect_no_limit(&mut client, &[change, "XADD s * f v"]);
        assert!(reader.try_read().ok().is_none_or(|reply| reply.is_error()), "{change}");
        assert_eq!(client.ok("XPENDING s g")[0].integer(), 0, "{change}");
    }
}

#[test]
fn a_transaction_copies_a_large_user_only_so_often() {
    let daemon = Daemon::start(NO_SYNC);
    let mut client = daemon.client();
    let rule = format!("~{}", "k".repeat(1000));
    client.ok(&format!("ACL SETUSER large {}", numbered(&format!("{rule}#"), 500).join(" ")));
    expect_limit(&mut client, "ACL SETUSER large on", 300, "go through a user's rules");
    let growing = numbered(&format!("ACL SETUSER growing {rule}#"), 600);
    assert!(exec(&mut client, &growing).error().contains("go through a user's rules"));
}

#[test]
fn a_message_tries_only_the_patterns_that_its_channel_starts_like() {
    let daemon = Daemon::start(NO_SYNC);
    let (mut subscriber, mut client) = (daemon.client(), daemon.client());
    let patterns =
        ["*", "?b*", "a", "a*", "aa*", "ab", "ab*", "ab?", "abb*", "abc*", r"a\b*", "b*"];
    subscriber.pipeline(patterns.map(|pattern| format!("PSUBSCRIBE {pattern}")));
    expect(&mut client, "PUBSUB NUMPAT", "12");
    for channel in ["", "a", "aa", "ab", "aba", "abc", "abcd", "abd", "ac", "b", "bb", "c"] {
        let matches =
            |pattern: &&str| thalweg::glob::matches(pattern.as_bytes(), channel.as_bytes());
        let mut wanted = Vec::from_iter(patterns.into_iter().filter(matches));
        assert_eq!(client.call(&["PUBLISH", channel, "m"]).integer(), wanted.len() as i64);
        let mut heard =
            Vec::from_iter(wanted.iter().map(|_| subscriber.read()[1].text().to_owned()));
        heard.sort();
        wanted.sort();
        assert_eq!(heard, wanted, "{channel}");
    }
    subscriber.pipeline(patterns.map(|pattern| format!("PUNSUBSCRIBE {pattern}")));
    expect(&mut client, "PUBSUB NUMPAT", "0");

    subscriber.pipeline(numbered("PSUBSCRIBE user:#:*", 3000));
    subscriber.pipeline(numbered("PSUBSCRIBE news:*:#", 3000));
    let replies = expect_no_limit(&mut client, &numbered("PUBLISH user:#:mail m", 3000));
    assert!(replies.items().iter().all(|reply| reply.integer() == 1));
    expect_limit(&mut client, "PUBLISH news:today m", 1500, "go through subscriptions");
    let own = format!("PSUBSCRIBE {}", numbered("*#", 3000).join(" "));
    let reply = exec(&mut client, &[vec![own.as_str()], vec!["PUBLISH a m"; 1500]].concat());
    assert!(reply.error().contains("go through subscriptions"));
}

#[test]
fn a_transaction_goes_through_the_watched_keys_only_so_often() {
    let daemon = Daemon::start(NO_SYNC);
    let (mut watcher, mut client) = (daemon.client(), daemon.client());
    expect_no_limit(&mut client, &["SWAPDB 0 1"; 1000]);
    watcher.ok(&format!("WATCH {}", numbered("w#", 5000).join(" ")));
    for line in ["SWAPDB 0 1", "FLUSHDB", "FLUSHALL"] {
        expect_limit(&mut client, line, 1000, "go through watched keys");
    }
    // A watch that has been tripped stays so, although its key is watched again.
    client.ok("SET w7 a");
    watcher.ok("WATCH w7");
    assert_eq!(exec(&mut watcher, &["PING"]), Value::NilArray);
    watcher.ok("WATCH w7");
    expect_no_limit(&mut watcher, &["PING"]);
}

#[test]
fn a_transaction_goes_through_the_expired_keys_only_so_often() {
    // Housekeeping cannot remove the keys while the script that made them runs. It runs until the
    // test subscribes.
    const SCRIPT: &str = "for n = 1, 3000 do redis.call('SET', 'k' .. n, 1, 'PX', 1) end \
                          repeat until redis.call('PUBSUB', 'NUMSUB', 'done')[2] > 0";
    let daemon = Daemon::start(&["--appendfsync", "no", "--max-script-time", "60s"]);
    let (mut writer, mut client) = (daemon.client(), daemon.client());
    let lines = ["KEYS *", "SCAN 0 COUNT 9999", "RANDOMKEY"];
    lines.iter().for_each(|line| _ = expect_no_limit(&mut client, &[line; 2000]));
    writer.send(&["EVAL", SCRIPT, "0"]);
    wait_until("the script's loop", || client.ok("INFO commandstats").text().contains("numsub"));
    for line in lines {
        let reply = exec(&mut client, &[line; 2000]);
        assert!(reply.error().contains("go through expired keys"), "{line}");
    }
    client.ok("SUBSCRIBE done");
    assert!(!writer.read().is_error());
}

#[test]
fn a_transaction_goes_through_the_keys_of_values_only_so_often() {
    const REASON: &str = "go through the keys of values";
    let daemon = Daemon::start(NO_SYNC);
    let mut client = daemon.client();
    client.pipeline(numbered("XADD s# 1 f v", 3000));
    expect_no_limit(&mut client, &["KEYS x*"; 2000]);
    let fill = format!("MSET {}", numbered("k# v", 3000).join(" "));
    for (first, reason) in [(&fill[..], REASON), ("EVAL return 0", "too many searches")] {
        let reply = exec(&mut client, &[vec![first], vec!["KEYS x*"; 2000]].concat());
        assert!(reply.error().contains(reason), "{reply}");
    }
    client.ok(&fill);
    expect_limit(&mut client, "KEYS x*", 2000, REASON);
    let replies = expect_no_limit(&mut client, &numbered("KEYS k#", 3000));
    assert!(replies.items().iter().all(|keys| keys.items().len() == 1));
}

#[test]
fn a_transaction_that_waits_for_its_turn_is_weighed_again() {
    const SCRIPT: &str = "repeat until redis.call('PUBSUB', 'NUMSUB', 'done')[2] > 0";
    let daemon = Daemon::start(&["--appendfsync", "no", "--max-script-time", "60s"]);
    let [mut holder, mut subscriber, mut client] = [(); 3].map(|()| daemon.client());
    holder.send(&["EVAL", SCRIPT, "0"]);
    wait_until("the script's loop", || client.ok("INFO commandstats").text().contains("numsub"));
    client.pipeline([vec!["MULTI", "INCR runs"], vec!["PUBLISH a m"; 1500]].concat());
    client.send_line("EXEC");
    subscriber.pipeline(numbered("PSUBSCRIBE *#", 3000));
    subscriber.ok("SUBSCRIBE done");
    assert!(client.read().error().contains("go through subscriptions"));
    expect(&mut client, "EXISTS runs", "0");
    assert!(!holder.read().is_error());
    expect_no_limit(&mut holder, &["PING"]);
}

#[test]
fn the_scripts_of_a_transaction_share_their_time() {
    let daemon = Daemon::start(&["--appendfsync", "no", "--max-script-time", "50ms"]);
    let mut client = daemon.client();
    let endless = "EVAL repeat(type)(1)until(false) 0";
    // Each transaction starts afresh.
    for runs in [1, 2] {
        let reply = exec(&mut client, &[vec![endless; 1000], vec!["INCR runs"]].concat());
        assert!(reply[0].error().contains("script ran too long"), "{}", reply[0]);
        let refusal =
            "ERR transaction's scripts ran too long: the limit is 50 ms (max-script-time)";
        assert!(reply.items()[2..1000].iter().all(|it| it.error() == refusal));
        assert_eq!(reply[1000].integer(), runs);
    }
}

#[test]
fn a_transaction_goes_through_the_pending_entries_only_so_often() {
    const ROWS: usize = 20_000;
    const REASON: &str = "XAUTOCLAIM and XSETID on the same keys";
    let daemon = Daemon::start(NO_SYNC);
    let mut client = daemon.client();
    fill(&mut client, "s", ROWS, 8);
    client.ok("XGROUP CREATE s g 0");
    let (read, set_id) = ("XREADGROUP GROUP g c STREAMS s >", "XSETID s 99999");
    expect_no_limit(&mut client, &[set_id; 4000]);
    assert!(exec(&mut client, &[vec![read], vec![set_id; 4000]].concat()).error().contains(REASON));
    client.ok(read);
    expect_limit(&mut client, set_id, 4000, REASON);
    expect_limit(&mut client, "XAUTOCLAIM s g d 9999999 0 COUNT 9999", 4000, REASON);
    let renamed = [vec!["RENAME s t"], vec!["XSETID t 99999"; 4000]].concat();
    assert!(exec(&mut client, &renamed).error().contains(REASON));
    expect_no_limit(&mut client, &["XAUTOCLAIM s g d 9999999 19999 COUNT 1000"; 4000]);
}

#[test]
fn a_transaction_goes_through_the_dead_letters_only_so_often() {
    let daemon = Daemon::start(NO_SYNC);
    let mut client = daemon.client();
    // They are no letters, so they stay to be read again.
    fill(&mut client, "dead", 8, 1 << 20);
    for line in ["XREDRIVE dead COUNT 1", "XREDRIVE dead IDS 2 1 2"] {
        expect_limit(&mut client, line, 4000, "XREDRIVE, XAUTOCLAIM and XSETID on the same keys");
    }
}

#[test]
fn a_pending_id_that_is_given_to_a_new_entry_counts_and_can_be_claimed_again() {
    let daemon = Daemon::start(NO_SYNC);
    let mut client = daemon.client();
    fill(&mut client, "s", 3, 8);
    let claim = "XREADGROUP GROUP g d CLAIM 0 STREAMS s >";
    for line in [
        "XGROUP CREATE s g 0",
        "XREADGROUP GROUP g c STREAMS s >",
        "XPOLICY SETGROUP s g MAXPENDING 1",
        "XTRIM s MAXLEN 0",
        "XSETID s 0-1",
    ] {
        client.ok(line);
    }
    assert_eq!(client.ok(claim), Value::NilArray);
    client.pipeline(["XADD s 2 f again", "XADD s 4 f new"]);
    // The row of entry 2 fills the group, so entry 4 must wait until a trim takes entry 2.
    for (id, then) in [("2-0", "XTRIM s MAXLEN 1"), ("4-0", "PING")] {
        let entries = &client.ok(claim)[0][1];
        assert_eq!((entries.items().len(), entries[0][0].text()), (1, id));
        client.ok(then);
    }
}

#[test]
fn a_pending_id_without_an_entry_takes_no_room_although_it_has_left_no_gap() {
    let daemon = Daemon::start(NO_SYNC);
    let mut client = daemon.client();
    for key in ["source", "lowered"] {
        fill(&mut client, key, 3, 8);
        client.ok(&format!("XGROUP CREATE {key} g 0"));
        client.ok(&format!("XREADGROUP GROUP g c STREAMS {key} >"));
    }
    client.pipeline(["XDEL source 2", "COPY source copy"]);
    client.pipeline(["XTRIM lowered MAXLEN 0", "XSETID lowered 0-1"]);
    client.pipeline(["XADD lowered 1 f v", "XADD lowered 3 f v"]);
    for key in ["copy", "lowered"] {
        client.pipeline([4, 5].map(|id| format!("XADD {key} {id} f v")));
        client.ok(&format!("XPOLICY SETGROUP {key} g MAXPENDING 3"));
        let read = client.ok(&format!("XREADGROUP GROUP g c STREAMS {key} >"));
        assert_eq!(read[0][1].items().len(), 1, "{key}");
    }
}
