//! Keyspace events of commands on missing keys, for every command that takes a key.

use thalweg_tests::{Client, Daemon, Redis};

use crate::value_events;

/// Commands that run where only `s` exists, with its group `g`, and the events that they raise.
/// Commands on one line are sent in one write.
const CASES: &[(&str, &str)] = &[
    ("XACK k g 1; XACK k g bad; XACK s none 1", "keymiss k, keymiss k"),
    ("XACKDEL k g IDS 1 1; XACKDEL k g IDS 2 1", "keymiss k, keymiss k"),
    ("XCLAIM k g c 0 1; XCLAIM k g c bad 1", "keymiss k, keymiss k"),
    ("XAUTOCLAIM k g c 0 0; XAUTOCLAIM k g c bad 0", "keymiss k, keymiss k"),
    ("XPENDING k g; XPENDING j g bad + 1; XPENDING k g - + 1", "keymiss k, keymiss k"),
    ("XLEN k; XRANGE k - +; XRANGE j bad +; XREVRANGE k + -", "keymiss k, keymiss k, keymiss k"),
    ("XINFO STREAM k bad; XINFO GROUPS k; XINFO CONSUMERS k g", "keymiss k, keymiss k, keymiss k"),
    ("XREAD STREAMS k s j 0 0 $", "keymiss k, keymiss j, keymiss k, keymiss j"),
    ("XREAD STREAMS k j l 0 bad 0; XREAD COUNT bad STREAMS k 0", "keymiss k, keymiss j"),
    ("XREAD BLOCK 1 STREAMS k $", "keymiss k, keymiss k"),
    ("XREADGROUP GROUP g c STREAMS s k j > > >", "keymiss k"),
    ("XREADGROUP GROUP none c STREAMS s k > >", ""),
    ("EXISTS k s k; TYPE j", "keymiss k, keymiss k, keymiss j"),
    ("TTL a; PTTL b; EXPIRETIME c; PEXPIRETIME d", "keymiss a, keymiss b, keymiss c, keymiss d"),
    ("XNACK k g FAIL IDS 1 1; XDEL k 1; XDELEX k IDS 1 1; XTRIM k MAXLEN 1", ""),
    ("XADD k NOMKSTREAM * a b; XSETID k 1; XCFGSET k IDMP-MAXSIZE 1; XIDMPRECORD k p i 1", ""),
    ("XGROUP CREATE k g 0; XGROUP SETID k g 0; XGROUP DESTROY k g", ""),
    ("XGROUP CREATECONSUMER k g c; XGROUP DELCONSUMER k g c", ""),
    ("EXPIRE k 1; PEXPIRE k 1; EXPIREAT k 1; PEXPIREAT k 1; PERSIST k", ""),
    ("DEL k; UNLINK k; RENAME k j; RENAMENX k j; MOVE k 1; MEMORY USAGE k; WATCH k; UNWATCH", ""),
    ("XLEN k; XADD k * a b; XLEN k; DEL k; XLEN k", "keymiss k, new k, xadd k, del k, keymiss k"),
    (
        "MULTI; XLEN k; RENAME s k; XLEN s; EXEC",
        "keymiss k, new k, rename_from s, rename_to k, keymiss s",
    ),
    ("MULTI; XLEN k; EXEC", "keymiss k"),
    ("XADD k 1 a b; RENAME s k", "new k, xadd k, new k, rename_from s, rename_to k, overwritten k"),
];

fn cases() -> impl Iterator<Item = &'static (&'static str, &'static str)> {
    value_events::CASES.iter().chain(CASES)
}

fn check_events(connect: impl Fn() -> Client) {
    const MARK: &str = "__keyevent@0__:mark";
    let (mut client, mut subscriber) = (connect(), connect());
    client.ok("CONFIG SET notify-keyspace-events EAmno");
    subscriber.ok("PSUBSCRIBE __keyevent@0__:*");
    let mut events = || {
        connect().ok(&format!("PUBLISH {MARK} end"));
        let messages = std::iter::repeat_with(|| subscriber.read());
        let events = messages.take_while(|it| it[2].text() != MARK).map(|it| {
            format!("{} {}", it[2].text().trim_start_matches("__keyevent@0__:"), it[3].text())
        });
        events.collect::<Vec<_>>().join(", ")
    };
    let mut wrong = String::new();
    for (commands, expected) in cases() {
        client.pipeline(["FLUSHALL", "XADD s 1 a b", "XGROUP CREATE s g $"]);
        events();
        client.pipeline(commands.split("; "));
        let raised = events();
        if raised != *expected {
            wrong += &format!("\n{commands}\n  raised: {raised}\nexpected: {expected}");
        }
    }
    assert!(wrong.is_empty(), "{wrong}");

    let mut reader = connect();
    for (read, change, expected) in [
        ("XREAD BLOCK 0 STREAMS a k $ $", "XADD k * a b", "xadd k, keymiss a, keymiss a"),
        ("XREADGROUP GROUP g c BLOCK 0 STREAMS k >", "DEL k", "del k, keymiss k"),
    ] {
        client.ok("XGROUP SETID k g $");
        reader.send_line(read);
        client.wait_for_blocked(1);
        events();
        client.ok(change);
        reader.read();
        assert_eq!(events(), expected, "{read}");
    }
}

#[test]
fn missing_keys_raise_the_expected_events() {
    let daemon = Daemon::start(&[]);
    check_events(|| daemon.client());
}

#[test]
#[ignore = "needs redis-server 8.8"]
fn the_expected_events_are_those_of_redis() {
    let redis = Redis::start(&[]);
    check_events(|| redis.client());
}

#[test]
fn every_command_that_takes_a_key_has_a_case() {
    let daemon = Daemon::start(&[]);
    let mut client = daemon.client();
    for name in client.ok("COMMAND LIST").items() {
        let key_specifications = &client.ok(&format!("COMMAND INFO {}", name.text()))[0][8];
        let words = format!("{} ", name.text().replace('|', " ").to_uppercase());
        let names_channels = key_specifications.to_string().contains("not_key");
        let is_own = ["XCOUNT", "XPOLICY", "XPREPEND", "XREDRIVE", "XSEARCH"]
            .iter()
            .any(|own| words.starts_with(own));
        let mut tested = cases().flat_map(|(commands, _)| commands.split("; "));
        assert!(
            key_specifications.items().is_empty()
                || names_channels
                || is_own
                || tested.any(|it| it.starts_with(&words)),
            "{words}has no case"
        );
    }
}
