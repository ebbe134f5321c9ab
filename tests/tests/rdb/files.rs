//! `import`, `export` and `check` on files.

use std::fs;

use serde_json::json;
use tempfile::{TempDir, tempdir};
use thalweg_tests::{Daemon, TINY_STORAGE};

use crate::{describe, fill, fill_newest, full_info, tool};

const REDIS_8: &[u8] = include_bytes!("../../../engine/tests/rdb/files/redis-8.8.rdb");

fn folder_with(file: &[u8]) -> TempDir {
    let dir = tempdir().unwrap();
    fs::write(dir.path().join("dump.rdb"), file).unwrap();
    dir
}

#[test]
fn a_running_store_is_exported_and_imported_whole() {
    let dir = tempdir().unwrap();
    let origin = Daemon::start_in(&dir.path().join("origin"), TINY_STORAGE);
    let mut client = origin.client();
    fill(&mut client);
    fill_newest(&mut client);
    client.pipeline(["SELECT 5", "SET elsewhere five", "SELECT 0"]);
    let (exported, _) = tool(dir.path(), "export origin --to out.rdb", 0);
    assert_eq!((&exported["keys"], &exported["entries"]), (&json!(15), &json!(456)));
    assert_eq!(tool(dir.path(), "check out.rdb", 0).0["keys"], 15);
    assert_eq!(tool(dir.path(), "import copy --from out.rdb", 0).0["entries"], 456);
    assert_eq!(tool(dir.path(), "import copy --from out.rdb", 0).0["already_there"], 15);
    tool(dir.path(), "verify copy", 0);

    let copy = Daemon::start_in(&dir.path().join("copy"), &[]);
    assert_eq!(describe(&mut copy.client()), describe(&mut client));
    for key in ["orders", "once", "blank"] {
        assert_eq!(full_info(&mut copy.client(), key), full_info(&mut client, key));
    }
    assert_eq!(copy.client().pipeline(["SELECT 5", "GET elsewhere"])[1].text(), "five");
    assert!(tool(dir.path(), "import copy --from out.rdb", 2).1.contains("holds the store"));

    assert!(tool(dir.path(), "export origin --to out.rdb", 2).1.contains("never overwritten"));
    assert_eq!(tool(dir.path(), "export origin --to five.rdb --db 5", 0).0["keys"], 1);
    client.ok("XPOLICY SET orders MAXLEN 5000");
    let (report, _) = tool(dir.path(), "export origin --to part.rdb --match o*", 1);
    assert_eq!(report["keys"], 2);
    assert!(report["omitted"][0].as_str().unwrap().contains(r#"policies of key "orders""#));
    assert_eq!(dir.path().read_dir().unwrap().count(), 5);
}

#[test]
fn what_is_left_out_is_listed_as_check_predicts() {
    let dir = folder_with(REDIS_8);
    let (report, _) = tool(dir.path(), "import store --from dump.rdb", 1);
    assert_eq!((&report["keys"], &report["omitted_keys"]), (&json!(24), &json!(6)));
    let module = r#"key "vectors" of database 0: it holds the module type vectorset, and Thalweg has no modules"#;
    assert!(report["omitted"].as_array().unwrap().contains(&json!(module)));
    assert_eq!(tool(dir.path(), "check dump.rdb", 1).0, report);
    tool(dir.path(), "verify store", 0);
}

#[test]
fn a_selection_is_imported_and_no_key_is_overwritten() {
    let dir = folder_with(REDIS_8);
    assert_eq!(tool(dir.path(), "import store --from dump.rdb --db 3", 0).0["keys"], 1);
    Daemon::start_in(&dir.path().join("store"), &[]).client().ok("SET int8 mine");
    let (report, _) = tool(dir.path(), "import store --from dump.rdb --match int[0-9]*", 1);
    assert_eq!((&report["keys"], &report["omitted_keys"]), (&json!(3), &json!(1)));
    let daemon = Daemon::start_in(&dir.path().join("store"), &[]);
    assert_eq!(daemon.client().ok("GET int8").text(), "mine");
}

#[test]
fn a_bad_file_is_named_and_nothing_is_written() {
    let mut changed = REDIS_8.to_vec();
    changed[REDIS_8.windows(5).position(|it| it == b"hello").unwrap()] = b'j';
    for (file, code, words) in [
        (&REDIS_8[..REDIS_8.len() - 1], 1, "dump.rdb: it is truncated"),
        (&changed, 1, "its checksum is wrong"),
        (b"REDIS0017\xff", 2, "Redis's RDB version 17"),
        (b"*1\r\n$5\r\nMULTI\r\n", 2, "append-only file"),
        (b"\x1f\x8b\x08\0", 2, "gzip"),
    ] {
        let dir = folder_with(file);
        for line in ["import store --from dump.rdb", "check dump.rdb"] {
            let (_, warnings) = tool(dir.path(), line, code);
            assert!(warnings.contains(words), "{warnings}");
        }
        assert!(!dir.path().join("store").exists());
    }
    let dir = tempdir().unwrap();
    assert!(tool(dir.path(), "import store --from .", 2).1.contains("it is a folder"));
    assert!(tool(dir.path(), "import store --from no.rdb", 2).1.contains("No such file"));
}

#[test]
fn a_part_of_an_append_only_file_is_no_success() {
    for (aux, after, words) in
        [(&b"\xfa\x08aof-base\xc0\x01"[..], "", "AOF"), (b"", "*1", "follow")]
    {
        let file = [b"REDIS0014", aux, b"\0\x01k\x01v\xff", &[0; 8], after.as_bytes()].concat();
        let (report, _) = tool(folder_with(&file).path(), "import store --from dump.rdb", 1);
        assert!(report["omitted"][0].as_str().unwrap().contains(words), "{report}");
    }
}
