//! A member whose disk is full, hangs, fails or holds damage.

use std::fs;
use std::path::{Path, PathBuf};

use thalweg_tests::{Format, ReplicaSet, TINY_STORAGE, Value, Volume, wait_until};

use crate::SMALL_LOG;
use crate::load::Load;

/// The member whose folder is on the volume.
const AILING: usize = 0;
const HEALTHY: [usize; 2] = [1, 2];

fn start_on(volume: &Volume, is_leading: bool) -> ReplicaSet {
    let mut set = ReplicaSet::plan(3, SMALL_LOG);
    set[AILING].dir = volume.path().join("store");
    set.start_all();
    make_leader(&set, if is_leading { AILING } else { HEALTHY[0] });
    set
}

fn make_leader(set: &ReplicaSet, member: usize) {
    wait_until("a transfer", || {
        let leader = set.wait_until_whole();
        let transfer = ["REPLICASET", "TRANSFER", &set[member].address];
        leader == member || {
            let _ = set[leader].client().try_call(&transfer);
            false
        }
    });
}

/// Whether a healthy member leads, and counts the ailing one as unfit.
fn is_passed_over(set: &ReplicaSet) -> bool {
    HEALTHY.iter().map(|&it| set[it].status()).any(|status| {
        let is_unfit = |it: &Value| {
            it.field("address").text() == set[AILING].address && it.field("state").text() == "unfit"
        };
        status.field("role").text() == "leader"
            && status.field("members").items().iter().any(is_unfit)
    })
}

/// Writes more than a member's log and memory hold, through a healthy member.
fn write_much(set: &ReplicaSet) {
    let value = "x".repeat(128 << 10);
    for number in 0..256 {
        let command = ["SET", &format!("large{}", number % 4), &value];
        wait_until("a large write", || {
            set[HEALTHY[0]].client().try_call(&command).is_ok_and(|it| !it.is_error())
        });
    }
}

/// The set holds what the writers were told, as the ailing member has it.
fn expect_recovery(set: &ReplicaSet, load: Load) {
    make_leader(set, AILING);
    load.wait_for_more();
    load.finish(set);
}

fn fill_a_disk(is_leading: bool) {
    let volume = Volume::new(Format::Ext4);
    volume.leave_free("ballast", 48 << 20);
    let set = start_on(&volume, is_leading);
    let load = Load::start(&set);
    volume.fill("filler");
    wait_until("the full member to be passed over", || is_passed_over(&set));
    write_much(&set);
    load.wait_for_more();
    expect_relay(&set);

    for name in ["filler", "ballast"] {
        fs::remove_file(volume.path().join(name)).expect("free the space");
    }
    expect_recovery(&set, load);
}

fn expect_relay(set: &ReplicaSet) {
    wait_until("a write through the ailing member", || {
        set[AILING].client().try_call(&["SET", "relayed", "1"]).is_ok_and(|it| !it.is_error())
    });
}

#[test]
#[ignore = "needs root, to mount a file system"]
fn the_set_goes_on_past_a_full_follower() {
    fill_a_disk(false);
}

#[test]
#[ignore = "needs root, to mount a file system"]
fn a_full_leader_gives_way() {
    fill_a_disk(true);
}

#[test]
#[ignore = "needs root, to mount a file system"]
fn the_set_goes_on_past_a_hung_follower() {
    let volume = Volume::new(Format::Ext4);
    let set = start_on(&volume, false);
    let load = Load::start(&set);
    let frozen = volume.freeze();
    write_much(&set);
    wait_until("the hung member to be passed over", || is_passed_over(&set));
    load.wait_for_more();
    expect_relay(&set);
    drop(frozen);
    expect_recovery(&set, load);
}

#[test]
#[ignore = "needs root, to mount a file system"]
fn a_hung_leader_gives_way_and_keeps_no_client_waiting() {
    let volume = Volume::new(Format::Ext4);
    let set = start_on(&volume, true);
    let (load, mut waiter) = (Load::start(&set), set[AILING].client());
    waiter.send_line("BLPOP nothing 0");
    let frozen = volume.freeze();
    wait_until("the hung member to be passed over", || is_passed_over(&set));
    assert!(waiter.is_closed());
    // Its store cannot be opened again, and relaying needs none.
    expect_relay(&set);
    load.wait_for_more();
    drop(frozen);
    expect_recovery(&set, load);
}

#[test]
#[ignore = "needs root and xfsprogs"]
fn a_leader_whose_sync_fails_exits_and_later_takes_its_place_again() {
    let disk = Volume::new(Format::Xfs);
    let volume = Volume::on(&disk, Format::Ext4);
    let mut set = start_on(&volume, true);
    let load = Load::start(&set);
    disk.cut_power();
    assert_eq!(set[AILING].daemon().wait_for_exit().code(), Some(1));
    let log = set[AILING].log();
    assert!(log.contains("cannot sync"), "{log}");
    set[AILING].kill();
    load.wait_for_more();

    let new_disk = Volume::new(Format::Ext4);
    set[AILING].dir = new_disk.path().join("store");
    set.start_all();
    expect_recovery(&set, load);
    set[AILING].kill();
}

fn oldest_file(folder: &Path) -> PathBuf {
    let files = fs::read_dir(folder).expect("list the folder").flatten();
    files.map(|it| it.path()).min().expect("a file")
}

fn set_aside(set: &ReplicaSet) -> usize {
    let files = fs::read_dir(set[AILING].dir.join("member")).expect("list the folder").flatten();
    files.filter(|it| it.file_name().to_string_lossy().starts_with("set-aside-")).count()
}

#[test]
fn a_damaged_member_rebuilds_itself_from_the_others() {
    let mut set = ReplicaSet::start(3, TINY_STORAGE);
    let load = Load::start(&set);
    for file in ["MANIFEST", "member/raft/MANIFEST", "segments"] {
        let mut path = set[AILING].dir.join(file);
        wait_until("a segment", || fs::read_dir(&path).map_or(true, |mut it| it.next().is_some()));
        set[AILING].stop();
        if path.is_dir() {
            path = oldest_file(&path);
        }
        let mut bytes = fs::read(&path).expect("read the file");
        let middle = bytes.len() / 2;
        bytes[middle] ^= 1;
        fs::write(&path, bytes).expect("damage the file");

        let before = set_aside(&set);
        set[AILING].start();
        wait_until("the damaged files to be set aside", || {
            // Only a read finds a damaged block.
            let mut client = set[AILING].client();
            let _ = client.try_call(&["READONLY"]);
            for key in ["w0", "w1", "w2", "w3"] {
                let _ = client.try_call(&["XRANGE", key, "-", "+"]);
            }
            set_aside(&set) > before
        });
        set.wait_until_whole();
    }
    expect_recovery(&set, load);
}
