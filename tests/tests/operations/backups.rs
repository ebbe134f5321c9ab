//! Incremental and scheduled backups.

use std::fs;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::process::Command;

use thalweg_tests::{
    Daemon, TINY_STORAGE, append_noise, files_ending, flip_bit, output_of, tool_binary, wait_for,
    wait_until,
};

use crate::support::{Files, assert_contains};

fn start(backups: &Path, flags: &[&str]) -> Daemon {
    Daemon::start(&[TINY_STORAGE, &["--backup-dir", &backups.to_string_lossy()], flags].concat())
}

/// How many names each segment of a backup has.
fn links(backup: &Path) -> Vec<u64> {
    let segments = files_ending(&backup.join("segments"), ".seg");
    segments.iter().map(|it| it.metadata().expect("a file").nlink()).collect()
}

fn verify(backup: &Path) -> String {
    output_of(Command::new(tool_binary()).arg("verify").arg(backup))
}

fn scheduled(backups: &Path) -> Vec<PathBuf> {
    files_ending(backups, "Z")
}

#[test]
fn a_backup_shares_what_is_unchanged_and_outlives_the_one_before() {
    // Where there is a /dev/shm, it is another file system than the store's.
    let backups = tempfile::tempdir_in("/dev/shm").or_else(|_| tempfile::tempdir());
    let backups = backups.expect("a folder");
    let [one, two, three] = ["one", "two", "three"].map(|it| backups.path().join(it));
    let daemon = start(backups.path(), &[]);
    let mut client = daemon.client();
    append_noise(&mut client, "ticks", 1..1000);
    client.ok("BACKUP one");
    let sealed = links(&one).len() - 1;
    append_noise(&mut client, "ticks", 1000..1500);
    client.ok("BACKUP two");
    assert!(sealed > 3 && links(&two)[..sealed] == vec![2; sealed], "{:?}", links(&two));
    assert_eq!(links(&two).last(), Some(&1));
    fs::remove_dir_all(&one).expect("remove a backup");
    assert_contains(&verify(&two), "Read 1499 entries");

    let segments = files_ending(&two.join("segments"), ".seg");
    flip_bit(&segments[0], 1000);
    flip_bit(&segments[1], -20);
    let rotten = fs::read(&segments[0]).expect("read a segment");
    client.ok("BACKUP three");
    assert_eq!(links(&three)[..3], [1, 1, 2]);
    assert_contains(&verify(&three), "No damage found");
    assert_eq!(fs::read(&segments[0]).expect("read a segment"), rotten);
}

#[test]
fn no_file_is_shared_with_the_store_or_with_another_history() {
    let files = Files::new();
    let backups = PathBuf::from(files.path("backups"));
    let daemon = start(&backups, &[]);
    let mut client = daemon.client();
    client.ok("BACKUP empty");
    append_noise(&mut client, "ticks", 1..1000);
    client.ok("BACKUP linked LINK");
    client.ok("BACKUP copied");
    assert_eq!(links(&backups.join("copied")).into_iter().max(), Some(1));

    // It has the store's ID, and gives its own segments the same names.
    let flags = [TINY_STORAGE, &["--backup-dir", backups.to_str().expect("text")]].concat();
    let restored = Daemon::start_in(&backups.join("empty"), &flags);
    append_noise(&mut restored.client(), "ticks", 2001..3000);
    restored.client().ok("BACKUP other");
    assert_eq!(links(&backups.join("other")).into_iter().max(), Some(1));
    let other = Daemon::start_in(&backups.join("other"), &[]);
    assert_eq!(other.client().ok("XRANGE ticks - + COUNT 1")[0][0].text(), "2001-0");
}

#[test]
fn retention_removes_only_what_the_schedule_made_and_never_after_a_failure() {
    let files = Files::new();
    let backups = PathBuf::from(files.path("backups"));
    let daemon = start(&backups, &["--backup-keep=2"]);
    let mut client = daemon.client();
    append_noise(&mut client, "ticks", 1..1000);
    client.pipeline(["BACKUP manual", "BACKUP opened"]);
    start(&backups, &[]).client().ok("BACKUP foreign");
    assert!(client.run("BACKUP auto@20200101T000000.000Z").is_error());
    let kept = [("opened", 1), ("foreign", 2)].map(|(name, day)| {
        let path = backups.join(format!("auto@2020010{day}T000000.000Z"));
        fs::rename(backups.join(name), &path).expect("rename a backup");
        path
    });
    Daemon::start_in(&kept[0], &[]).client().ok("SET only here");
    let leftovers =
        [".auto@20200103T000000.000Z.partial", ".mine.partial"].map(|it| backups.join(it));
    leftovers.iter().for_each(|it| fs::create_dir_all(it.join("segments")).expect("a folder"));

    client.ok("CONFIG SET backup-interval 100ms");
    wait_until("two removals", || daemon.log().matches("removed the backup").count() >= 2);
    flip_bit(&files_ending(&daemon.dir().join("segments"), ".seg")[0], 1000);
    let failures = || daemon.log().matches("a backup failed").count();
    wait_until("a failure", || failures() > 0);
    let (before, failed) = (scheduled(&backups), failures());
    assert_eq!((before.len(), &before[..2]), (4, &kept[..]));
    client.ok("CONFIG SET backup-keep 1");
    wait_until("more failures", || failures() > failed + 1);
    assert_eq!(scheduled(&backups), before);
    assert_eq!(client.info("scheduled_backup_failing").expect("a field"), "1");
    assert_eq!(leftovers.map(|it| it.exists()), [false, true]);
    assert_contains(&verify(&backups.join("manual")), "No damage found");
    assert_contains(&verify(&before[3]), "No damage found");

    client.ok("XTRIM ticks MINID 500");
    wait_until("retention to go on", || !before[3].exists());
    assert_eq!(client.info("scheduled_backup_failing").expect("a field"), "0");
}

#[test]
fn the_schedule_survives_a_restart() {
    let files = Files::new();
    let backups = PathBuf::from(files.path("backups"));
    fs::create_dir(&backups).expect("a folder");
    let mut daemon = start(&backups, &["--backup-interval=1h", "--backup-keep=0"]);
    let first = wait_for("the first backup", || scheduled(&backups).pop());
    daemon.restart();
    let mut client = daemon.client();
    wait_until("a second", || client.info("uptime_in_seconds").is_some_and(|it| it != "0"));
    assert_eq!(scheduled(&backups), std::slice::from_ref(&first));

    daemon.kill();
    fs::rename(&first, backups.join("auto@20200101T000000.000Z")).expect("age the backup");
    daemon.restart();
    wait_until("the overdue backup", || scheduled(&backups).len() == 2);
}

#[test]
fn a_schedule_needs_a_folder_and_a_store_that_can_change() {
    let flags = ["--backup-interval=1d", "--backup-dir=b", "--read-only"];
    assert_contains(&Files::new().refusal(&flags), "cannot be used with read-only");
    assert_contains(&Files::new().refusal(&["--backup-interval=1d"]), "needs a backup-dir");
    let reply = Daemon::start(&[]).client().run("CONFIG SET backup-interval 1d");
    assert_contains(reply.error(), "needs a backup-dir");
}
