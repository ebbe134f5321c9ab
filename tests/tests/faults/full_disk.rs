//! A full disk refuses appends and the transactions that may make them, and nothing else.

use std::fs::{self, File};
use std::process::Command;

use thalweg_tests::{Client, Daemon, Format, Volume, output_of, wait_until};

use crate::ledger::Ledger;

const DISK_FULL: &str = "ERR the disk is full: trim or delete streams, or add space";
const ENTRY_BYTES: usize = 64 << 10;
const SMALL_LOG: &[&str] = &["--log-file-bytes", "1MiB", "--log-max-bytes", "6MiB"];
const FILLER: &str = "filler";
const COPY: &str = "copy";
const FORMATS: [Format; 2] = [Format::Ext4, Format::Xfs];

/// A daemon with a backlog in segments and 100 entries pending.
struct Scene {
    // Declared first, so that it ends before its volume is unmounted.
    daemon: Daemon,
    client: Client,
    ticks: Ledger,
    acked: u64,
    volume: Volume,
}

impl Scene {
    fn new(format: Format) -> Self {
        println!("on {format:?}");
        let volume = Volume::new(format);
        volume.leave_free("ballast", 32 << 20);
        let daemon = Daemon::start_in(&volume.path().join("store"), SMALL_LOG);
        let (mut client, mut ticks) = (daemon.client(), Ledger::new("ticks", ENTRY_BYTES));
        ticks.append(&mut client, 130);
        client.ok("XGROUP CREATE ticks g 0");
        client.ok("XREADGROUP GROUP g c COUNT 100 STREAMS ticks >");
        for key in ["small", "doomed"] {
            Ledger::new(key, 100).append(&mut client, 10);
        }
        client.ok("SAVE");
        Self { daemon, client, ticks, acked: 0, volume }
    }

    fn append_until_full(&mut self) {
        assert_eq!(self.ticks.append_until_refused(&mut self.client), DISK_FULL);
    }

    /// Makes a copy that shares the store's blocks, so that overwriting them needs space.
    fn reflink(&self) {
        let copy = self.volume.path().join(COPY);
        output_of(
            Command::new("cp").args(["-r", "--reflink=always"]).args([self.daemon.dir(), &copy]),
        );
    }

    fn restart(&mut self) {
        self.daemon.restart();
        self.client = self.daemon.client();
    }

    fn read_ack_and_delete(&mut self) {
        self.ticks.check(&mut self.client);
        let pending = self.client.ok("XPENDING ticks g")[0].integer();
        assert_eq!(pending as u64, 100 - self.acked);
        assert_eq!(self.client.ok("XLEN small").integer() as u64, 10 - self.acked);
        self.acked += 1;
        for command in ["XACK ticks g", "XDEL small"] {
            assert_eq!(self.client.ok(&format!("{command} {}", self.acked)).integer(), 1);
        }
        assert_eq!(self.client.ok("DEL doomed").integer(), i64::from(self.acked == 1));
    }

    /// `keep_full` runs while the daemon is down.
    fn carry_on_through_restarts(&mut self, keep_full: impl Fn(&Volume)) {
        self.read_ack_and_delete();
        self.daemon.kill();
        keep_full(&self.volume);
        self.restart();
        self.read_ack_and_delete();
        assert!(self.daemon.terminate().success());
        keep_full(&self.volume);
        self.restart();
        self.read_ack_and_delete();
        self.append_until_full();
    }

    fn expect_appends_to_resume(mut self) {
        wait_until("appends to resume", || self.ticks.try_append(&mut self.client).is_ok());
        self.ticks.append(&mut self.client, 12);
        self.client.ok("SAVE");
        assert_eq!(self.client.info("disk_full").unwrap(), "0");
        self.restart();
        self.read_ack_and_delete();
    }
}

#[test]
#[ignore = "needs root and xfsprogs"]
fn filled_by_the_store_and_freed_by_a_trim() {
    for mut scene in FORMATS.into_iter().map(Scene::new) {
        scene.append_until_full();
        // Space was set aside, so checkpoints and deliveries outlast appends.
        scene.client.ok("SAVE");
        scene.client.ok("XGROUP CREATE ticks late 0");
        scene.client.ok("XREADGROUP GROUP late c COUNT 10 STREAMS ticks >");
        scene.carry_on_through_restarts(|_| {});
        scene.ticks.trim_to(&mut scene.client, 12);
        scene.expect_appends_to_resume();
    }
}

/// Each job makes a change that needs no space, and then one that does.
#[test]
#[ignore = "needs root"]
fn a_transaction_or_a_script_is_not_left_half_done() {
    const JOBS: i64 = 20_000;
    const MOVE: &str = "redis.call('lpop', 'todo') return redis.call('rpush', 'done', ARGV[1])";
    let mut scene = Scene::new(Format::Ext4);
    // EXEC's estimate leaves out a write that adds nothing, and so this key's many bytes.
    let (lease, result) = ("k".repeat(8 << 10), "r".repeat(1 << 10));
    scene.client.ok(&format!("SET {lease} 1"));
    scene.client.ok(&format!("RPUSH todo{}", " j".repeat(JOBS as usize)));
    scene.append_until_full();
    let client = &mut scene.client;
    let left = |client: &mut Client| {
        let [todo, done] = ["LLEN todo", "LLEN done"].map(|line| client.ok(line).integer());
        assert_eq!(todo + done, JOBS);
        todo
    };
    let (renew, push) = (format!("EXPIRE {lease} 9999"), format!("RPUSH done {result}"));
    loop {
        client.pipeline(["MULTI", &renew, "LPOP todo", &push]);
        let reply = client.run("EXEC");
        assert!(left(client) > 0);
        if reply.is_error() {
            assert!(reply.error().starts_with("EXECABORT"), "{reply}");
            break;
        }
    }
    while !client.call(&["EVAL", MOVE, "0", &result]).is_error() {}
    let huge = "r".repeat(4 << 20);
    assert!(client.call(&["EVAL", MOVE, "0", &huge]).error().starts_with(DISK_FULL));
    client.pipeline(["MULTI", "LPOP todo"]);
    client.call(&["EVAL", "return redis.call('rpush', 'done', ARGV[1])", "0", &huge]);
    assert!(client.run("EXEC").error().starts_with("EXECABORT"));
    let todo = left(client);

    let count = "return redis.call('llen', 'todo')";
    assert_eq!(client.call(&["EVAL", count, "0", &huge]).integer(), todo);
    let free = "#!lua flags=allow-oom\nreturn redis.call('del', 'done', 'todo') > 0";
    assert_eq!(client.call(&["EVAL", free, "0", &huge]).integer(), 1);
}

/// Leaves entries in the log that no checkpoint has room for.
fn filled_by_another_file(format: Format) -> Scene {
    let mut scene = Scene::new(format);
    scene.ticks.append(&mut scene.client, 25);
    scene.volume.fill(FILLER);
    scene.append_until_full();
    scene.client.run("SAVE");
    scene.volume.fill(FILLER);
    scene.carry_on_through_restarts(|volume| volume.fill(FILLER));
    // btrfs frees overwritten blocks in its own time, so a small append may fit again by now.
    if format != Format::Btrfs {
        assert_eq!(scene.client.info("disk_full").unwrap(), "1");
    }
    scene
}

#[test]
#[ignore = "needs root and xfsprogs"]
fn filled_by_another_file_and_freed_by_a_trim() {
    for mut scene in FORMATS.into_iter().map(filled_by_another_file) {
        scene.ticks.trim_to(&mut scene.client, 12);
        scene.expect_appends_to_resume();
    }
}

#[test]
#[ignore = "needs root"]
fn filled_by_another_file_and_freed_by_compaction() {
    let Scene { daemon, client, volume, .. } = &mut Scene::new(Format::Ext4);
    let reserve = daemon.dir().join("COMPACTION-RESERVE");
    wait_until("the reserve", || reserve.metadata().is_ok_and(|it| it.len() > 500 << 10));
    volume.fill(FILLER);
    // Every segment keeps more than the reserve for checkpoints has room for.
    let before = client.ok("MEMORY USAGE ticks").integer();
    client.pipeline((1..=130).filter(|id| id % 5 > 1).map(|id| format!("XDEL ticks {id}")));
    wait_until("compaction", || client.ok("MEMORY USAGE ticks").integer() < before / 3 * 2);
    assert_eq!(client.ok("XRANGE ticks - +").items().len(), 52);
}

#[test]
#[ignore = "needs root and xfsprogs"]
fn filled_by_another_file_that_then_goes() {
    let scene = filled_by_another_file(Format::Ext4);
    fs::remove_file(scene.volume.path().join(FILLER)).unwrap();
    scene.expect_appends_to_resume();
}

#[test]
#[ignore = "needs root and btrfs-progs"]
fn btrfs_filled_by_the_store_or_another_file_and_freed_by_a_trim() {
    let mut by_the_store = Scene::new(Format::Btrfs);
    by_the_store.append_until_full();
    by_the_store.carry_on_through_restarts(|_| {});
    for mut scene in [by_the_store, filled_by_another_file(Format::Btrfs)] {
        scene.ticks.trim_to(&mut scene.client, 12);
        scene.expect_appends_to_resume();
    }
}

#[test]
#[ignore = "needs root and xfsprogs"]
fn reflinked_on_xfs_filled_and_freed_by_a_trim() {
    let mut scene = Scene::new(Format::Xfs);
    // The trim can free only what the copy does not share: these, and not the log.
    let mut later = Ledger::new("later", ENTRY_BYTES);
    later.append(&mut scene.client, 130);
    scene.client.ok("SAVE");
    scene.reflink();
    fs::remove_dir_all(scene.volume.path().join(COPY).join("segments")).unwrap();
    scene.volume.fill(FILLER);
    scene.append_until_full();
    scene.client.run("SAVE");
    scene.volume.fill(FILLER);
    scene.carry_on_through_restarts(|volume| volume.fill(FILLER));
    later.trim_to(&mut scene.client, 0);
    scene.expect_appends_to_resume();
}

#[test]
#[ignore = "needs root and xfsprogs"]
fn reflinked_on_xfs_while_stopped_it_starts_and_takes_a_trim() {
    let mut scene = Scene::new(Format::Xfs);
    assert!(scene.daemon.terminate().success());
    scene.reflink();
    scene.volume.fill(FILLER);
    scene.restart();
    scene.read_ack_and_delete();
    scene.ticks.trim_to(&mut scene.client, 12);
    scene.restart();
    scene.read_ack_and_delete();
    fs::remove_dir_all(scene.volume.path().join(COPY)).unwrap();
    scene.expect_appends_to_resume();
}

/// btrfs shares even the reserves with a copy, so the store has nothing to free.
#[test]
#[ignore = "needs root and btrfs-progs"]
fn reflinked_on_btrfs_it_serves_reads_until_there_is_space() {
    let mut scene = Scene::new(Format::Btrfs);
    scene.ticks.append(&mut scene.client, 1);
    scene.daemon.kill();
    scene.reflink();
    scene.volume.fill(FILLER);
    scene.restart();
    scene.ticks.check(&mut scene.client);
    scene.append_until_full();
    fs::remove_file(scene.volume.path().join(FILLER)).unwrap();
    scene.expect_appends_to_resume();
}

/// These streams have no segment to unlink: they share the files of the tail journal.
#[test]
#[ignore = "needs root and xfsprogs"]
fn filled_by_another_file_and_freed_by_deleting_small_streams() {
    let mut scene = Scene::new(Format::Ext4);
    fs::remove_file(scene.volume.path().join("ballast")).unwrap();
    let keys: Vec<String> = (0..250).map(|number| format!("tenant:{number}")).collect();
    for key in &keys {
        Ledger::new(key, ENTRY_BYTES).append(&mut scene.client, 1);
    }
    scene.client.ok("SAVE");
    scene.ticks.append(&mut scene.client, 25);
    scene.volume.leave_free("ballast", 4 << 20);
    scene.volume.fill(FILLER);
    scene.append_until_full();
    scene.client.ok(&format!("DEL {}", keys.join(" ")));
    scene.expect_appends_to_resume();
}

#[test]
#[ignore = "needs root and xfsprogs"]
fn out_of_inodes_until_other_files_go() {
    let mut scene = Scene::new(Format::Ext4);
    let crowd = scene.volume.path().join("crowd");
    fs::create_dir(&crowd).unwrap();
    let take_every_inode = |_: &Volume| {
        let mut created = (0..).map(|number: u32| File::create(crowd.join(number.to_string())));
        assert_eq!(created.find_map(Result::err).unwrap().kind(), std::io::ErrorKind::StorageFull);
    };
    take_every_inode(&scene.volume);
    scene.append_until_full();
    scene.carry_on_through_restarts(take_every_inode);
    fs::remove_dir_all(&crowd).unwrap();
    scene.expect_appends_to_resume();
}

#[test]
#[ignore = "needs root, to mount a file system"]
fn a_backup_that_does_not_fit_leaves_nothing() {
    let shelf = Volume::new(Format::Ext4);
    shelf.leave_free(FILLER, 2 << 20);
    let backups = shelf.path().join("backups");
    let daemon = Daemon::start(&["--backup-dir", backups.to_str().unwrap()]);
    let (mut client, mut ticks) = (daemon.client(), Ledger::new("ticks", ENTRY_BYTES));
    ticks.append(&mut client, 100);

    let refusal = client.run("BACKUP monday");
    assert!(refusal.error().contains("cannot fit the backup"), "{refusal}");
    assert_eq!(backups.read_dir().unwrap().count(), 0);
    ticks.append(&mut client, 1);

    fs::remove_file(shelf.path().join(FILLER)).unwrap();
    client.ok("BACKUP monday");
    ticks.check(&mut Daemon::start_in(&backups.join("monday"), &[]).client());
}
