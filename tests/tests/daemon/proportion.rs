//! The limits that keep a request's cost in proportion, and what stays as it was below them.

use thalweg_tests::{Daemon, Value, encode_command, wait_until};

use crate::{expect, fill, info_number};

#[test]
fn past_the_limit_on_its_replies_a_transaction_goes_on_without_its_long_ones() {
    let daemon = Daemon::start(&["--max-transaction-reply-bytes", "64KiB"]);
    let mut client = daemon.client();
    fill(&mut client, "s", 5, 8 << 10);
    client.ok("XGROUP CREATE s g 0");
    let replies = client.pipeline([
        "MULTI",
        "XRANGE s - +",
        "XRANGE s - +",
        "XRANGE s - +",
        "XREADGROUP GROUP g c STREAMS s >",
        "XLEN s",
        "SELECT 1",
        "XADD other 1 f v",
        "EXEC",
    ]);
    let replies = replies[8].items();
    assert_eq!((replies[0].items().len(), replies[1].items().len()), (5, 5));
    for refused in &replies[2..4] {
        assert!(refused.error().ends_with("65536 bytes (max-transaction-reply-bytes)"));
    }
    assert_eq!(replies[4].integer(), 5);
    expect(&mut client, "XLEN other", "1");
    client.ok("SELECT 0");
    assert_eq!(client.ok("XPENDING s g")[0].integer(), 0);
    assert_eq!(client.pipeline(["MULTI", "XRANGE s - +", "EXEC"])[2][0].items().len(), 5);
}

#[test]
fn a_transaction_cannot_log_long_names_over_and_over_for_the_same_entries() {
    let daemon = Daemon::start(&["--max-transaction-reply-bytes", "4MiB"]);
    let mut client = daemon.client();
    fill(&mut client, "s", 1000, 8);
    client.pipeline(["XGROUP CREATE s g 0", "XREADGROUP GROUP g c STREAMS s >"]);
    let (name, ids) = ("n".repeat(1000), (1..=1000).map(|id| format!(" {id}")).collect::<String>());
    for (line, most_mib) in [
        (format!("XCLAIM s g {name} 0{ids} JUSTID"), 34),
        (format!("XAUTOCLAIM s g {name} 0 0 COUNT 1000 JUSTID"), 6),
        (format!("XREADGROUP GROUP g {name} STREAMS s 0"), 6),
    ] {
        let before = info_number(&mut client, "logged_bytes");
        let replies = client.pipeline([&["MULTI"], &[line.as_str(); 50][..], &["EXEC"]].concat());
        assert!(!replies[51][0].is_error() && replies[51][49].is_error());
        assert!(info_number(&mut client, "logged_bytes") - before < most_mib << 20);
    }
}

#[test]
fn others_are_served_while_a_long_transaction_runs() {
    const APPENDS: i64 = 50_000;
    let daemon = Daemon::start(&[]);
    let (mut client, mut other) = (daemon.client(), daemon.client());
    let append = encode_command(&["XADD", "s", "*", "f", "v"]).repeat(APPENDS as usize);
    wait_until("a look at half of a transaction", || {
        other.ok("CONFIG RESETSTAT");
        client.send_raw(&[b"MULTI\r\n", &append[..], b"EXEC\r\n"].concat());
        let mut calls = 0;
        while calls == 0 {
            let stats = other.ok("INFO commandstats");
            let count = stats.text().split_once("cmdstat_xadd:calls=");
            calls = count.map_or(0, |(_, it)| it.split(',').next().unwrap().parse().unwrap());
        }
        // The keys that it has used are still its own.
        assert_eq!(other.ok("XLEN s").integer() % APPENDS, 0);
        assert!((0..APPENDS + 2).all(|_| !client.read().is_error()));
        calls < APPENDS
    });
}

#[test]
fn a_pattern_is_refused_for_its_cost_and_not_for_its_length() {
    let daemon = Daemon::start(&[]);
    let mut client = daemon.client();
    let key = "k".repeat(5000);
    client.ok(&format!("XADD {key} 1 f v"));
    let after_star = |bytes: usize| format!("*{}", "k".repeat(bytes));
    for pattern in [key.clone(), "?".repeat(5000), "k*".repeat(2500), after_star(255)] {
        assert_eq!(client.ok(&format!("KEYS {pattern}")).items().len(), 1);
    }
    for pattern in [after_star(256), format!("[{key}]*")] {
        let refusal = client.run(&format!("PSUBSCRIBE fine {pattern}"));
        assert!(refusal.error().starts_with("ERR pattern too complex"));
    }
    expect(&mut client, "PUBSUB NUMPAT", "0");
}

#[test]
fn keys_and_scan_find_every_match_however_they_divide_the_work() {
    let daemon = Daemon::start(&[]);
    let mut client = daemon.client();
    client.pipeline((0..5000).map(|number| format!("XADD k{number} 1 f v")));
    for key in [&b"a\xff"[..], b"a\xff\xffz", b"b", b"\xff", b"\xff\xff"] {
        client.call(&[b"XADD", key, b"1", b"f", b"v"]);
    }
    for (pattern, matches) in
        [(&b"k*"[..], 5000), (b"k49*", 111), (b"k\\1", 1), (b"a\xff*", 2), (b"\xff*", 2)]
    {
        assert_eq!(client.call(&[b"KEYS", pattern]).items().len(), matches);
        let page = client.call(&[b"SCAN", &b"0"[..], b"COUNT", b"9999", b"MATCH", pattern]);
        assert_eq!((page[0].text(), page[1].items().len()), ("0", matches));
    }
    let first = client.ok("SCAN 0 COUNT 3000");
    let second = client.ok(&format!("SCAN {} COUNT 3000", first[0].text()));
    assert_eq!([first, second].map(|page: Value| page[1].items().len()), [3000, 2005]);
}
