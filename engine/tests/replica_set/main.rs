//! A replica set as a host uses it. The simulation covers faults at every step; these tests
//! cover the threads and the real file system, which it leaves out.
#![cfg(all(target_os = "linux", target_env = "gnu"))]
#![allow(clippy::unwrap_used, reason = "a panic is how a test fails")]

mod purge;
#[path = "../support/secrets.rs"]
mod secrets;
mod set;

use std::fs;
use std::path::Path;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::sync::{Arc, OnceLock};

use thalweg::replication::{Duty, Lane, Obstacle, Refusal, Role, detach};
use thalweg::{Error, Store};

use crate::set::{Set, eventually, orders, store_options};

fn assert_all_hold(set: &Set, names: &[&str], count: u64) {
    set.wait_until_whole(names.len());
    for name in names {
        assert_eq!(set.orders(name), Vec::from_iter(0..count), "on {name}");
    }
}

#[test]
fn a_lone_store_becomes_the_first_member_and_seeds_the_others() {
    let mut set = Set::new();
    let lone = store_options().open(set.path("b")).unwrap();
    lone.stream("orders").append([("n", "0")]).unwrap();
    drop(lone);
    ["a", "b", "c"].into_iter().for_each(|name| set.start(name));
    set.append(1..400);
    assert_all_hold(&set, &["a", "b", "c"], 400);

    let follower = set.member(&set.a_follower()).store().1.unwrap();
    assert!(matches!(follower.stream("orders").append([("n", "0")]), Err(Error::ReadOnly)));
    set.stop("b");
    assert!(matches!(Store::open(set.path("b")), Err(Error::InReplicaSet(_))));
}

#[test]
fn a_store_is_copied_although_a_tail_file_has_lost_its_dead_end() {
    let mut set = Set::new();
    let lone = store_options().open(set.path("b")).unwrap();
    lone.stream("orders")
        .append([("n", "0"), ("note", "long enough to outweigh the other")])
        .unwrap();
    lone.checkpoint().unwrap();
    lone.stream("other").append([("n", "0")]).unwrap();
    lone.checkpoint().unwrap();
    lone.stream("other").remove().unwrap();
    drop(lone);
    let journals = set.path("b").join("journals").read_dir().unwrap().map(|it| it.unwrap().path());
    let tail = journals.filter(|it| it.extension().unwrap() == "tail").max().unwrap();
    let bytes = fs::read(&tail).unwrap();
    fs::write(&tail, &bytes[..bytes.len() - 1]).unwrap();
    ["a", "b", "c"].into_iter().for_each(|name| set.start(name));
    assert_all_hold(&set, &["a", "b", "c"], 1);
}

#[test]
fn no_set_forms_from_two_stores() {
    let mut set = Set::new();
    for name in ["a", "c"] {
        Store::open(set.path(name)).unwrap().stream("orders").append([("n", name)]).unwrap();
    }
    ["a", "b", "c"].into_iter().for_each(|name| set.start(name));
    let obstacle = Role::Outside(Obstacle::SeveralHoldData("a".into(), "c".into()));
    for name in ["a", "b", "c"] {
        eventually("the reason", || (set.status(name).role == obstacle).then_some(()));
    }
}

#[test]
fn a_founder_that_lists_only_itself_founds_no_second_set() {
    let mut set = Set::new();
    let make_store = |set: &Set| {
        let lone = store_options().open(set.path("a")).unwrap();
        lone.stream("orders").append([("n", "0")]).unwrap();
    };
    make_store(&set);
    set.start_listing("a", &[]).unwrap();
    set.append(1..10);
    for name in ["b", "c"] {
        set.start_listing(name, &["a"]).unwrap();
        eventually("a member", || set.member(&set.leader().0).add(name, Duty::Voter).ok());
    }
    for is_restored in [false, true] {
        set.wait_until_whole(3);
        set.stop("a");
        fs::remove_dir_all(set.path("a")).unwrap();
        if is_restored {
            make_store(&set);
        } else {
            set.cut_off(&["a"]);
        }
        set.start_listing("a", &[]).unwrap();
        if !is_restored {
            assert_eq!(set.status("a").role, Role::Outside(Obstacle::Alone));
            set.cut_off(&[]);
        }
        assert_all_hold(&set, &["a", "b", "c"], 10);
    }
}

#[test]
fn a_leader_that_is_cut_off_shows_nothing_and_rolls_back() {
    let set = Set::of_three();
    set.append(0..10);
    let (old, store) = set.leader();
    set.cut_off(&[&old]);
    let (reader, writer) = (store.session(), store.session());
    let read = reader.stream("orders").len().map(|_| reader.commit());
    let write = writer.stream("orders").append([("n", "99")]).map(|_| writer.commit());
    for commit in [read, write] {
        assert!(matches!(commit.and_then(|it| it.wait()), Err(Error::Closed)));
    }
    set.append(10..20);
    set.cut_off(&[]);
    assert_all_hold(&set, &["a", "b", "c"], 20);
}

#[test]
fn a_member_catches_up_from_the_log_or_else_from_a_copy() {
    let mut set = Set::of_three();
    let follower = set.a_follower();
    for (from, to, copies) in [(0, 150, 0), (150, 3000, 1)] {
        set.stop(&follower);
        (from..to).step_by(10).for_each(|first| set.append(first..first + 10));
        set.start(&follower);
        assert_all_hold(&set, &["a", "b", "c"], to);
        assert_eq!(set.status(&follower).copies_installed, copies);
    }
}

#[test]
fn a_wiped_or_damaged_member_takes_its_place_again() {
    let mut set = Set::of_three();
    set.append(0..300);
    for (path, keeps_id) in [("", false), ("MANIFEST", true), ("member/raft/MANIFEST", false)] {
        set.wait_until_whole(3);
        let (name, _) = set.leader();
        let id = set.status(&name).id;
        set.stop(&name);
        match path {
            "" => fs::remove_dir_all(set.path(&name)).unwrap(),
            file => fs::write(set.path(&name).join(file), [7; 100]).unwrap(),
        }
        set.start(&name);
        assert_all_hold(&set, &["a", "b", "c"], 300);
        assert_eq!(set.status(&name).id == id, keeps_id, "after losing {path:?}");
    }
}

#[test]
fn a_store_that_lacks_trimmed_files_is_not_read_until_it_has_applied_the_trim_again() {
    let mut set = Set::of_three();
    set.append(0..200);
    set.wait_until_whole(3);
    let (name, store) = set.leader();
    let other = set.a_follower();
    store.checkpoint().unwrap();
    let before = set.status(&name).last_index;
    set.lose(Lane::Entries);
    let session = store.session();
    session.stream("orders").remove().unwrap();
    let _unconfirmed = session.commit();
    eventually("the removal to be logged", || {
        let mut members = set.status(&name).members.into_iter();
        members.find(|it| it.address == name && it.synced_index > before)
    });
    set.cut_off(&["a", "b", "c"]);
    ["a", "b", "c"].into_iter().for_each(|name| set.stop(name));
    // So is a member left that has freed space on a full disk, and not yet stored its commit index.
    let segments = Vec::from_iter(set.path(&name).join("segments").read_dir().unwrap());
    assert!(!segments.is_empty());
    segments.into_iter().for_each(|it| fs::remove_file(it.unwrap().path()).unwrap());

    set.start(&name);
    assert!(!set.status(&name).is_readable);
    set.lose(Lane::Files);
    set.cut_off(&[]);
    set.start(&other);
    assert_eq!(set.leader().0, name);
    assert!(set.status(&name).is_readable && set.orders(&name).is_empty());
}

fn copy_folder(from: &Path, to: &Path) {
    fs::create_dir(to).unwrap();
    for entry in from.read_dir().unwrap().map(Result::unwrap) {
        let (from, to) = (entry.path(), to.join(entry.file_name()));
        if from.is_dir() { copy_folder(&from, &to) } else { _ = fs::copy(from, to).unwrap() }
    }
}

#[test]
fn a_copy_of_a_members_folder_does_not_open_at_another_address() {
    let mut set = Set::of_three();
    set.append(0..10);
    let id = set.status("b").id;
    set.stop("b");
    copy_folder(&set.path("b"), &set.path("d"));
    let refusal = set.start_listing("d", &["a", "b", "c"]).unwrap_err();
    assert!(matches!(&refusal, Error::OtherMember { address, .. } if **address == *"b"));

    // The refusal has cost the folder nothing.
    fs::remove_dir_all(set.path("b")).unwrap();
    fs::rename(set.path("d"), set.path("b")).unwrap();
    set.start("b");
    assert_all_hold(&set, &["a", "b", "c"], 10);
    assert_eq!(set.status("b").id, id);
}

#[test]
fn a_copy_from_before_a_member_had_its_seat_is_not_taken_for_it() {
    let mut set = Set::of_three();
    set.append(0..10);
    set.start("e");
    set.stop("e");
    copy_folder(&set.path("e"), &set.path("d"));
    ["d", "e"].into_iter().for_each(|name| set.start(name));
    eventually("a member", || set.member(&set.leader().0).add("e", Duty::Voter).ok());
    assert_all_hold(&set, &["a", "b", "c", "e"], 10);
    eventually("every member to name the leader by its seat", || {
        let _ = set.member(&set.leader().0).transfer(Some("e"));
        let leaders = ["a", "b", "c"].map(|it| set.status(it).leader.unwrap_or_default());
        assert!(!leaders.contains(&"d".to_owned()));
        (leaders == ["e"; 3]).then_some(())
    });
    assert!(matches!(set.status("d").role, Role::Outside(_)));
}

#[test]
fn members_are_added_handed_the_lead_and_removed() {
    let mut set = Set::of_three();
    set.append(0..50);
    set.start("d");
    let on_leader = |what, change: &dyn Fn(&str) -> Result<(), Refusal>| {
        eventually(what, || change(&set.leader().0).ok());
    };
    on_leader("a standby", &|leader| set.member(leader).add("d", Duty::Standby));
    assert_all_hold(&set, &["a", "b", "c", "d"], 50);
    assert_eq!(set.member(&set.leader().0).transfer(Some("d")), Err(Refusal::NoSuccessor));

    on_leader("a voter", &|leader| set.member(leader).add("d", Duty::Voter));
    on_leader("a handover", &|leader| set.member(leader).transfer(Some("d")));
    eventually("the new leader", || (set.leader().0 == "d").then_some(()));
    on_leader("a removal", &|leader| set.member(leader).remove("d"));
    eventually("the removal", || (set.status("d").role == Role::Removed).then_some(()));
    set.append(50..60);
    assert_all_hold(&set, &["a", "b", "c"], 60);
}

#[test]
fn heartbeats_go_on_however_long_a_large_entry_takes_to_send() {
    const LARGE: usize = 2 << 20;
    // In the longest election timeout, a leader sends under 40 heartbeats and greetings.
    const SMALL_MESSAGES: usize = 40;
    let (slow, small) = (Arc::new(OnceLock::new()), AtomicUsize::new(0));
    let sender = slow.clone();
    let mut set = Set::observed(Arc::new(move |from, lane, bytes| {
        if bytes > LARGE {
            sender.get_or_init(|| from.to_owned());
            eventually("heartbeats", || (small.load(Relaxed) > SMALL_MESSAGES).then_some(()));
        } else if lane == Lane::Control && sender.get().is_some_and(|it| it == from) {
            small.fetch_add(1, Relaxed);
        }
    }));
    ["a", "b", "c"].into_iter().for_each(|name| set.start(name));
    set.append(0..10);
    // Only the leader that made the entry can confirm it. A busy machine may depose one.
    eventually("the large entry", || {
        let stream = set.leader().1.stream("large");
        stream.append([("bytes", vec![7; LARGE])]).ok()
    });
    assert_eq!(set.status(slow.get().unwrap()).stopped.map(|it| it.to_string()), None);
    set.append(10..20);
    assert_all_hold(&set, &["a", "b", "c"], 20);
    let lens = ["a", "b", "c"].map(|it| set.member(it).store().1.unwrap().stream("large").len());
    assert!(lens.into_iter().all(|it| it.unwrap() > 0));
}

#[test]
fn a_survivor_becomes_a_lone_store_with_every_acknowledged_write() {
    let mut set = Set::of_three();
    set.append(0..200);
    set.wait_until_whole(3);
    ["a", "b", "c"].into_iter().for_each(|name| set.stop(name));
    let foreseen = detach(set.path("c"), &store_options(), true).unwrap();
    assert_eq!(foreseen.addresses, ["a", "b", "c"]);
    assert_eq!(detach(set.path("c"), &store_options(), false).unwrap(), foreseen);

    let lone = Store::open(set.path("c")).unwrap();
    lone.stream("orders").append([("n", "200")]).unwrap();
    assert_eq!(orders(&lone), Vec::from_iter(0..201));
}

#[test]
fn survivors_rank_by_their_last_term_before_their_last_commit() {
    let mut set = Set::of_three();
    set.append(0..10);
    let (old, store) = set.leader();
    set.cut_off(&[&old]);
    let session = store.session();
    // A busy machine may depose the leader first. Its term is then the lowest all the same.
    let _ = (0..20).try_for_each(|_| session.stream("other").append([("n", "0")]).map(drop));
    assert!(session.commit().wait().is_err());
    set.append(10..12);
    let (new, _) = set.leader();
    let term = set.status(&new).term;
    // The old leader learns of the election, and gets none of its entries.
    set.lose(Lane::Entries);
    set.cut_off(&[]);
    eventually("the new term", || (set.status(&old).term >= term).then_some(()));
    ["a", "b", "c"].into_iter().for_each(|name| set.stop(name));

    let [stale, best] =
        [&old, &new].map(|it| detach(set.path(it), &store_options(), true).unwrap());
    assert!(stale.last_term < best.last_term, "{stale:?} and {best:?}");
    detach(set.path(&new), &store_options(), false).unwrap();
    assert_eq!(orders(&Store::open(set.path(&new)).unwrap()), Vec::from_iter(0..12));
}
