//! XSEARCH.

use thalweg_tests::{Client, Daemon};

use crate::{exec, expect, fill, value_of};

fn stock(client: &mut Client) {
    for line in [
        "XADD s 0-1 who ana item tea",
        "XADD s 2-0 who bo item tea",
        "XADD s 2-1 item ana who banana",
        "XADD s 3-0 who ana item rice item tea",
        "XADD s 4-0 who ana item tea",
        "XADD s 5-0 COUNT 1 REV WHERE",
        "XADD s 18446744073709551615-18446744073709551615 who ana",
        "XDEL s 4-0",
    ] {
        client.ok(line);
    }
}

/// The cursor and the IDs of a reply, with the highest number shortened.
fn outline(client: &mut Client, arguments: &str) -> String {
    let reply = client.ok(&format!("XSEARCH s {arguments}"));
    let ids = Vec::from_iter(reply[1].items().iter().map(|entry| entry[0].text()));
    format!("{}: {}", reply[0].text(), ids.join(" ")).replace(&u64::MAX.to_string(), "max")
}

#[test]
fn it_finds_entries_in_memory_and_on_disk_in_both_protocols() {
    let mut daemon = Daemon::start(&[]);
    stock(&mut daemon.client());
    for _ in 0..2 {
        for mut client in [daemon.client(), daemon.client().resp3()] {
            for (arguments, expected) in [
                ("- + WHERE who ana", "0-0: 0-1 3-0 max-max"),
                ("- + rev where who ana", "0-0: max-max 3-0 0-1"),
                ("- + WHERE item tea who ana", "0-0: 0-1 3-0"),
                ("- + WHERE item tea item rice", "0-0: 3-0"),
                ("- + WHERE who an", "0-0: "),
                ("- + WHERE WHO ana", "0-0: "),
                ("- + WHERE COUNT 1 REV WHERE", "0-0: 5-0"),
                ("2 2 WHERE item ana", "0-0: 2-1"),
                ("(0-1 (3-0 WHERE item tea", "0-0: 2-0"),
                ("(0-1 (3-0 REV WHERE item tea", "0-0: 2-0"),
                ("+ - WHERE item tea", "0-0: "),
                ("(2-0 2-0 REV WHERE item tea", "0-0: "),
                ("- + COUNT 2 WHERE who ana", "3-1: 0-1 3-0"),
                ("3-1 + COUNT 1 WHERE who ana", "0-0: max-max"),
                ("- + COUNT 2 REV WHERE who ana", "2-max: max-max 3-0"),
                ("- 2-18446744073709551615 REV COUNT 1 WHERE who ana", "0-0: 0-1"),
                ("- 4 COUNT 2 WHERE who ana", "0-0: 0-1 3-0"),
            ] {
                assert_eq!(outline(&mut client, arguments), expected, "{arguments}");
            }
            assert_eq!(client.ok("XSEARCH s - + WHERE item rice")[1], client.ok("XRANGE s 3 3"));
            expect(&mut client, "XSEARCH missing - + WHERE who ana", r#"["0-0", []]"#);
        }
        daemon.client().ok("SAVE");
        daemon.restart();
    }
}

#[test]
fn names_and_values_are_any_bytes() {
    let daemon = Daemon::start(&[]);
    let mut client = daemon.client();
    let fields: [[&[u8]; 2]; 3] = [[b"", b""], [b"f", b""], [b"\xff\0", b"\r\n\0"]];
    let ids = fields.map(|[name, value]| client.call(&[b"XADD", &b"s"[..], b"*", name, value]));
    for ([name, value], id) in fields.into_iter().zip(ids) {
        let reply = client.call(&[b"XSEARCH", &b"s"[..], b"-", b"+", b"WHERE", name, value]);
        assert_eq!(Vec::from_iter(reply[1].items().iter().map(|entry| &entry[0])), [&id]);
    }
}

#[test]
fn a_bad_request_gets_its_reason() {
    let daemon = Daemon::start(&[]);
    let mut client = daemon.client();
    client.ok("SET text x");
    for (arguments, error) in [
        ("s - + WHERE f", "wrong number of arguments"),
        ("s - + WHERE f v g", "pairs of a field and a value"),
        ("s - + COUNT 1 WHERE", "pairs of a field and a value"),
        ("s - + REV COUNT 1", "syntax error"),
        ("s - + LIMIT 1 WHERE f v", "syntax error"),
        ("s - + COUNT 0 WHERE f v", "COUNT must be > 0"),
        ("s - + COUNT -1 WHERE f v", "COUNT must be > 0"),
        ("s - + COUNT few WHERE f v", "not an integer"),
        ("s - soon WHERE f v", "Invalid stream ID"),
        ("s + - REV WHERE f v", "lower bound comes first"),
        ("s 9 (3 REV WHERE f v", "lower bound comes first"),
        ("s - (0-0 WHERE f v", "invalid end ID"),
        (&format!("s - + WHERE{}", " f v".repeat(65)), "at most 64 conditions"),
        ("text - + WHERE f v", "WRONGTYPE"),
    ] {
        let reply = client.run(&format!("XSEARCH {arguments}"));
        assert!(reply.error().contains(error), "{arguments}: {reply}");
    }
}

#[test]
fn it_needs_read_access_and_no_more() {
    let daemon = Daemon::start(&[]);
    let mut client = daemon.client();
    stock(&mut client);
    client.ok("ACL SETUSER reader on nopass %R~s %W~w +@read");
    client.ok("AUTH reader any");
    assert_eq!(outline(&mut client, "- + WHERE who bo"), "0-0: 2-0");
    assert!(client.run("XSEARCH w - + WHERE who bo").error().starts_with("NOPERM"));
}

#[test]
fn transactions_and_scripts_search_what_they_have_just_written() {
    let daemon = Daemon::start(&[]);
    let mut client = daemon.client();
    let replies = exec(&mut client, &["XADD s 1 f v", "XSEARCH s - + WHERE f v", "XDEL s 1"]);
    assert_eq!(replies[1].to_string(), r#"["0-0", [["1-0", ["f", "v"]]]]"#);
    let script = "redis.call('xadd', KEYS[1], 2, 'f', 'v')
                  return redis.call('xsearch', KEYS[1], '-', '+', 'where', 'f', 'v')";
    let reply = client.call(&["EVAL", script, "1", "s"]);
    assert_eq!(reply.to_string(), r#"["0-0", [["2-0", ["f", "v"]]]]"#);
}

#[test]
fn a_transaction_may_search_the_more_often_the_shorter_the_stream() {
    let daemon = Daemon::start(&[]);
    let mut client = daemon.client();
    fill(&mut client, "long", 10_000, 8);
    fill(&mut client, "short", 10, 8);
    let searches =
        |key: &str, count| vec![format!("XSEARCH {key} 9 9 WHERE v {}", value_of(9, 8)); count];
    let after_rename = |count| [vec!["RENAME short s".to_owned()], searches("s", count)].concat();
    for (lines, is_allowed) in [
        (searches("short", 1000), true),
        (searches("short", 1001), false),
        (searches("long", 400), true),
        (searches("long", 500), false),
        (after_rename(17), false),
        (after_rename(16), true),
    ] {
        let reply = exec(&mut client, &lines);
        if is_allowed {
            assert_eq!(reply[lines.len() - 1][1][0][0].text(), "9-0");
        } else {
            assert!(reply.error().contains("go through a stream's entries"), "{reply}");
        }
    }
}
