//! `verify` and `repair`, on stores that are damaged in each way.

use std::fs;
use std::process::Command;

use serde_json::{Value as Json, json};
use thalweg_tests::{Client, server_binary};

use crate::support::{Store, append, ms};

/// Checks what every repair promises, and returns the plan.
fn repair(store: &Store) -> Json {
    let damaged = store.image();
    let findings = store.tool("verify DIR --json").exits(1).json()["findings"].clone();
    let plan = store.tool("repair DIR --json").exits(1).json();
    assert_eq!(plan["findings"], findings);
    assert!(store.image() == damaged, "the plan changed the store");

    assert_eq!(store.tool("repair DIR --yes --json").exits(0).json()["repaired"], true);
    let repaired = store.image();
    for (path, bytes) in &damaged {
        let places = [path.clone(), std::path::Path::new("quarantine/1").join(path)];
        assert!(places.iter().any(|it| repaired.get(it) == Some(bytes)), "{path:?} is gone");
    }
    assert_eq!(store.tool("verify DIR --json").exits(0).json()["entries"], plan["kept_entries"]);
    store.tool("repair DIR --yes").exits(0);
    assert!(store.image() == repaired, "a second repair changed the store");
    plan
}

fn ids(client: &mut Client, key: &str) -> Vec<u64> {
    let entries = client.ok(&format!("XRANGE {key} - +"));
    entries.items().iter().map(|it| ms(&json!(it[0].text()))).collect()
}

/// All that a client can see of the sample, but for times.
fn everything(store: &Store) -> String {
    let daemon = store.start();
    let lines = [
        "XRANGE ticks - +",
        "XRANGE small - +",
        "XINFO GROUPS ticks",
        "XPENDING ticks alerts",
        "DBSIZE",
        "SELECT 2",
        "XRANGE other - +",
    ];
    format!("{:?}", daemon.client().pipeline(lines))
}

/// The log file and the row of `inspect` for the batch that starts with `id`.
fn log_record(store: &Store, id: &str) -> (String, Json) {
    let mut records = store.files(".log").into_iter().flat_map(|file| {
        let records = store.parts(&file, "record").into_iter();
        records.map(move |it| (file.clone(), it))
    });
    records.find(|it| it.1["first_id"] == id).unwrap()
}

fn warns(plan: &Json, words: &str) -> bool {
    plan["warnings"].to_string().contains(words)
}

#[test]
fn a_bad_block_costs_only_its_own_entries() {
    let store = Store::sample();
    let file = &store.files(".seg")[0];
    let block = &store.parts(file, "block")[4];
    store.harm(file, block);
    let lost = ms(&block["first_id"])..=ms(&block["last_id"]);
    let mut left = Store::ticks();
    left.retain(|id| !lost.contains(id));

    let dump = store.tool("dump DIR ticks").exits(1).warns(file);
    assert_eq!(dump.ids(), left);
    store.tool("dump DIR ticks --from 500").exits(0);

    let plan = repair(&store);
    assert_eq!(
        plan["findings"],
        json!([{
            "file": file, "offset": block["offset"], "db": 0, "stream": "ticks",
            "first_id": block["first_id"], "last_id": block["last_id"], "lost": lost.count(),
            "problem": "a block fails its checksum",
        }])
    );
    let daemon = store.start();
    assert_eq!(ids(&mut daemon.client(), "ticks"), left);
    assert_eq!(daemon.client().ok("XPENDING ticks alerts")[0].integer(), 3);
}

#[test]
fn a_repair_keeps_redriven_entries_and_back_offs() {
    let store = Store::sample();
    let mut daemon = store.start();
    for line in [
        "XGROUP CREATE jobs g 0 MKSTREAM",
        "XPOLICY SETGROUP jobs g MAXDELIVERIES 9 DEADLETTER dead BACKOFF 3600000 3600000",
        "XADD jobs 1-0 item tea",
        "XADD jobs 2-0 item jam",
        "XREADGROUP GROUP g c STREAMS jobs >",
        "XNACK jobs g FATAL IDS 1 1-0",
        "XNACK jobs g FAIL IDS 1 2-0",
        "XTRIM jobs MINID 2",
        "XREDRIVE dead COUNT 1",
    ] {
        daemon.client().ok(line);
    }
    daemon.terminate();
    let file = &store.files(".seg").into_iter().find(|it| it.starts_with("segments")).unwrap();
    store.harm(file, &store.parts(file, "block")[4]);
    repair(&store);

    let report = store.tool("pending DIR jobs g --json").exits(0).json();
    let rows = report["pending"].as_array().unwrap().iter();
    let rows = Vec::from_iter(rows.map(|it| json!([it["redriven"], it["backoff_ms"].is_u64()])));
    assert_eq!(rows, [json!([true, false]), json!([false, true])]);
    let folder = tempfile::tempdir().unwrap();
    let export = format!("export DIR --to {} --json", folder.path().join("out.rdb").display());
    assert!(store.tool(&export).exits(1).json()["omitted"].to_string().contains("redriven"));
    let read = store.start().client().ok("XREADGROUP GROUP g c STREAMS jobs >");
    assert_eq!(read[0][1].to_string(), r#"[["1-0", ["item", "tea"]]]"#);
}

#[test]
fn a_plan_that_loses_changes_names_the_limits_that_they_may_have_lifted() {
    let store = Store::sample();
    let daemon = store.start();
    let mut client = daemon.client();
    client.ok("EXPIRE small 86400");
    client.ok("XPOLICY SET ticks MAXLEN 1000");
    append(&mut client, "unlimited", 1..=1);
    client.ok("XPOLICY SET unlimited MAXLEN 0");
    client.ok("SAVE");
    append(&mut client, "ticks", 700..=700);
    client.ok("PERSIST small");
    client.ok("XPOLICY SET ticks MAXLEN 0");
    drop(daemon);
    let named = |plan: &Json| {
        let warnings = plan["warnings"].as_array().unwrap().iter().map(|it| it.as_str().unwrap());
        let mut keys = Vec::from_iter(
            warnings.filter_map(|it| Some(it.split_once(" in database 0 has an expiry")?.0.into())),
        );
        keys.sort();
        keys
    };

    let (file, record) = log_record(&store, "700-0");
    store.harm(&file, &record);
    let warned: Vec<String> = named(&repair(&store));
    assert_eq!(warned, ["\"small\"", "\"ticks\""]);
    assert!(store.start().client().ok("TTL small").integer() > 0);

    // The limits still stand, but a bad block hides no change.
    let file = &store.files(".seg").into_iter().find(|it| it.starts_with("segments")).unwrap();
    store.harm(file, &store.parts(file, "block")[4]);
    assert_eq!(named(&store.tool("repair DIR --json").exits(1).json()), [""; 0]);
}

#[test]
fn a_bad_header_label_index_or_footer_costs_nothing() {
    let store = Store::sample();
    let files = store.files(".seg");
    for (file, part) in files.iter().zip(["index", "footer", "header", "label"]) {
        store.harm(file, &store.parts(file, part)[0]);
    }
    let plan = repair(&store);
    assert_eq!(plan["findings"].as_array().unwrap().len(), 4);
    assert_eq!(plan["lost_entries"], 0);
    assert_eq!(everything(&store), everything(&Store::sample()));
}

#[test]
fn missing_short_and_foreign_files_cost_what_they_held() {
    let (store, foreign) = (Store::sample(), Store::sample());
    let files = store.files(".seg");
    let path = |at: usize| store.dir().join(&files[at]);
    let span = |at: usize, from: usize| {
        let blocks = store.parts(&files[at], "block");
        (ms(&blocks[from]["first_id"])..=ms(&blocks[blocks.len() - 1]["last_id"]), blocks)
    };
    let (missing, short, swapped) = (span(1, 0).0, span(2, 3), span(3, 0).0);
    fs::remove_file(path(1)).unwrap();
    let kept = short.1[3]["offset"].as_u64().unwrap() as usize + 100;
    fs::write(path(2), &fs::read(path(2)).unwrap()[..kept]).unwrap();
    fs::copy(foreign.dir().join(&files[3]), path(3)).unwrap();
    store.remove(".tail");

    let mut left = Store::ticks();
    left.retain(|id| ![&missing, &short.0, &swapped].iter().any(|it| it.contains(id)));
    assert_eq!(repair(&store)["lost_entries"], 609 - left.len() + 3);
    let daemon = store.start();
    let mut client = daemon.client();
    assert_eq!(ids(&mut client, "ticks"), left);
    assert_eq!(client.ok("XLEN small").integer(), 0);
    assert!(client.run("XADD small 3 a b").is_error());
}

#[test]
fn a_corrupt_log_is_cut_and_its_ids_are_not_issued_again() {
    let store = Store::sample();
    let (file, record) = log_record(&store, "610-0");
    store.harm(&file, &record);

    let mut server = Command::new(server_binary());
    let refusal = server.args(["--port", "0", "--dir"]).arg(store.dir()).output().unwrap();
    let said = String::from_utf8_lossy(&refusal.stderr);
    assert!(!refusal.status.success());
    assert!(said.contains(&file) && said.contains("thalweg-tool repair"), "{said}");
    assert_eq!(store.tool("dump DIR ticks --from 608").exits(1).ids(), [608, 609]);

    let plan = repair(&store);
    let lost = &plan["findings"][1];
    assert_eq!(
        json!([lost["first_id"], lost["last_id"], lost["lost"]]),
        json!(["611-0", "620-0", 10])
    );
    assert!(warns(&plan, "1 unreadable"), "{plan}");
    let daemon = store.start();
    let mut client = daemon.client();
    assert_eq!(ids(&mut client, "ticks").last(), Some(&609));
    assert_eq!(client.ok("XADD ticks 620-* a b").text(), "620-1");
    client.ok("SELECT 2");
    assert_eq!(client.ok("XADD other 7-* a b").text(), "7-1");
}

#[test]
fn the_log_makes_up_for_a_lost_manifest_or_journal() {
    let right = everything(&Store::sample());
    for lost in [&["MANIFEST"][..], &[".catalog"], &[".pel"], &["MANIFEST", ".catalog", ".pel"]] {
        let store = Store::sample();
        lost.iter().for_each(|kind| store.remove(kind));
        assert_eq!(store.tool("dump DIR ticks").exits(1).ids(), Store::ticks());
        let plan = repair(&store);
        assert_eq!(warns(&plan, "may be undone"), lost != [".pel"]);
        assert!(everything(&store) == right, "without {lost:?}");
    }
}

#[test]
fn streams_are_recovered_from_their_blocks_alone() {
    let store = Store::sample();
    let mut daemon = store.start();
    daemon.client().ok("RENAME ticks renamed");
    daemon.terminate();
    store.remove("MANIFEST");
    store.remove(".catalog");
    fs::remove_dir_all(store.dir().join("log")).unwrap();

    let plan = repair(&store);
    assert!(
        warns(&plan, "Renames, deletions and trims may be undone") && warns(&plan, "recovered-2")
    );
    let daemon = store.start();
    let mut client = daemon.client();
    let key = ["ticks", "renamed"]
        .into_iter()
        .find(|it| client.ok(&format!("EXISTS {it}")).integer() == 1);
    let key = key.unwrap();
    assert!(ids(&mut client, key).into_iter().eq(1..=620));
    assert_eq!(client.ok(&format!("XPENDING {key} alerts"))[0].integer(), 3);
    assert_eq!(ids(&mut client, "recovered-2"), [1, 2, 3]);
    assert!(client.run(&format!("XADD {key} 620 a b")).is_error());
}

#[test]
fn a_lowered_last_id_is_worked_out_from_the_blocks() {
    let store = Store::empty();
    let mut daemon = store.start();
    let mut client = daemon.client();
    append(&mut client, "s", 101..=200);
    client.ok("SAVE");
    let segment = store.image().into_iter().find(|it| it.0.starts_with("segments")).unwrap();
    for line in ["XTRIM s MAXLEN 0", "XSETID s 150"] {
        client.ok(line);
    }
    append(&mut client, "s", 151..=190);
    daemon.terminate();
    // As if a crash had come before it was unlinked.
    fs::write(store.dir().join(segment.0), segment.1).unwrap();
    ["MANIFEST", ".catalog", ".log"].iter().for_each(|kind| store.remove(kind));

    repair(&store);
    let daemon = store.start();
    let mut client = daemon.client();
    assert!(ids(&mut client, "s").into_iter().eq(101..=190));
    assert_eq!(client.ok("XRANGE s 150 151").items().len(), 2);
    assert_eq!(client.ok("XADD s 200-* a b").text(), "200-1");
}

#[test]
fn an_old_or_foreign_manifest_is_replaced() {
    let right = everything(&Store::sample());
    let (store, foreign) = (Store::sample(), Store::sample());
    let manifest = store.dir().join("MANIFEST");
    let old = fs::read(&manifest).unwrap();
    let mut daemon = store.start();
    append(&mut daemon.client(), "later", 1..=3000);
    daemon.terminate();
    fs::write(&manifest, old).unwrap();
    assert_eq!(repair(&store)["kept_entries"], 3613);

    fs::copy(&manifest, foreign.dir().join("MANIFEST")).unwrap();
    assert_eq!(repair(&foreign)["findings"][0]["problem"], "the file belongs to another store");
    assert!(everything(&foreign) == right);
}

#[test]
fn a_deleted_stream_stays_deleted_while_the_catalog_is_sound() {
    for lost in [".pel", "MANIFEST"] {
        let store = Store::sample();
        let mut daemon = store.start();
        let mut client = daemon.client();
        client.pipeline(["XADD gone 1 a b", "XGROUP CREATE gone g 0", "SAVE", "DEL gone"]);
        // Once the catalog is compacted, only the log and a tail file know of the stream.
        let catalog = store.dir().join(&store.files(".catalog")[0]);
        for id in (4..).take_while(|_| catalog.exists()) {
            append(&mut client, "small", id..=id);
            client.ok("SAVE");
        }
        daemon.terminate();
        store.remove(lost);
        assert_eq!(repair(&store)["kept_streams"], 3, "without {lost}");
    }
}
