//! What the tool and BACKUP do with the files of a store that follows.

use std::path::Path;
use std::process::Command;

use thalweg::Store;
use thalweg_tests::tool_binary;

use crate::master::{ID, Master, Rdb};
use crate::support::*;

/// The exit code, and all that was printed.
fn tool(command: &str, dir: &Path, rest: &[&str]) -> (i32, String) {
    let output = Command::new(tool_binary()).arg(command).arg(dir).args(rest).output().unwrap();
    (
        output.status.code().unwrap(),
        String::from_utf8([output.stdout, output.stderr].concat()).unwrap(),
    )
}

#[test]
fn a_repaired_copy_is_kept_but_never_goes_on_from_its_offset() {
    let (master, mut daemon, mut replica) = mirror(&Rdb::new(), &[]);
    replica.run(&["XADD s 1-0 n 1", "SET a 1"]);
    daemon.terminate();
    std::fs::remove_file(daemon.dir().join("MANIFEST")).unwrap();
    let (code, report) = tool("repair", daemon.dir(), &["--yes"]);
    assert_eq!(code, 0, "{report}");
    assert_contains(&report, "This store follows 127.0.0.1");

    daemon.restart();
    let mut client = daemon.client();
    wait_for_problem(&mut client, "has been repaired");
    expect(&mut client, &[("GET a", "\"1\""), (&format!("REPLICAOF {}", master.address()), "+OK")]);
    let mut replica = master.accept();
    assert_eq!(replica.psync(), "PSYNC ? -1");
    replica.send_snapshot(ID, &Rdb::new().string("a", "2"));
    replica.wait_for_ack();
    expect(&mut client, &[("GET a", "\"2\""), ("DBSIZE", "1")]);
}

#[test]
fn part_of_a_snapshot_is_neither_backed_up_nor_exported_nor_left_behind() {
    let (master, folder) = (Master::new(), tempfile::tempdir().unwrap());
    let path = |name| folder.path().join(name).display().to_string();
    let mut daemon = start_following(&master, &["--backup-dir", &path("")]);
    let (mut replica, mut client) = (master.accept(), daemon.client());
    replica.begin_snapshot(ID, "$1000");
    replica.client.send_raw(&Rdb::new().bytes()[..9]);
    wait_for_field(&mut client, "following_phase", "loading");
    assert!(client.run("BACKUP nightly").error().starts_with("LOADING"));
    daemon.kill();
    for to in [path("dump.rdb"), url(master.port())] {
        let (code, message) = tool("export", daemon.dir(), &["--to", &to]);
        assert_eq!(code, 2, "{message}");
        assert_contains(&message, "has not loaded all of its snapshot");
    }
    assert_eq!(folder.path().read_dir().unwrap().count(), 0);

    // This is what a crash leaves of a large stream.
    let store = Store::open(daemon.dir()).unwrap();
    store.system_database().stream("rdb-draft").append([("n", "1")]).unwrap();
    store.close().unwrap();
    drop(store);
    daemon.restart();
    let mut client = daemon.client();
    client.ok("ACL SETUSER application on >secret ~* +@all -@admin");
    let replies = daemon.client().pipeline(["AUTH application secret", "FLUSHALL"]);
    assert_eq!(replies[1].error(), READ_ONLY);
    client.ok("FLUSHALL");
    daemon.kill();
    let store = Store::open(daemon.dir()).unwrap();
    assert!(!store.system_database().key("rdb-draft").exists().unwrap());
}

#[test]
fn the_tool_adds_nothing_to_a_mirror() {
    let (_master, mut daemon, _replica) = mirror(&Rdb::new(), &[]);
    daemon.kill();
    let folder = tempfile::tempdir().unwrap();
    let [lines, rdb] = ["lines", "a.rdb"].map(|it| folder.path().join(it).display().to_string());
    std::fs::write(&lines, "{\"n\": 1}").unwrap();
    std::fs::write(&rdb, Rdb::new().string("a", "1").bytes()).unwrap();
    for (command, rest) in [("load", ["s", lines.as_str()]), ("import", ["--from", rdb.as_str()])] {
        let (code, message) = tool(command, daemon.dir(), &rest);
        assert_eq!(code, 2, "{message}");
        assert_contains(&message, "follows a Redis server");
    }
}
