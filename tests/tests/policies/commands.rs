//! XPOLICY and XCOUNT.

use rand::rngs::StdRng;
use rand::{Rng, SeedableRng};
use thalweg_tests::{Client, Daemon, TINY_STORAGE, wait_until};

fn client_with_group(daemon: &Daemon) -> Client {
    let mut client = daemon.client();
    client.ok("XGROUP CREATE s g 0 MKSTREAM");
    client
}

#[test]
fn get_shows_what_was_set_also_after_a_kill() {
    let mut daemon = Daemon::start(&[]);
    let mut client = client_with_group(&daemon);
    for command in [
        "XPOLICY SET s MAXAGE 86400000 MAXLEN 5 acked",
        "xpolicy set s maxlen 0 QUOTA 9223372036854775807",
        "XPOLICY SETGROUP s g DEADLETTER dead MAXDELIVERIES 3",
        "XPOLICY SETGROUP s g MAXPENDING 7",
    ] {
        assert_eq!(client.run(command).to_string(), "+OK");
    }
    daemon.restart();
    let mut client = daemon.client().resp3();
    assert_eq!(
        client.run("XPOLICY GET s").to_string(),
        concat!(
            r#"{"maxage": [86400000, "stream"], "maxbytes": [0, "default"], "maxlen": [0, "stream"], "#,
            r#""references": ["ACKED", "stream"], "quota": [9223372036854775807, "stream"], "#,
            r#""groups": [{"name": "g", "maxdeliveries": [3, "group"], "deadletter": ["dead", "group"], "#,
            r#""consumeridle": [0, "default"], "maxpending": [7, "group"], "#,
            r#""ackwait": [0, "default"], "backoff-first": [0, "default"], "backoff-longest": [0, "default"]}]}"#,
        )
    );

    client.ok("XPOLICY SETGROUP s g MAXDELIVERIES 0");
    client.ok("XPOLICY RESET s");
    let limits = daemon.client().ok("XPOLICY GET s");
    assert_eq!(limits.field("references").to_string(), r#"["KEEPREF", "default"]"#);
    assert!(limits.field("groups")[0].field("deadletter")[0].is_nil());
    assert_eq!(limits.field("groups")[0].field("maxpending")[0].integer(), 7);
    client.ok("XPOLICY RESET s g");
    assert!(!client.ok("XPOLICY GET s").to_string().contains(r#""group"]"#));
}

#[test]
fn bad_arguments_get_a_clear_error_and_change_nothing() {
    let daemon = Daemon::start(&[]);
    let mut client = client_with_group(&daemon);
    let before = client.ok("XPOLICY GET s");
    for (command, error) in [
        ("XPOLICY SET s MAXLEN 1 MAXAGE", "MAXAGE needs a value"),
        ("XPOLICY SET s MAXLEN 1 MAXAGE -1", "MAXAGE must be an integer from 0"),
        ("XPOLICY SET s QUOTA 1mb", "QUOTA must be an integer"),
        ("XPOLICY SET s MAXBYTES 9223372036854775808", "MAXBYTES must be an integer"),
        ("XPOLICY SET s MAXLEN 1 MAXLEN 2", "MAXLEN is given twice"),
        ("XPOLICY SET s ACKED DELREF", "only one of"),
        ("XPOLICY SET s MAXLEN 1 MAXPENDING 1", "unknown option 'MAXPENDING'"),
        ("XPOLICY SET missing MAXLEN 1", "no such key"),
        ("XPOLICY SETGROUP s g MAXPENDING 1 MAXDELIVERIES 3", "must be given together"),
        ("XPOLICY SETGROUP s g DEADLETTER dead", "must be given together"),
        ("XPOLICY SETGROUP s g MAXDELIVERIES 3 DEADLETTER", "DEADLETTER needs a value"),
        (
            "XPOLICY SETGROUP s g MAXPENDING 1 MAXDELIVERIES 3 DEADLETTER s",
            "its own dead-letter target",
        ),
        ("XPOLICY SETGROUP s g CONSUMERIDLE 1.5", "CONSUMERIDLE must be an integer"),
        ("XPOLICY SETGROUP s g ACKWAIT -1", "ACKWAIT must be an integer"),
        ("XPOLICY SETGROUP s g BACKOFF 10", "BACKOFF needs two times"),
        ("XPOLICY SETGROUP s g BACKOFF 10 ACKWAIT 5", "BACKOFF needs two times"),
        ("XPOLICY SETGROUP s g BACKOFF 1 2 BACKOFF 1 2", "BACKOFF is given twice"),
        ("XPOLICY SETGROUP s g ACKWAIT 5 BACKOFF 10 9", "from 1 ms to the longest"),
        ("XPOLICY SETGROUP s g BACKOFF 0 9", "from 1 ms to the longest"),
        ("XREDRIVE s COUNT 0", "COUNT must be a positive integer"),
        ("XREDRIVE s COUNT 1 2", "syntax error"),
        ("XREDRIVE s ALL 1", "syntax error"),
        ("XREDRIVE s IDS 2 1-0", "must match the number"),
        ("XREDRIVE s IDS 1 1-0 2-0", "must match the number"),
        ("XREDRIVE s IDS 1 soon", "Invalid stream ID"),
        ("XPOLICY SETGROUP s missing MAXPENDING 1", "NOGROUP"),
        ("XPOLICY RESET s g more", "wrong number of arguments"),
        ("XPOLICY GET missing", "no such key"),
        ("XPOLICY FROB s", "unknown subcommand"),
        ("XCOUNT s - later", "Invalid stream ID"),
        ("XCOUNT s -", "wrong number of arguments"),
    ] {
        let reply = client.run(command);
        assert!(reply.error().contains(error), "{command} gave {reply}");
    }
    assert_eq!(client.ok("XPOLICY GET s"), before);
    assert_eq!(client.ok("DBSIZE").integer(), 1);
}

#[test]
fn a_target_needs_write_access_and_its_source_read_access() {
    let daemon = Daemon::start(&[]);
    let mut admin = client_with_group(&daemon);
    admin.ok("XGROUP CREATE s deadletter 0");
    admin.ok("XGROUP CREATE inbox g 0 MKSTREAM");
    admin.ok("ACL SETUSER app on >secret +@all ~s %W~mine %W~inbox %R~theirs");
    let mut app = daemon.client();
    app.ok("AUTH app secret");
    for (options, error) in [
        ("s g MAXDELIVERIES 1 DEADLETTER theirs", "NOPERM"),
        ("s g MAXPENDING 1 deadletter theirs MAXDELIVERIES 1", "NOPERM"),
        ("s g BACKOFF 1 2 DEADLETTER theirs MAXDELIVERIES 1", "NOPERM"),
        ("s deadletter DEADLETTER theirs MAXDELIVERIES 1", "NOPERM"),
        ("s g MAXDELIVERIES 1 DEADLETTER mine DEADLETTER theirs", "given twice"),
        ("inbox g MAXDELIVERIES 1 DEADLETTER mine", "NOPERM"),
    ] {
        let reply = app.run(&format!("XPOLICY SETGROUP {options}"));
        assert!(reply.error().contains(error), "{options} gave {reply}");
    }
    app.ok("XPOLICY SETGROUP s deadletter MAXPENDING 1");
    app.ok("XPOLICY SETGROUP s g MAXDELIVERIES 1 DEADLETTER mine");
    let keys = app.ok("COMMAND GETKEYS XPOLICY SETGROUP s g MAXDELIVERIES 1 DEADLETTER mine");
    assert_eq!(keys.to_string(), r#"["s", "mine"]"#);
}

#[test]
fn dead_letters_leave_replies_in_their_shape_and_survive_a_kill_once() {
    let mut daemon = Daemon::start(&[]);
    let mut client = client_with_group(&daemon);
    client.ok("XPOLICY SETGROUP s g MAXDELIVERIES 1 DEADLETTER dead");
    client.pipeline((1..=5).map(|id| format!("XADD s {id}-0 n {id}")));
    client.ok("XREADGROUP GROUP g a STREAMS s >");
    for (command, reply) in [
        ("XNACK s g FATAL IDS 1 1-0", "1"),
        ("XCLAIM s g b 0 2-0", "[]"),
        ("XAUTOCLAIM s g b 0 0 COUNT 1", r#"["4-0", [], []]"#),
        ("XREADGROUP GROUP g a STREAMS s 4-0", r#"[["s", []]]"#),
        ("XREADGROUP GROUP g b CLAIM 0 STREAMS s >", "nil-array"),
    ] {
        assert_eq!(client.run(command).to_string(), reply, "{command}");
    }
    assert_eq!(client.info("dead_letters").unwrap(), "5");
    daemon.restart();
    let mut client = daemon.client();
    let letters = client.ok("XRANGE dead - +");
    let numbers = Vec::from_iter(letters.items().iter().map(|it| it[1][1].text()));
    assert_eq!(numbers, ["1", "2", "3", "5", "4"]);
    assert_eq!(client.ok("XPENDING s g")[0].integer(), 0);
}

#[test]
fn limits_apply_by_themselves_on_the_real_clock() {
    // With checkpoints this rare, size is kept only if retention asks for one.
    let daemon = Daemon::start(&["--checkpoint-interval", "1h"]);
    let mut client = client_with_group(&daemon);
    for (key, limit) in
        [("aged", "MAXAGE 100"), ("long", "MAXLEN 10"), ("big", "MAXBYTES 100"), ("s", "QUOTA 1")]
    {
        client.pipeline((0..200_u64).map(|n| format!("XADD {key} * n {}", n.pow(5) % 999_983)));
        client.ok(&format!("XPOLICY SET {key} {limit}"));
    }
    assert_eq!(client.run("XADD s * n 0").error(), r#"ERR stream "s" is at its quota of 1 bytes"#);
    client.ok("XPOLICY SETGROUP s g MAXPENDING 1 CONSUMERIDLE 200");
    let id = client.ok("XREADGROUP GROUP g gone STREAMS s >")[0][1][0][0].clone();
    let mut blocked = daemon.client();
    blocked.send_line("XREADGROUP GROUP g blocked BLOCK 0 STREAMS s >");
    client.wait_for_blocked(1);

    wait_until("retention", || {
        let lengths =
            ["aged", "long", "big"].map(|key| client.ok(&format!("XLEN {key}")).integer());
        matches!(lengths, [0, 10, 1..100])
    });
    wait_until("the idle consumer to go", || client.ok("XINFO CONSUMERS s g").items().len() == 1);
    assert_eq!(client.ok("XINFO CONSUMERS s g")[0].field("name").text(), "blocked");
    assert_eq!(client.ok(&format!("XACK s g {}", id.text())).integer(), 1);
    assert_eq!(blocked.read()[0][1].items().len(), 1);
}

#[test]
fn xcount_agrees_with_xrange() {
    let mut daemon = Daemon::start(TINY_STORAGE);
    let mut client = daemon.client();
    let mut random = StdRng::seed_from_u64(8);
    assert_eq!(client.ok("XCOUNT s - +").integer(), 0);
    let id = |n: u32| format!("{}-{}", n / 3, n % 3);
    client.pipeline((1..900).map(|n| format!("XADD s {} number {n}", id(n))));
    client.pipeline((0..300).map(|_| format!("XDEL s {}", id(random.random_range(0..900)))));
    client.ok("XTRIM s MINID 20-1");
    client.ok("SAVE");
    daemon.restart();
    let mut client = daemon.client();
    client.pipeline((900..950).map(|n| format!("XADD s {} number {n}", id(n))));

    let mut bound = |extreme: &str| {
        let n = random.random_range(3..1000);
        let forms = [
            extreme.to_owned(),
            id(n),
            format!("({}", id(n)),
            format!("{}", n / 3),
            format!("({}", n / 3),
        ];
        forms[random.random_range(0..forms.len())].clone()
    };
    for _ in 0..200 {
        let range = format!("s {} {}", bound("-"), bound("+"));
        let expected = client.ok(&format!("XRANGE {range}")).items().len();
        assert_eq!(client.ok(&format!("XCOUNT {range}")).integer(), expected as i64, "{range}");
    }
}
