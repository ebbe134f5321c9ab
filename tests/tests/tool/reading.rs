//! `ls`, `dump` and `pending`, and what all commands have in common.

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::process::Command;

use serde_json::json;
use thalweg_tests::tool_binary;

use crate::support::{Run, Store};

#[test]
fn ls_includes_what_is_only_in_the_log() {
    let store = Store::sample();
    let report = store.tool("ls DIR --json").exits(0).json();
    let columns = ["db", "stream", "length", "first_id", "last_id", "groups"];
    let rows = report["streams"].as_array().unwrap().iter();
    let rows: Vec<_> = rows.map(|row| json!(columns.map(|it| &row[it]))).collect();
    assert_eq!(
        rows,
        [
            json!([0, "small", 3, "1-0", "3-0", 0]),
            json!([0, "ticks", 609, "11-0", "620-0", 1]),
            json!([2, "other", 1, "7-0", "7-0", 0]),
        ]
    );
    let ticks = &report["streams"][1];
    assert_eq!(ticks["segments"], store.files(".seg").len());
    assert!(ticks["ratio"].as_f64().unwrap() > 1.0);

    assert_eq!(
        store.tool("ls DIR [m-p]*r").exits(0).stdout,
        "DB  STREAM  LENGTH  FIRST ID  LAST ID  SEGMENTS  BYTES  RATIO  GROUPS\n \
          2  other        1  7-0       7-0             0   27 B  -           0\n"
    );
    assert_eq!(store.tool("ls DIR --db 5 --json").json(), json!({"streams": [], "values": []}));
}

#[test]
fn dump_takes_ids_times_a_direction_and_a_count() {
    let store = Store::sample();
    let dump = |options: &str| store.tool(&format!("dump DIR ticks {options}")).exits(0).ids();
    assert_eq!(dump("--from - --to +"), Store::ticks());
    assert!(dump("--reverse").into_iter().rev().eq(Store::ticks()));
    assert_eq!(dump("--from 298-1 --to 302"), [299, 301, 302]);
    assert_eq!(dump("--to 602 --reverse --count 3"), [602, 601, 600]);
    assert_eq!(dump("--from 1970-01-01T07:00:00.619+07:00"), [619, 620]);
    assert_eq!(dump("--to 1970-01-01T00:00:00.012Z"), [11, 12]);
    assert_eq!(dump("--count 0"), [0; 0]);
    store.tool("dump DIR ticks --from 2026-01-31").exits(2).warns("with its offset");
}

#[test]
fn dump_finds_live_entries_by_field() {
    let store = Store::empty();
    let daemon = store.start();
    let mut client = daemon.client();
    let append = |id: u64| format!("XADD s {id} third {} fifth {} a=b c=d", id % 3, id % 5);
    client.pipeline((1..=600).map(append));
    client.pipeline(["XTRIM s MINID 16", "XDEL s 45", "SET text x", "SAVE"]);
    client.pipeline((601..=620).map(append));
    drop(daemon);

    let dump = |options: &str| store.tool(&format!("dump DIR s {options}")).exits(0).ids();
    let both = Vec::from_iter((30..=620).step_by(15).filter(|id| *id != 45));
    assert_eq!(dump("--where third=0 --where fifth=0"), both);
    assert_eq!(dump("--where fifth=0 --to 609 --reverse --count 3"), [605, 600, 595]);
    assert_eq!(dump(r"--escaped --where a\x3db=c=d --from 619"), [619, 620]);
    assert_eq!(dump("--where third=4"), [0; 0]);
    store.tool("dump DIR s --where third").exits(2).warns("a field and its value");
    store.tool("dump DIR text --where a=b").exits(2).warns("--where is for streams");
}

#[test]
fn dump_reports_a_damaged_block_that_might_have_held_a_match() {
    let store = Store::sample();
    let segment = &store.files(".seg")[0];
    store.harm(segment, &store.parts(segment, "block")[1]);
    let price = 620_u64.wrapping_mul(0x9e37_79b9_7f4a_7c15);
    let run = store.tool(&format!("dump DIR ticks --where price={price}"));
    assert_eq!(run.exits(1).warns("checksum").ids(), [620]);
}

#[test]
fn pending_shows_owners_idle_times_and_counts() {
    let store = Store::sample();
    let report = store.tool("pending DIR ticks alerts --json").exits(0).json();
    let rows = report["pending"].as_array().unwrap().iter();
    let rows: Vec<_> = rows
        .map(|it| json!([it["id"], it["owner"], it["idle_ms"].is_u64(), it["deliveries"]]))
        .collect();
    assert_eq!(
        rows,
        [
            json!(["13-0", "ana", true, 1]),
            json!(["14-0", "bo", true, 2]),
            json!(["15-0", null, false, 1]),
        ]
    );
    store.tool("pending DIR ticks nobody").exits(2).warns("no group \"nobody\"");
}

const READING: [&str; 6] = [
    "ls DIR",
    "inspect DIR ticks",
    "inspect DIR/MANIFEST",
    "dump DIR ticks",
    "pending DIR ticks alerts",
    "verify DIR",
];

#[test]
fn reading_needs_no_write_access_and_changes_nothing() {
    let store = Store::sample();
    let before = store.image();
    let allow = |file_mode, folder_mode| {
        let files = before.keys().map(|it| (store.dir().join(it), file_mode));
        let folders =
            ["", "log", "journals", "segments"].map(|it| (store.dir().join(it), folder_mode));
        for (path, mode) in files.chain(folders) {
            fs::set_permissions(path, fs::Permissions::from_mode(mode)).unwrap();
        }
    };
    allow(0o400, 0o500);
    let runs = READING.map(|line| store.tool(line));
    allow(0o600, 0o700);
    for run in runs {
        assert_eq!(run.exits(0).stderr, "");
    }
    assert!(store.image() == before);
}

#[test]
fn a_closed_pipe_is_quiet_and_keeps_the_exit_code() {
    let store = Store::sample();
    let run = |line: &str| {
        let (reader, writer) = std::io::pipe().unwrap();
        drop(reader);
        let line = line.replace("DIR", store.dir().to_str().unwrap());
        let output = Command::new(tool_binary()).args(line.split(' ')).stdout(writer).output();
        let output = output.unwrap();
        assert_eq!(String::from_utf8_lossy(&output.stderr), "", "{line}");
        output.status.code()
    };
    for line in READING {
        assert_eq!(run(line), Some(0), "{line}");
    }
    store.remove(".tail");
    assert_eq!(run("verify DIR"), Some(1));
    assert_eq!(run("repair DIR --yes"), Some(0));
    store.tool("verify DIR").exits(0);
}

#[test]
fn names_and_values_cannot_act_on_a_terminal() {
    let store = Store::empty();
    let (daemon, key) = (store.start(), &b"\x1b[2J\0\xc2\x9b\xff"[..]);
    let mut client = daemon.client();
    client.call(&[b"XADD", key, b"1", b"\x07", "\x7f\u{9b}\u{202e}".as_bytes()]);
    client.call(&[b"XGROUP", b"CREATE", key, key, b"0"]);
    client.call(&[b"XREADGROUP", &b"GROUP"[..], key, key, b"STREAMS", key, b">"]);

    let (name, log) = (r"\x1b[2J\x00\xc2\x9b\xff", &store.files(".log")[0]);
    for line in [
        "ls DIR".to_owned(),
        format!("inspect DIR {name} --escaped"),
        format!("inspect DIR/{log}"),
        format!("pending DIR {name} {name} --escaped"),
    ] {
        assert!(store.tool(&line).exits(0).stdout.contains(name), "{line}");
        let json = store.tool(&format!("{line} --json")).stdout;
        assert!(json.chars().all(|it| it == '\n' || !it.is_control()));
    }
    assert_eq!(
        store.tool(&format!("dump DIR {name} --escaped")).stdout,
        "{\"id\":\"1-0\",\"fields\":[[\"\\u0007\",\"\\u007f\\u009b\\u202e\"]]}\n"
    );
    store.tool("dump DIR \x1b[2J").exits(2).warns(r"\x1b[2J");
}

#[test]
fn what_is_not_a_store_is_refused_and_left_alone() {
    let folder = Store::empty();
    fs::write(folder.dir().join("notes.txt"), "mine").unwrap();
    for command in ["ls", "verify", "repair --yes"] {
        folder.tool(&format!("{command} DIR")).exits(2).warns("is not a Thalweg store");
        folder.tool(&format!("{command} DIR/absent")).exits(2).warns("absent");
    }
    folder.tool("load DIR ticks").exits(2).warns("is not a Thalweg store");
    folder.tool("inspect DIR/notes.txt").exits(2).warns("not one of a Thalweg store's files");
    assert_eq!(folder.files(""), ["notes.txt"]);

    let version = Run::of(&["--version"], b"").exits(0).stdout;
    assert_eq!(version, format!("thalweg-tool {}\n", env!("CARGO_PKG_VERSION")));
}
