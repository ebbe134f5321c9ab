//! What an operator and a client see of damage. The engine's own tests cover every kind of file.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use thalweg_tests::{Daemon, TINY_STORAGE, output_of, server_binary, wait_until};

use crate::ledger::Ledger;

const NO_CHECKPOINTS: &[&str] =
    &["--checkpoint-interval", "3600s", "--log-file-bytes", "64KiB", "--log-max-bytes", "1MiB"];

fn first_file(daemon: &Daemon, folder: &str) -> PathBuf {
    let files = fs::read_dir(daemon.dir().join(folder)).unwrap();
    files.map(|file| file.unwrap().path()).min().unwrap()
}

fn find(bytes: &[u8], text: &str) -> usize {
    bytes.windows(text.len()).position(|it| it == text.as_bytes()).unwrap()
}

fn flip(path: &Path, text: &str) {
    let mut bytes = fs::read(path).unwrap();
    let offset = find(&bytes, text);
    bytes[offset] ^= 1;
    fs::write(path, bytes).unwrap();
}

/// Returns what the daemon printed.
pub fn refused_start(dir: &Path) -> String {
    let mut command = Command::new("timeout");
    command.arg("60").arg(server_binary()).args(["--port", "0", "--dir"]).arg(dir);
    let output = command.output().unwrap();
    assert_eq!(output.status.code(), Some(1));
    String::from_utf8([output.stdout, output.stderr].concat()).unwrap()
}

#[test]
fn damage_before_the_last_sync_mark_stops_the_start_and_names_the_way_out() {
    let mut daemon = Daemon::start(NO_CHECKPOINTS);
    daemon.client().ok("XADD s 1 v earlier");
    daemon.client().ok("XADD s 2 v later");
    daemon.kill();
    let log = first_file(&daemon, "log");
    flip(&log, "earlier");
    let printed = refused_start(daemon.dir());
    assert!(printed.contains(&format!("{} is damaged at offset ", log.display())), "{printed}");
    assert!(printed.contains("thalweg-tool"), "{printed}");
}

#[test]
fn an_idle_daemon_soon_marks_its_last_commit_as_synced() {
    let mut daemon = Daemon::start(NO_CHECKPOINTS);
    daemon.client().ok("XADD s 1 v newest");
    let log = first_file(&daemon, "log");
    wait_until("a frame after the commit", || {
        let bytes = fs::read(&log).unwrap();
        bytes[find(&bytes, "newest") + 32..].iter().any(|byte| *byte != 0)
    });
    daemon.kill();
    flip(&log, "newest");
    assert!(refused_start(daemon.dir()).contains("is damaged at offset"));
}

#[test]
fn a_torn_last_write_is_dropped_with_one_warning() {
    let mut daemon = Daemon::start(NO_CHECKPOINTS);
    daemon.client().ok("XADD s 1 v whole");
    daemon.client().ok("XADD s 2 v torn");
    daemon.kill();
    let log = first_file(&daemon, "log");
    let mut bytes = fs::read(&log).unwrap();
    let tear = find(&bytes, "torn");
    bytes[tear..].fill(0);
    fs::write(&log, bytes).unwrap();

    for warnings in [1, 0] {
        daemon.restart();
        assert_eq!(daemon.client().ok("XRANGE s - +").to_string(), r#"[["1-0", ["v", "whole"]]]"#);
        assert_eq!(daemon.log().matches("dropping a torn write at offset").count(), warnings);
    }
}

#[test]
fn a_missing_tail_file_is_logged_at_the_start_and_fails_only_its_entries() {
    let mut daemon = Daemon::start(NO_CHECKPOINTS);
    daemon.client().pipeline(["XADD s 1 a b", "XADD s 2 a b", "XGROUP CREATE s g 0"]);
    assert!(daemon.terminate().success());
    let mut files =
        fs::read_dir(daemon.dir().join("journals")).unwrap().map(|it| it.unwrap().path());
    let tail = files.find(|path| path.extension().unwrap() == "tail").unwrap();
    fs::remove_file(&tail).unwrap();
    daemon.restart();
    assert!(daemon.log().contains(&format!("{} is missing", tail.display())));

    let mut client = daemon.client();
    client.ok("XADD s 3 a b");
    let read = "XREADGROUP GROUP g c BLOCK 0 STREAMS s >";
    let expected = format!(
        "ERR {} is damaged at offset 0: the file is missing (entries 1-0 to 2-0)",
        tail.display()
    );
    assert_eq!(client.run(read).error(), expected);
    client.ok("XGROUP SETID s g 2-0");
    assert_eq!(client.ok(read)[0][1][0][0].text(), "3-0");
}

/// Makes `madvise` refuse `MADV_POPULATE_READ`, as Linux did before 5.14.
const OLD_KERNEL: &str = "
#include <errno.h>
#include <sys/syscall.h>
#include <unistd.h>

int madvise(void *start, size_t length, int advice) {
    if (advice == 22) {
        errno = EINVAL;
        return -1;
    }
    return syscall(SYS_madvise, start, length, advice);
}
";

#[test]
fn where_maps_cannot_report_errors_files_are_read_through_a_few_descriptors() {
    let scratch = tempfile::tempdir().unwrap();
    let [source, library, dir] = ["old.c", "old.so", "store"].map(|it| scratch.path().join(it));
    fs::write(&source, OLD_KERNEL).unwrap();
    output_of(Command::new("cc").args(["-shared", "-fPIC", "-o"]).args([&library, &source]));
    let mut daemon = Daemon::start_in(&dir, TINY_STORAGE);
    let mut ticks = Ledger::new("ticks", 4000);
    ticks.append(&mut daemon.client(), 300);
    assert!(daemon.terminate().success());
    let segments = fs::read_dir(dir.join("segments")).unwrap().map(|it| it.unwrap().path());
    let segments: Vec<PathBuf> = segments.collect();
    assert!(segments.len() > 40, "only {} segments", segments.len());

    let daemon = Daemon::start_with(&dir, TINY_STORAGE, |command| {
        command.env("LD_PRELOAD", &library);
    });
    let mut client = daemon.client();
    ticks.check(&mut client);
    let process = PathBuf::from(format!("/proc/{}", daemon.pid()));
    assert!(!fs::read_to_string(process.join("maps")).unwrap().contains(".seg"));
    let open = fs::read_dir(process.join("fd")).unwrap().flat_map(|it| it?.path().read_link());
    let open: Vec<PathBuf> = open.filter(|it| it.parent().unwrap().ends_with("segments")).collect();
    assert!((1..=32).contains(&open.len()), "{} segments are open", open.len());

    // With a map, touching the pages that are gone would raise SIGBUS.
    let victim = open.iter().min().unwrap();
    fs::File::options().write(true).open(victim).unwrap().set_len(0).unwrap();
    let first: u64 = victim.to_str().unwrap().rsplit(['-', '.']).nth(1).unwrap().parse().unwrap();
    let refusal = client.run(&format!("XRANGE ticks {} + COUNT 1", first + 1));
    assert!(refusal.error().contains("cut short or unreadable"), "{refusal}");
    ticks.append(&mut client, 1);
}
