//! A daemon with `--read-only`, which serves a folder and changes nothing in it.

use std::fs;
use std::path::Path;
use std::process::Command;

use thalweg_tests::{Daemon, output_of, server_binary, wait_until};

use crate::support::{Store, append, image_of, tool};

const READ_ONLY: &str = "READONLY You can't write against a read only replica.";

/// What a daemon that must not start says.
pub fn refusal(dir: &Path, flags: &[&str]) -> String {
    let mut command = Command::new(server_binary());
    let output = command.args(["--port", "0", "--dir"]).arg(dir).args(flags).output().unwrap();
    assert!(!output.status.success());
    String::from_utf8(output.stderr).unwrap()
}

#[test]
fn a_killed_store_is_served_whole_and_left_as_it_was() {
    let store = Store::sample();
    fs::remove_file(store.dir().join("LOCK")).unwrap();
    // An ordinary start would unlink this.
    fs::write(store.dir().join("segments/000099-000000000000.seg"), "left by a crash").unwrap();
    let before = store.image();
    let mut daemon = Daemon::start_in(store.dir(), &["--read-only", "--checkpoint-interval=1ms"]);
    let mut client = daemon.client();
    assert_eq!(client.ok("XRANGE ticks - +").items().len(), Store::ticks().len());
    assert_eq!(client.ok("XPENDING ticks alerts")[0].integer(), 3);
    assert_eq!(client.info("read_only").unwrap(), "1");
    for line in [
        "XADD ticks * a b",
        "DEL missing",
        "XREADGROUP GROUP alerts ana STREAMS ticks >",
        "FLUSHALL",
        "SAVE",
        "BGSAVE",
        "BACKUP one",
        "REPLICAOF NO ONE",
    ] {
        assert_eq!(client.run(line).error(), READ_ONLY, "{line}");
    }
    assert!(client.call(&["EVAL", "redis.call('DEL', 'ticks')", "0"]).error().contains("READONLY"));
    assert_eq!(client.call(&["EVAL", "return redis.call('XLEN', 'small')", "0"]).integer(), 3);
    assert_eq!(client.pipeline(["MULTI", "XLEN small", "EXEC"])[2].to_string(), "[3]");
    assert!(client.ok("XREAD BLOCK 1 STREAMS ticks $").is_nil());
    assert!(daemon.terminate().success());
    assert_eq!(store.image(), before);
}

#[test]
fn a_backup_shows_what_time_has_passed_until_an_ordinary_daemon_opens_it() {
    let backups = tempfile::tempdir().unwrap();
    let daemon = Daemon::start(&["--backup-dir", backups.path().to_str().unwrap()]);
    let mut client = daemon.client();
    append(&mut client, "aged", 1..=3);
    // Under a pause, the daemon itself removes nothing before the backup is made.
    let limits = ["XPOLICY SET aged MAXAGE 1", "SET lock me PX 200", "CLIENT PAUSE 60000 WRITE"];
    client.pipeline([&["MULTI"], &limits[..], &["EXEC"]].concat());
    client.ok("BACKUP monday");
    client.ok("CLIENT UNPAUSE");
    wait_until("their time passes", || {
        client.ok("XLEN aged").integer() + client.ok("EXISTS lock").integer() == 0
    });

    let dir = backups.path().join("monday");
    // As an object store would.
    fs::remove_dir(dir.join("log")).unwrap();
    let before = image_of(&dir);
    let reader = Daemon::start_in(&dir, &["--read-only", "yes"]);
    let mut client = reader.client();
    assert_eq!(client.ok("XLEN aged").integer(), 3);
    assert_eq!((client.ok("GET lock").text(), client.ok("PTTL lock").integer()), ("me", 0));
    assert_eq!((client.ok("DBSIZE").integer(), client.ok("KEYS *").items().len()), (2, 2));
    assert_eq!(client.ok("SCAN 0")[1].items().len(), 2);
    drop(reader);

    let restored = backups.path().join("restored");
    let run = tool(&dir, &format!("restore DIR --to {}", restored.display()), b"").exits(0);
    assert!(run.stdout.contains("Retention removes 3 of the 3 entries"), "{}", run.stdout);
    assert!(run.stdout.contains("expiry time of 1 key has passed"), "{}", run.stdout);
    let daemon = Daemon::start_in(&restored, &[]);
    assert!(!daemon.log().contains("is a backup"));
    let mut client = daemon.client();
    wait_until("retention runs", || client.ok("XLEN aged").integer() == 0);
    let into_daemon = format!("restore DIR --to redis://127.0.0.1:{}", daemon.port());
    let left_out = tool(&dir, &format!("{into_daemon} --match lock --json"), b"").exits(1);
    assert_eq!(left_out.json()["keys"][0]["result"], "expired");
    // The stream's success does not hide it.
    let partly = tool(&dir, &format!("{into_daemon}/1 --db 0 --match *"), b"").exits(1);
    assert!(partly.stdout.contains("Restored 1 of 2 keys: 1 NOT restored"), "{}", partly.stdout);
    tool(&dir, &format!("{into_daemon} --match * --prepend --persist"), b"").exits(0);
    assert_eq!((client.ok("XLEN aged").integer(), client.ok("TTL lock").integer()), (3, -1));
    assert_eq!(client.ok("XPOLICY GET aged").field("maxage")[0].integer(), 0);
    assert_eq!(image_of(&dir), before);

    assert!(Daemon::start_in(&dir, &[]).log().contains("is a backup, and is now open for writing"));
}

#[test]
fn readers_share_a_folder_and_no_writer_does() {
    let store = Store::sample();
    let readers = [(); 2].map(|()| Daemon::start_in(store.dir(), &["--read-only"]));
    assert!(refusal(store.dir(), &[]).contains("is in use"));
    store.tool("load DIR ticks").exits(2).warns("stop it first");
    drop(readers);
    let _writer = store.start();
    assert!(refusal(store.dir(), &["--read-only"]).contains("is in use"));
}

#[test]
fn it_makes_no_store_and_follows_no_one() {
    let folder = tempfile::tempdir().unwrap();
    assert!(refusal(folder.path(), &["--read-only"]).contains("holds no Thalweg store"));
    assert!(refusal(&folder.path().join("missing"), &["--read-only"]).contains("cannot read"));
    let following = refusal(folder.path(), &["--read-only", "--replicaof", "127.0.0.1", "1"]);
    assert!(following.contains("read-only cannot be used with replicaof"), "{following}");
    assert_eq!(folder.path().read_dir().unwrap().count(), 0);
}

#[test]
fn a_store_of_the_first_format_is_served_and_restored_without_an_upgrade() {
    for name in ["closed", "killed"] {
        let scratch = tempfile::tempdir().unwrap();
        let stores = Path::new(env!("CARGO_MANIFEST_DIR")).join("../engine/tests/format_1/stores");
        output_of(Command::new("cp").arg("-R").arg(stores.join(name)).arg(scratch.path()));
        let (dir, copy) = (scratch.path().join(name), scratch.path().join("copy"));
        let before = image_of(&dir);
        let mut reader = Daemon::start_in(&dir, &["--read-only"]);
        let key = reader.client().ok("SCAN 0 COUNT 1000")[1][0].bytes().to_vec();
        let read = |daemon: &Daemon| daemon.client().call(&[&b"XRANGE"[..], &key, b"-", b"+"]);
        let entries = read(&reader);
        assert!(!entries.is_error());
        tool(&dir, &format!("restore DIR --to {}", copy.display()), b"").exits(0);
        assert!(reader.terminate().success());
        assert_eq!(image_of(&dir), before);
        assert_eq!(fs::read(copy.join("MANIFEST")).unwrap(), before[Path::new("MANIFEST")]);
        assert_eq!(read(&Daemon::start_in(&copy, &["--read-only"])), entries);
    }
}

#[cfg(all(target_os = "linux", target_env = "gnu"))]
#[test]
fn a_stopped_member_is_read_with_its_log_and_a_running_set_takes_entries_back() {
    let mut set = thalweg_tests::ReplicaSet::start(3, &["--checkpoint-interval=1h"]);
    let (leader, followers) = (set.leader(), set.followers());
    let mut client = set[leader].client();
    append(&mut client, "ticks", 1..=5);
    set.wait_until_whole();
    let dir = set[followers[0]].dir.clone();
    assert!(refusal(&dir, &["--read-only"]).contains("is in use"));
    set[followers[0]].kill();
    let before = image_of(&dir);
    assert_eq!(Daemon::start_in(&dir, &["--read-only"]).client().ok("XLEN ticks").integer(), 5);

    let copy = Store::empty();
    tool(&dir, &format!("restore DIR --to {}", copy.dir().display()), b"").exits(0);
    assert_eq!(copy.start().client().ok("XLEN ticks").integer(), 5);

    client.ok("XADD ticks MAXLEN 1 6 price 1");
    let port = set[followers[1]].port.number;
    let line = format!("restore DIR --to redis://127.0.0.1:{port} --match ticks --prepend");
    tool(&dir, &line, b"").exits(0);
    assert_eq!(image_of(&dir), before);
    set[followers[0]].start();
    set.wait_until_whole();
    let mut follower = set[followers[0]].client();
    follower.ok("READONLY");
    wait_until("it has them", || follower.run("XRANGE ticks - +") == client.ok("XRANGE ticks - +"));
    assert_eq!(client.ok("XLEN ticks").integer(), 6);
}
