//! Stores on the volumes that people have: not quite empty, shared, or of unknown size.

use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::process::Command;

use tempfile::TempDir;
use thalweg_tests::{Daemon, output_of, tool_binary};

use crate::damage::refused_start;
use crate::ledger::Ledger;

/// A file system without a device, unmounted when dropped.
struct Mount(PathBuf);

impl Mount {
    fn new(scratch: &TempDir, name: &str, command: &mut Command) -> Self {
        let path = scratch.path().join(name);
        fs::create_dir(&path).unwrap();
        output_of(command.arg(&path));
        Self(path)
    }
}

impl Drop for Mount {
    fn drop(&mut self) {
        let _ = Command::new("umount").arg("--lazy").arg(&self.0).status();
    }
}

fn expect_every_writer_to_be_refused(dir: &Path) {
    let printed = refused_start(dir);
    assert!(printed.contains("is in use"), "{printed}");
    for (command, last) in [("repair", "--yes"), ("load", "ticks")] {
        let output = Command::new(tool_binary()).arg(command).arg(dir).arg(last).output().unwrap();
        let printed = String::from_utf8(output.stderr).unwrap();
        assert!(!output.status.success() && printed.contains("holds the store"), "{printed}");
    }
}

#[test]
fn a_lock_on_either_the_folder_or_the_lock_file_keeps_writers_out() {
    let mut daemon = Daemon::start(&[]);
    // The first release sees only the folder's lock, and another machine only the file's.
    let paths = [daemon.dir().to_owned(), daemon.dir().join("LOCK")];
    for path in &paths {
        assert!(File::open(path).unwrap().try_lock().is_err(), "{}", path.display());
    }
    assert!(daemon.terminate().success());
    for path in &paths {
        let holder = File::open(path).unwrap();
        holder.lock().unwrap();
        expect_every_writer_to_be_refused(daemon.dir());
        holder.unlock().unwrap();
    }
    daemon.restart();
}

#[test]
#[ignore = "needs root and bindfs"]
fn one_folder_has_one_writer_through_two_mounts() {
    let (scratch, folder) = (TempDir::new().unwrap(), TempDir::new().unwrap());
    let [one, other] = ["one", "other"].map(|name| {
        let mut bindfs = Command::new("bindfs");
        bindfs.args(["--multithreaded", "--enable-lock-forwarding"]).arg(folder.path());
        Mount::new(&scratch, name, &mut bindfs)
    });
    let mut daemon = Daemon::start_in(&one.0, &[]);
    let mut ticks = Ledger::new("ticks", 100);
    ticks.append(&mut daemon.client(), 10);
    assert!(File::open(&other.0).unwrap().try_lock().is_ok(), "the mounts share folder locks");
    expect_every_writer_to_be_refused(&other.0);

    assert!(daemon.terminate().success());
    ticks.check(&mut Daemon::start_in(&other.0, &[]).client());
}

#[test]
#[ignore = "needs root, to mount a file system"]
fn a_file_system_that_reports_no_size_takes_appends_and_backups() {
    let scratch = TempDir::new().unwrap();
    let ram = Mount::new(&scratch, "ram", Command::new("mount").args(["-t", "ramfs", "ramfs"]));
    assert_eq!(rustix::fs::statvfs(&ram.0).unwrap().f_blocks, 0);
    let backups = ram.0.join("backups");
    let daemon = Daemon::start_in(&ram.0, &["--backup-dir", backups.to_str().unwrap()]);
    let (mut client, mut ticks) = (daemon.client(), Ledger::new("ticks", 64 << 10));
    ticks.append(&mut client, 100);
    assert_eq!(client.info("disk_full").unwrap(), "0");
    client.ok("BACKUP monday");
    ticks.check(&mut Daemon::start_in(&backups.join("monday"), &[]).client());
}

#[test]
fn a_new_store_shares_its_folder_with_what_the_configuration_names() {
    let volume = TempDir::new().unwrap();
    let path = |name| volume.path().join(name).to_str().unwrap().to_owned();
    for folder in [".snapshot", "backups", "secrets"] {
        fs::create_dir(path(folder)).unwrap();
    }
    let files = [("settings", "maxclients = 50"), ("secrets/password", "sesame")];
    for (name, text) in files {
        fs::write(path(name), text).unwrap();
    }
    assert!(refused_start(volume.path()).contains("choose a new or empty folder"));

    let (config, password) = (path("settings"), path("secrets/password"));
    let backups = path("backups/nightly");
    let flags = ["--config", &config, "--requirepass-file", &password, "--backup-dir", &backups];
    let mut daemon = Daemon::start_in(volume.path(), &flags);
    daemon.client().ok("AUTH sesame");
    assert!(daemon.terminate().success());
    for (name, text) in files {
        assert_eq!(fs::read_to_string(path(name)).unwrap(), text);
    }
}

#[test]
fn a_folder_of_redis_data_gets_the_way_to_import_it() {
    let volume = TempDir::new().unwrap();
    fs::write(volume.path().join("dump.rdb"), "REDIS0012").unwrap();
    let printed = refused_start(volume.path());
    assert!(printed.contains("dump.rdb is Redis's data"), "{printed}");
    assert!(printed.contains("thalweg-tool import NEW_DIR --from redis://"), "{printed}");
}
