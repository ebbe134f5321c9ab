//! Purging a set, judged by a search of every member's files.

use std::collections::BTreeSet;

use thalweg::Error;
use thalweg::replication::{Lane, PurgeFault};
use thalweg::unstable::OsFileSystem;

use crate::secrets::{SECRETS, assert_all_are_found, assert_rest_is_kept, bury, find, plant};
use crate::set::{Set, eventually};

/// Three members that each have every secret in their files.
fn set_with_secrets() -> Set {
    let set = Set::of_three();
    plant(&set.leader().1);
    set.wait_until_whole(3);
    for name in ["a", "b", "c"] {
        set.member(name).store().1.unwrap().checkpoint().unwrap();
        assert_all_are_found(&OsFileSystem, &set.path(name));
    }
    set
}

/// A starved machine may hold an election, which fails the purge.
fn purge(set: &Set) -> Vec<(String, PurgeFault)> {
    let unpurged = eventually("a purge", || set.member(&set.leader().0).purge().ok());
    unpurged.into_iter().map(|it| (it.address, it.fault)).collect()
}

fn assert_clean(set: &Set, name: &str) {
    assert_eq!(find(&OsFileSystem, &set.path(name), &SECRETS), []);
    assert_rest_is_kept(&eventually("an open store", || set.member(name).store().1));
}

#[test]
fn every_member_is_purged_and_its_log_still_recovers() {
    let mut set = set_with_secrets();
    let (_, store) = set.leader();
    bury(&store);
    assert!(matches!(store.purge(), Err(Error::InvalidArgument(_))));
    assert!(matches!(set.member(&set.a_follower()).purge(), Err(Error::ReadOnly)));
    assert_eq!(purge(&set), []);
    let names = ["a", "b", "c"];
    names.iter().for_each(|name| assert_clean(&set, name));

    let ids = names.map(|name| set.status(name).id);
    names.iter().for_each(|name| set.stop(name));
    names.iter().for_each(|name| set.start(name));
    set.wait_until_whole(3);
    assert_eq!(names.map(|name| set.status(name).id), ids);
    names.iter().for_each(|name| assert_clean(&set, name));
}

#[test]
fn a_member_that_is_down_is_named_and_the_log_kept_for_it_goes() {
    let mut set = set_with_secrets();
    let absent = set.a_follower();
    set.stop(&absent);
    bury(&set.leader().1);
    assert_eq!(purge(&set), [(absent.clone(), PurgeFault::Unreachable)]);
    ["a", "b", "c"].iter().filter(|it| **it != absent).for_each(|name| assert_clean(&set, name));

    // It needs a copy, whose files the leader keeps for it.
    set.lose(Lane::Files);
    set.start(&absent);
    let needs_copy = || set.status(&set.leader().0).members.iter().any(|it| it.needs_copy);
    eventually("the need for a copy", || needs_copy().then_some(()));
    std::thread::scope(|scope| {
        let purging = scope.spawn(|| purge(&set));
        set.lose_nothing();
        assert_eq!(purging.join().unwrap(), []);
    });
    assert_clean(&set, &absent);
}

#[test]
fn what_a_member_has_set_aside_is_in_quarantine() {
    let set = set_with_secrets();
    bury(&set.leader().1);
    let keeper = set.a_follower();
    let aside = set.path(&keeper).join("member/set-aside-1");
    std::fs::create_dir(&aside).unwrap();
    assert_eq!(purge(&set), []);
    ["a", "b", "c"].iter().for_each(|name| assert_clean(&set, name));
    assert_eq!(set.member(&keeper).store().1.unwrap().unpurged_folders(), [aside]);
}

#[test]
fn a_leader_that_is_deposed_meanwhile_reports_no_success() {
    let set = Set::of_three();
    let (leader, store) = set.leader();
    let journals = || set.path(&leader).join("journals").read_dir().unwrap().flatten();
    let names = || BTreeSet::from_iter(journals().map(|it| it.file_name()));
    set.append(0..1);
    store.checkpoint().unwrap();
    let before = names();
    // The purge waits five seconds for this member, so it does not end first.
    let follower = set.a_follower();
    set.cut_off(&[&follower]);
    std::thread::scope(|scope| {
        let purging = scope.spawn(|| set.member(&leader).purge());
        let has_begun = || names() != before || purging.is_finished();
        eventually("the purge to begin", || has_begun().then_some(()));
        set.cut_off(&[&leader, &follower]);
        assert!(matches!(purging.join().unwrap(), Err(Error::Closed | Error::ReadOnly)));
    });
}
