//! `load`, and the round trip from `dump`.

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
