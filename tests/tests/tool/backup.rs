//! BACKUP, and the stores that it makes.

use std::fs;
use std::os::unix::fs::MetadataExt;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::SeqCst};
use std::thread;

use tempfile::TempDir;
use thalweg_tests::{Daemon, TINY_STORAGE, Value, wait_until};

use crate::support::{Store, append, tool};

fn start(store: &Store) -> (Daemon, TempDir) {
    let backups = tempfile::tempdir().unwrap();
    let flags = [TINY_STORAGE, &["--backup-dir", backups.path().to_str().unwrap()]].concat();
    (Daemon::start_in(store.dir(), &flags), backups)
}

#[test]
fn a_backup_is_an_ordinary_store_of_its_own() {
    let store = Store::sample();
    let (daemon, backups) = start(&store);
    let mut client = daemon.client();
    let before = client.ok("XINFO STREAM ticks FULL COUNT 0");
    assert_eq!(client.info("last_backup_time").unwrap(), "0");
    for (name, option, links) in [("copied", "", 1), ("linked", " LINK", 2)] {
        client.ok(&format!("BACKUP {name}{option}"));
        let dir = backups.path().join(name);
        let segments = dir.join("segments").read_dir().unwrap();
        let names = segments.map(|it| it.unwrap().metadata().unwrap().nlink());
        assert_eq!(names.max(), Some(links));
        tool(&dir, "verify DIR", b"").exits(0);

        let mut restored = Daemon::start_in(&dir, TINY_STORAGE);
        assert_eq!(restored.client().ok("XINFO STREAM ticks FULL COUNT 0"), before);
        append(&mut restored.client(), "ticks", 1000..1500);
        restored.client().ok("SAVE");
        append(&mut restored.client(), "ticks", 1500..1510);
        restored.kill();
        restored.restart();
        assert_eq!(restored.client().ok("XLEN ticks").integer(), 609 + 510);
    }
    assert_ne!(client.info("last_backup_time").unwrap(), "0");
    assert_eq!(client.ok("XINFO STREAM ticks FULL COUNT 0"), before);
    store.tool("verify DIR").exits(0);
}

#[test]
fn backups_amid_writes_and_trims_hold_one_moment() {
    let store = Store::empty();
    let (daemon, backups) = start(&store);
    let (acknowledged, is_done) = (AtomicU64::new(0), AtomicBool::new(false));
    let mut writer = daemon.client();
    let (floors, replies): (Vec<u64>, Vec<Value>) = thread::scope(|scope| {
        scope.spawn(|| {
            for first in (1..).step_by(20).take_while(|_| !is_done.load(SeqCst)) {
                let steps = (first..first + 20).flat_map(|id: u64| {
                    let add = |key| format!("XADD {key} MAXLEN 300 {id} v {:x}", id.pow(3));
                    ["MULTI".into(), add("left"), add("right"), "EXEC".into()]
                });
                writer.pipeline(steps.chain(["SAVE".into()]));
                acknowledged.store(first + 19, SeqCst);
            }
        });
        wait_until("trims begin", || acknowledged.load(SeqCst) > 400);
        let mut client = daemon.client();
        let backup = |n| (acknowledged.load(SeqCst), client.run(&format!("BACKUP {n}")));
        let outcomes = (0..8).map(backup).unzip();
        is_done.store(true, SeqCst);
        outcomes
    });
    assert_eq!(replies, vec![Value::ok(); 8]);
    for (n, floor) in floors.into_iter().enumerate() {
        let dir = backups.path().join(n.to_string());
        tool(&dir, "verify DIR", b"").exits(0);
        let ids = |key| tool(&dir, &format!("dump DIR {key}"), b"").exits(0).ids();
        let left = ids("left");
        assert_eq!(left, ids("right"));
        assert_eq!(left, Vec::from_iter(left[0]..left[0] + 300));
        assert!(left[299] >= floor);
    }
}

#[test]
fn damage_fails_the_backup_and_leaves_nothing() {
    for kind in [".seg", ".tail"] {
        let store = Store::sample();
        let file = store.files(kind).remove(0);
        for block in store.parts(&file, "block") {
            store.harm(&file, &block);
        }
        let (daemon, backups) = start(&store);
        for command in ["BACKUP one", "BACKUP one LINK"] {
            let blame = format!("{} is damaged", store.dir().join(&file).display());
            let reply = daemon.client().run(command);
            assert!(reply.error().contains(&blame), "{reply}");
            assert_eq!(backups.path().read_dir().unwrap().count(), 0);
        }
        assert_eq!(daemon.client().info("last_backup_time").unwrap(), "0");
    }
}

#[test]
fn it_writes_only_new_folders_under_the_backup_folder() {
    let refusal = Daemon::start(&[]).client().run("BACKUP one");
    assert!(refusal.error().contains("--backup-dir"));

    let store = Store::empty();
    let (daemon, backups) = start(&store);
    let mut client = daemon.client();
    let inside = backups.path().join("absolute").display().to_string();
    for name in ["", ".", "..", "a/../b", &inside, ".a.partial", "a\0", &"a".repeat(129)] {
        assert!(client.call(&["BACKUP", name]).error().contains("name is"));
    }
    assert_eq!(client.run("BACKUP one HARD").error(), "ERR syntax error");
    assert_eq!(backups.path().read_dir().unwrap().count(), 0);

    client.ok("BACKUP one");
    fs::write(backups.path().join("file"), "kept").unwrap();
    fs::create_dir(backups.path().join(".busy.partial")).unwrap();
    for name in ["one", "file", "busy"] {
        assert!(client.call(&["BACKUP", name]).error().contains("cannot create"));
    }
    assert_eq!(backups.path().read_dir().unwrap().count(), 3);
    let restored = Daemon::start_in(&backups.path().join("one"), &[]);
    restored.client().ok("XADD s * a b");
}
