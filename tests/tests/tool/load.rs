//! `load`, and the round trip from `dump`.

use serde_json::json;

use crate::support::{Store, tool};

fn line(id: &str) -> String {
    format!("{{\"id\":\"{id}\",\"fields\":[[\"a\",\"b\"]]}}\n")
}

#[test]
fn a_round_trip_keeps_any_bytes_and_repeated_fields() {
    let (source, copy) = (Store::empty(), Store::empty());
    let daemon = source.start();
    let (mut client, all_bytes) = (daemon.client(), Vec::from_iter(0..=255));
    client.call(&[&b"XADD"[..], b"s", b"1-1", b"a", &all_bytes, b"a", b"", &all_bytes, b"\r\n"]);
    client.call(&["XADD", "s", "2-0", "base64", "{\"base64\":\"AA==\"}", "\u{feff}€", " "]);
    client.ok(&format!("XADD s {0}-{0} last one", u64::MAX));

    let dump = source.tool("dump DIR s").exits(0).stdout;
    let windows = format!("\u{feff}\r\n{}", dump.replace('\n', "\r\n \r\n"));
    let run = tool(copy.dir(), "load DIR t --db 3 --json", windows.trim_end().as_bytes());
    assert_eq!(run.exits(0).json()["loaded"], 3);

    let loaded = copy.start();
    let mut other = loaded.client();
    other.ok("SELECT 3");
    assert_eq!(other.run("XRANGE t - +"), client.run("XRANGE s - +"));
}

#[test]
fn a_bad_line_is_named_before_anything_is_changed() {
    let store = Store::sample();
    let before = store.image();
    for (bad, reason) in [
        ("{\"id\":\"702-0\",\"fields\":[[\"a\",", "ends inside an entry"),
        (r#"{"id":"702-0","fields":[]}"#, "at least one field"),
        (r#"{"id":"702-0","fields":[["a"]]}"#, "a [name, value] pair"),
        (r#"{"id":"702-0","fields":[["a",1]]}"#, "expected a string"),
        (r#"{"id":"702-0","fields":[["a",{"base64":"!"}]]}"#, "bad base64"),
        (r#"{"id":"702-0","field":[["a","b"]]}"#, "unknown field"),
        ("# a comment", "not a JSON object"),
        (&line("702-0").replace('\n', "\r").repeat(2), "CR alone"),
        (&line("x"), "an ID is two"),
        (&line("701-0"), "not above 701-0"),
    ] {
        let input = format!("{}\n{bad}\n{}", line("701-0"), line("900-0"));
        for command in ["load DIR ticks", "load DIR/new ticks"] {
            tool(store.dir(), command, input.as_bytes()).exits(2).warns("line 3: ").warns(reason);
        }
    }
    let stale = tool(store.dir(), "load DIR ticks", line("620-0").as_bytes());
    stale.exits(2).warns("line 1: ").warns("last ID, 620-0");
    tool(store.dir(), "load DIR ticks", b"\xff\xfe{\0").exits(2).warns("UTF-16");
    assert!(store.image() == before && !store.dir().join("new").exists());
}

#[test]
fn resume_skips_what_the_stream_has() {
    let store = Store::empty();
    let input = ["1", "2", "3"].map(line);
    tool(store.dir(), "load DIR s", input[..2].concat().as_bytes()).exits(0);
    let run = tool(store.dir(), "load DIR s --resume", input.concat().as_bytes()).exits(0);
    assert_eq!(run.stdout, "Loaded 1 entry into \"s\", and skipped 2.\n");
    assert_eq!(store.tool("dump DIR s").ids(), [1, 2, 3]);
}

/// The lines of `dump` after `input` has been loaded with these options.
fn loaded(options: &str, input: &str) -> Vec<serde_json::Value> {
    let store = Store::empty();
    tool(store.dir(), &format!("load DIR s{options}"), input.as_bytes()).exits(0);
    let dump = store.tool("dump DIR s").stdout;
    dump.lines().map(|line| serde_json::from_str(line).unwrap()).collect()
}

#[test]
fn an_ordinary_line_keeps_its_members_as_they_are_spelled() {
    let input = r#"{"id":7,"price":1.50,"big":123456789012345678901234567890,"e":1E999,"ok":true}
        { "text" : "a\"\u20ac", "none": null, "nested": {"a": [1.0, null]}, "text": "" }
        {"id":"5-0","fields":["a","b"]}"#;
    let fields = Vec::from_iter(loaded("", input).into_iter().map(|it| it["fields"].clone()));
    let expected = json!([
        [
            ["id", "7"],
            ["price", "1.50"],
            ["big", "123456789012345678901234567890"],
            ["e", "1E999"],
            ["ok", "true"]
        ],
        [["text", "a\"€"], ["nested", r#"{"a": [1.0, null]}"#], ["text", ""]],
        [["id", "5-0"], ["fields", r#"["a","b"]"#]],
    ]);
    assert_eq!(json!(fields), expected);
}

#[test]
fn a_member_can_give_the_id() {
    let times = ["0", "5", "5", r#""5""#, r#""6-9""#, r#""1970-01-01T07:00:01.5+07:00""#];
    let input = times.map(|it| format!("{{\"at\":{it}}}\n")).concat();
    let ids = Vec::from_iter(loaded(" --id at", &input).into_iter().map(|it| it["id"].clone()));
    assert_eq!(ids, ["0-1", "5-0", "5-1", "5-2", "6-9", "1500-0"]);
}

#[test]
fn a_bad_ordinary_line_is_named() {
    let store = Store::empty();
    for (options, bad, reason) in [
        ("", r#"{"a":null}"#, "at least one field"),
        ("", r#"{"a":"\ud800"}"#, "surrogate"),
        ("", r#"{"a":NaN}"#, "no NaN or Infinity"),
        ("", r#"{"a":-Infinity}"#, "no NaN or Infinity"),
        ("", r#"{"a":1} {"a":2}"#, "trailing characters"),
        ("", line("9-0").trim_end(), "a line of `dump`"),
        (" --id at", r#"{"a":1}"#, r#"no "at""#),
        (" --id at", r#"{"at":1.5}"#, "not an ID"),
        (" --id at", r#"{"at":4}"#, "not above 5-0"),
    ] {
        let input = format!("{{\"at\":5}}\n{bad}\n");
        let run = tool(store.dir(), &format!("load DIR s{options}"), input.as_bytes());
        run.exits(2).warns("line 2: ").warns(reason);
    }
    tool(store.dir(), "load DIR s --resume", b"{\"a\":1}").exits(2).warns("--id");
    assert!(store.image().is_empty());
}
