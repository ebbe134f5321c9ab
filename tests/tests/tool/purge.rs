//! PURGE, `purge-interval` and the tool's `purge`, judged by a search of every file.

use std::fs;
use std::path::{Path, PathBuf};

use thalweg::unstable::holds_trace;
use thalweg_tests::{Client, Daemon, TINY_STORAGE, Value, wait_until};

use crate::support::{Store, append, image_of, tool};

const SECRET: &str = "ada@example.org";

fn files_with_secret(path: &Path) -> Vec<PathBuf> {
    match path.read_dir() {
        Ok(entries) => entries.flat_map(|it| files_with_secret(&it.unwrap().path())).collect(),
        Err(_) => {
            // A running daemon may have unlinked it.
            let bytes = fs::read(path).unwrap_or_default();
            Vec::from_iter(holds_trace(&bytes, SECRET.as_bytes()).then(|| path.to_owned()))
        }
    }
}

/// Leaves it in a segment and in the journals, and deletes it.
fn write_and_delete_secret(client: &mut Client) {
    append(client, "orders", 1..=100);
    client.ok(&format!("XADD orders 101 customer {SECRET}"));
    append(client, "orders", 102..=200);
    for command in ["SADD people bo", "RPUSH queue bo", "ZADD ranks 1 bo 2", "SET email"] {
        client.ok(&format!("{command} {SECRET}"));
    }
    client.ok(&format!("XADD {SECRET} * a 1"));
    client.ok("SAVE");
    client.ok("XDEL orders 101");
    for command in ["SREM people", "LREM queue 0", "ZREM ranks", "DEL email"] {
        client.ok(&format!("{command} {SECRET}"));
    }
}

fn assert_rest_is_kept(client: &mut Client) {
    assert_eq!(client.ok("XRANGE orders - +").items().len(), 199);
    let sizes = client.pipeline(["SCARD people", "LLEN queue", "ZCARD ranks"]);
    assert!(sizes.iter().all(|it| it.integer() == 1), "{sizes:?}");
}

#[test]
fn the_command_erases_what_the_same_pipeline_has_deleted() {
    let mut daemon = Daemon::start(TINY_STORAGE);
    let mut client = daemon.client();
    write_and_delete_secret(&mut client);
    assert_ne!(files_with_secret(daemon.dir()), [] as [PathBuf; 0]);
    assert_eq!(client.info("last_purge_time").unwrap(), "0");
    client.ok(&format!("SET last {SECRET}"));
    let replies = client.pipeline(["DEL last", "PURGE", "PING"]);
    assert_eq!((&replies[1], replies[2].text()), (&Value::ok(), "PONG"));
    assert_eq!(files_with_secret(daemon.dir()), [] as [PathBuf; 0]);
    assert_ne!(client.info("last_purge_time").unwrap(), "0");
    daemon.kill();
    daemon.restart();
    assert_rest_is_kept(&mut daemon.client());
}

#[test]
fn the_command_erases_the_part_of_a_key_that_a_killed_load_has_left() {
    let store = Store::empty();
    let embedded = thalweg::Store::open(store.dir()).unwrap();
    embedded.system_database().string("rdb-draft").set(SECRET).unwrap();
    drop(embedded);
    let daemon = store.start();
    assert_ne!(files_with_secret(store.dir()), [] as [PathBuf; 0]);
    daemon.client().ok("PURGE");
    assert_eq!(files_with_secret(store.dir()), [] as [PathBuf; 0]);
}

#[test]
fn the_command_is_for_administrators_and_stands_alone() {
    let daemon = Daemon::start(TINY_STORAGE);
    let mut client = daemon.client();
    assert!(client.run("PURGE now").error().contains("wrong number"));
    assert!(client.call(&["EVAL", "return redis.call('PURGE')", "0"]).error().contains("script"));
    assert!(client.pipeline(["MULTI", "PURGE", "DISCARD"])[1].error().contains("not allowed"));
    client.ok("ACL SETUSER default -@admin");
    assert!(client.run("PURGE").error().starts_with("NOPERM"));
}

#[test]
fn the_schedule_purges_and_outlasts_a_restart() {
    let mut daemon = Daemon::start(&[TINY_STORAGE, &["--purge-interval", "1d"]].concat());
    let mut client = daemon.client();
    wait_until("the first purge", || client.info("last_purge_time").unwrap() != "0");
    let first = client.info("last_purge_time");
    write_and_delete_secret(&mut client);
    daemon.terminate();
    daemon.restart();
    let mut client = daemon.client();
    assert_eq!(client.info("last_purge_time"), first);
    assert_ne!(files_with_secret(daemon.dir()), [] as [PathBuf; 0]);

    client.ok("CONFIG SET purge-interval 100ms");
    wait_until("the secret to go", || files_with_secret(daemon.dir()).is_empty());
    assert_rest_is_kept(&mut client);
}

#[test]
fn the_tool_purges_a_store_that_is_not_open() {
    let store = Store::empty();
    store.tool("purge DIR").exits(2).warns("is not a Thalweg store");
    assert!(store.image().is_empty());
    let mut daemon = store.start();
    write_and_delete_secret(&mut daemon.client());
    store.tool("purge DIR").exits(2).warns("stop it first");
    daemon.kill();
    assert_ne!(files_with_secret(store.dir()), [] as [PathBuf; 0]);

    // A load of an RDB file that is killed leaves this.
    let embedded = thalweg::Store::open(store.dir()).unwrap();
    embedded.system_database().string("rdb-draft").set(SECRET).unwrap();
    drop(embedded);
    fs::create_dir(store.dir().join("quarantine")).unwrap();
    let report = store.tool("purge DIR --json").exits(0).json();
    assert_eq!(report["purged"], true);
    assert!(report["warnings"][0].as_str().unwrap().contains("quarantine"), "{report}");
    assert_eq!(files_with_secret(store.dir()), [] as [PathBuf; 0]);
    tool(store.dir(), "verify DIR", b"").exits(0);
    assert_rest_is_kept(&mut store.start().client());
}

#[test]
fn a_backup_is_not_purged_but_a_restored_copy_is() {
    let folder = tempfile::tempdir().unwrap();
    let (backup, copy) = (folder.path().join("monday"), folder.path().join("copy"));
    let daemon = Daemon::start(&["--backup-dir", folder.path().to_str().unwrap()]);
    write_and_delete_secret(&mut daemon.client());
    daemon.client().ok("BACKUP monday");
    let image = image_of(&backup);
    tool(&backup, "purge DIR", b"").exits(2).warns("is a backup");
    let refusal =
        Daemon::start_in(&backup, &["--read-only"]).client().run("CONFIG SET purge-interval 1d");
    assert!(refusal.error().contains("cannot be used with read-only"), "{refusal:?}");
    assert!(image_of(&backup) == image);

    tool(&backup, &format!("restore DIR --to {}", copy.display()), b"").exits(0);
    assert_ne!(files_with_secret(&copy), [] as [PathBuf; 0]);
    tool(&copy, "purge DIR", b"").exits(0);
    assert_eq!(files_with_secret(&copy), [] as [PathBuf; 0]);
}

#[test]
fn a_folder_that_a_repair_has_left_is_named_in_the_log() {
    let daemon = Daemon::start(&[]);
    fs::create_dir(daemon.dir().join("quarantine")).unwrap();
    daemon.client().ok("PURGE");
    wait_until("the warning", || daemon.log().contains("quarantine may still hold deleted data"));
}

#[test]
#[cfg(all(target_os = "linux", target_env = "gnu"))]
fn a_set_is_purged_through_any_member_or_names_those_that_are_not() {
    let mut set = thalweg_tests::ReplicaSet::start(3, TINY_STORAGE);
    let (leader, followers) = (set.leader(), set.followers());
    write_and_delete_secret(&mut set[leader].client());
    set.wait_until_whole();
    let is_clean = |node: &thalweg_tests::Node| files_with_secret(&node.dir).is_empty();
    assert!(!set.nodes.iter().any(is_clean));

    let (absent, present) = (followers[0], followers[1]);
    set[absent].kill();
    tool(&set[absent].dir, "purge DIR", b"").exits(2).warns("send PURGE to the set");
    let expected =
        format!("ERR the purge is incomplete: {} could not be reached", set[absent].address);
    assert_eq!(set[present].client().run("PURGE").error(), expected);
    assert!(is_clean(&set[leader]) && is_clean(&set[present]) && !is_clean(&set[absent]));

    set[absent].start();
    set[present].client().ok("PURGE");
    assert!(set.nodes.iter().all(is_clean));
    assert_rest_is_kept(&mut set[absent].client());
}
