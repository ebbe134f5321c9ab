//! The first release writes a large store and is killed, and this release takes that over.
//!
//! `run.sh` builds the first release and runs this. `UPGRADE_ENTRIES` sets the size, and
//! `UPGRADE_KEEP` keeps the stores. The engine's `format_1` tests and its simulation cover each
//! kind of record, and crashes during the upgrade.

#![cfg(all(target_os = "linux", target_env = "gnu"))]
#![allow(clippy::unwrap_used, reason = "a test fails by panicking")]

mod folders;
mod picture;
mod releases;
mod workload;

use std::path::Path;
use std::process::Command;
use std::time::Instant;
use std::{env, fs};

use thalweg_tests::{Client, Daemon, ReplicaSet, Value, wait_until};

use self::folders::{copy, holds, image};
use self::picture::Picture;
use self::releases::Release::{self, First, This};
use self::workload::DELETED_SECRET;

#[test]
#[ignore = "needs the first release: run tests/tests/upgrade/run.sh"]
fn a_store_that_the_first_release_was_killed_in_is_upgraded() {
    let entries = env::var("UPGRADE_ENTRIES").map_or(500_000, |it| it.parse().unwrap());
    let mut scratch = tempfile::tempdir().unwrap();
    scratch.disable_cleanup(env::var_os("UPGRADE_KEEP").is_some());
    let (killed, backups) = (scratch.path().join("killed"), scratch.path().join("backups"));
    let flags = ["--backup-dir", backups.to_str().unwrap()];

    let mut first = First.start(&killed, &flags);
    workload::fill(&mut first.client(), entries);
    first.client().ok("BACKUP first");
    let backed_up = Picture::of(first.client());
    let acknowledged = workload::kill_under_load(&mut first, entries);
    let picture = Picture::of(timed_start(First, &copy(&killed, "control"), &[]).client());
    println!("{} has (streams, entries): {:?}", killed.display(), picture.size());

    is_read_without_a_change(&killed, &picture);
    is_read_without_a_change(&backups.join("first"), &backed_up);

    let upgraded = copy(&killed, "upgraded");
    let mut daemon = timed_start(This, &upgraded, &flags);
    assert!(daemon.log().contains("upgraded"), "{}", daemon.log());
    acknowledged.assert_all_are_shown_to(daemon.client());
    picture.assert_is_shown_to(daemon.client());
    daemon.kill();
    is_refused_by_the_first_release(&upgraded);

    daemon.restart();
    is_compacted_scrubbed_and_purged(&daemon, &killed);
    daemon.client().ok("BACKUP second");
    picture.assert_is_shown_to(daemon.client());
    recognises_retries(daemon.client());
    assert!(daemon.terminate().success());
    This.report("verify DIR", &upgraded);
    is_refused_by_the_first_release(&upgraded);
    is_restored(&backups.join("second"), &picture, This);

    is_restored(&backups.join("first"), &backed_up, This);
    // This is the way back.
    is_restored(&backups.join("first"), &backed_up, First);

    becomes_a_replica_set(&killed, &picture);
}

/// The machine decides these figures, so they are printed and not judged.
fn timed_start(release: Release, dir: &Path, flags: &[&str]) -> Daemon {
    let began = Instant::now();
    let daemon = release.start(dir, flags);
    daemon.client().ok("DBSIZE");
    println!("{release:?} release: first reply after {:?}", began.elapsed());
    daemon
}

fn number(client: &mut Client, field: &str) -> u64 {
    client.info(field).expect(field).parse().unwrap()
}

fn is_read_without_a_change(dir: &Path, picture: &Picture) {
    let before = image(dir);
    picture.assert_is_shown_to(This.start(dir, &["--read-only"]).client());
    let (_, entries) = picture.size();
    assert!(This.report("verify DIR", dir).contains(&format!("Read {entries} entries")));
    for line in ["dump DIR jobs", "dump DIR dead:jobs --reverse"] {
        assert!(This.report(line, dir) == First.report(line, dir), "{line}");
    }
    assert!(image(dir) == before, "a file has changed");
}

fn is_refused_by_the_first_release(dir: &Path) {
    let before = image(dir);
    let daemon = Command::new(First.server()).args(["--port", "0", "--dir"]).arg(dir).output();
    let lines = ["ls DIR", "verify DIR", "dump DIR jobs", "load DIR jobs", "repair DIR --yes"];
    let tools = lines.map(|line| (First.tool(line, dir), 2));
    for (output, code) in tools.into_iter().chain([(daemon.unwrap(), 1)]) {
        let says_why = String::from_utf8_lossy(&output.stderr).contains("needs a newer Thalweg");
        assert!(output.status.code() == Some(code) && says_why, "{output:?}");
    }
    assert!(image(dir) == before, "a file has changed");
}

fn is_compacted_scrubbed_and_purged(daemon: &Daemon, original: &Path) {
    let mut client = daemon.client();
    let usage = |mut client: Client| client.ok("MEMORY USAGE jobs").integer();
    let sparse = usage(This.start(original, &["--read-only"]).client());
    wait_until("compaction", || usage(daemon.client()) < sparse / 2);

    client.ok("CONFIG SET scrub-rate 1gb scrub-interval 1s");
    wait_until("a pass of scrubbing", || number(&mut client, "last_scrub_time") > 0);
    assert_eq!(number(&mut client, "scrub_findings"), 0);
    client.ok("CONFIG SET scrub-rate 0");

    assert!(holds(original, DELETED_SECRET));
    client.ok("PURGE");
    assert!(!holds(daemon.dir(), DELETED_SECRET));
}

fn recognises_retries(mut client: Client) {
    let length = client.ok("XLEN payments");
    assert!(!client.pipeline(workload::payments(7)).iter().any(Value::is_error));
    assert_eq!(client.ok("XLEN payments"), length);
}

fn is_restored(backup: &Path, picture: &Picture, release: Release) {
    let restored = tempfile::tempdir().unwrap();
    let dir = restored.path().join("store");
    This.report(&format!("restore DIR --to {}", dir.display()), backup);
    picture.assert_is_shown_to(release.start(&dir, &[]).client());
}

/// Straight from the killed store, which is upgraded and made a member in one start.
fn becomes_a_replica_set(killed: &Path, picture: &Picture) {
    let mut set = ReplicaSet::plan(3, &[]);
    fs::rename(copy(killed, "founder"), &set[0].dir).unwrap();
    set.start_all();
    let founder = set.leader();
    set[founder].client().ok("XADD jobs:new 1 n 1");
    set[founder].kill();

    let successor = set.leader();
    assert_eq!(set[successor].client().ok("DEL jobs:new"), Value::Integer(1));
    picture.assert_is_shown_to(set[successor].client());
    recognises_retries(set[successor].client());
    set.start_all();
    for member in &mut set.nodes {
        member.stop();
        This.report("verify DIR", &member.dir);
    }
    is_refused_by_the_first_release(&set[successor].dir);
}
