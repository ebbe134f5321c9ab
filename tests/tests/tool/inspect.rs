//! `inspect`, of files and of streams.

use std::fs;

use serde_json::{Value as Json, json};

use crate::support::{Store, tool};

fn inspect_alone(bytes: &[u8], code: i32) -> Json {
    let folder = Store::empty();
    fs::write(folder.dir().join("copy"), bytes).unwrap();
    tool(folder.dir(), "inspect DIR/copy --json", b"").exits(code).json()
}

fn count(report: &Json, part: &str, checksum: &str) -> usize {
    let parts = report["parts"].as_array().unwrap().iter();
    parts.filter(|it| it["part"] == part && it["checksum"] == checksum).count()
}

#[test]
fn every_file_is_understood_alone_and_under_another_name() {
    let mut kinds = Vec::new();
    let mut files = Store::sample().image();
    // These two have no header, and nothing to decode.
    files.retain(|path, _| path != "LOCK" && path != "LOG-RESERVE");
    for (path, bytes) in files {
        let report = inspect_alone(&bytes, 0);
        assert_eq!(report["file"], path.to_str().unwrap());
        let content = match report["kind"].as_str().unwrap() {
            "segment" | "tail journal" => count(&report, "block", "ok"),
            _ => count(&report, "record", "ok"),
        };
        kinds.extend((content > 0).then(|| report["kind"].clone()));
    }
    for kind in ["manifest", "commit log", "catalog", "PEL journal", "tail journal", "segment"] {
        assert!(kinds.contains(&json!(kind)), "{kind}");
    }
}

#[test]
fn the_rest_of_a_damaged_segment_is_still_decoded() {
    let store = Store::sample();
    let file = &store.files(".seg")[1];
    let blocks = store.parts(file, "block");
    store.harm(file, &blocks[2]);
    store.harm(file, &store.parts(file, "header")[0]);

    let report = inspect_alone(&fs::read(store.dir().join(file)).unwrap(), 1);
    assert_eq!(count(&report, "header", "BAD") + count(&report, "block", "BAD"), 2);
    assert_eq!(count(&report, "block", "ok"), blocks.len() - 1);
    assert_eq!(report["parts"][1]["detail"], "\"ticks\" in database 0");
    assert_eq!(report["index"][2]["block_offset"], blocks[2]["offset"]);
    assert_eq!(report["index"][2]["last_id"], blocks[2]["last_id"]);
}

#[test]
fn a_damaged_log_frame_is_told_from_unused_space() {
    let store = Store::sample();
    let mut logs = store.files(".log").into_iter();
    let file = logs.rfind(|it| store.parts(it, "commit").len() > 12).unwrap();
    let commits = store.parts(&file, "commit");
    store.harm(&file, &commits[commits.len() - 4]);
    store.tool(&format!("inspect DIR/{file}")).exits(1);
    let report = inspect_alone(&fs::read(store.dir().join(file)).unwrap(), 1);
    assert_eq!(count(&report, "frame", "BAD"), 1);
    assert_eq!(count(&report, "commit", "ok"), commits.len() - 1);
}

#[test]
fn leftovers_of_a_crash_are_not_damage() {
    let store = Store::sample();
    for kind in [".seg", ".tail", ".catalog", ".pel"] {
        let file = store.files(kind).pop().unwrap();
        let path = store.dir().join(&file);
        fs::write(&path, [fs::read(&path).unwrap(), b"torn".into()].concat()).unwrap();
        store.tool(&format!("inspect DIR/{file}")).exits(0);
    }
    fs::write(store.dir().join("segments/000099-000000000000.seg"), "THAL").unwrap();
    assert_eq!(store.tool("verify DIR --json").exits(0).json()["entries"], 613);
}

#[test]
fn a_stream_shows_its_segments_with_live_and_dead_entries() {
    let store = Store::sample();
    let report = store.tool("inspect DIR ticks --json").exits(0).json();
    let rows = report["segments"].as_array().unwrap();
    let sum = |column: &str| rows.iter().map(|it| it[column].as_u64().unwrap()).sum::<u64>();
    assert_eq!((sum("live"), sum("dead")), (609, 11));
    let files: Vec<_> = rows.iter().filter_map(|it| it["file"].as_str()).collect();
    assert_eq!(files, store.files(".seg"));
    let last = rows.last().unwrap();
    assert_eq!(json!([last["kind"], last["live"]]), json!(["log", 20]));
    assert_eq!(
        report["groups"],
        json!([{"group": "alerts", "last_delivered_id": "15-0", "consumers": 2, "pending": 3}])
    );
}
