//! Members that find rot by scrubbing, and heal from each other.

use std::path::PathBuf;

use thalweg_tests::{
    EAGER_SCRUBBING, Node, ReplicaSet, TINY_STORAGE, Value, append_noise, files_ending, flip_bit,
    wait_for, wait_until,
};

/// A set in which nothing scrubs yet, and its entries.
fn start() -> (ReplicaSet, Value) {
    let set = ReplicaSet::start(3, &[TINY_STORAGE, EAGER_SCRUBBING, &["--scrub-rate=0"]].concat());
    let mut client = set[set.leader()].client();
    append_noise(&mut client, "ticks", 1..2000);
    set.wait_until_whole();
    set.nodes.iter().for_each(|node| _ = node.client().ok("SAVE"));
    let entries = client.ok("XRANGE ticks - +");
    (set, entries)
}

/// A member closes its connections whenever its store is replaced.
fn call(node: &Node, command: &[&str]) -> Value {
    wait_for("a reply", || node.client().try_call(command).ok().filter(|it| !it.is_error()))
}

fn scrub(node: &Node) {
    call(node, &["CONFIG", "SET", "scrub-rate", "1gb"]);
}

fn wait_for_counts(node: &Node, found: u64, damaged: u64) {
    let counts = format!("scrub_findings:{found}\r\nscrub_damaged_files:{damaged}\r\n");
    wait_until(&counts, || call(node, &["INFO", "storage"]).text().contains(&counts));
}

fn segment(node: &Node, number: usize) -> PathBuf {
    files_ending(&node.dir.join("segments"), ".seg").remove(number)
}

fn copies(node: &Node) -> i64 {
    node.status().field("copies-installed").integer()
}

fn expect_on_every_member(set: &ReplicaSet, entries: &Value) {
    set.wait_until_whole();
    for node in &set.nodes {
        let replies = wait_for("a member's own entries", || {
            let mut client = node.client();
            client.try_call(&["READONLY"]).ok()?;
            client.try_call(&["XRANGE", "ticks", "-", "+"]).ok()
        });
        assert_eq!(&replies, entries);
    }
}

#[test]
fn the_leader_and_a_follower_heal_from_the_one_sound_member() {
    let (set, entries) = start();
    let (leader, follower) = (&set[set.leader()], &set[set.followers()[0]]);
    let before = [leader, follower].map(copies);
    // Reads get by without an index, but the follower must not take this one.
    flip_bit(&segment(leader, 0), -20);
    flip_bit(&segment(follower, 1), 1000);
    scrub(follower);
    wait_until("both to take a copy", || {
        copies(leader) > before[0] && copies(follower) > before[1]
    });
    set.nodes.iter().for_each(scrub);
    wait_for_counts(follower, 1, 0);
    expect_on_every_member(&set, &entries);
    assert_eq!(copies(follower), before[1] + 1);
    assert!(follower.dir.join("member/set-aside-1").exists());
}

#[test]
fn when_all_are_damaged_each_keeps_what_it_has_until_one_is_sound() {
    let (set, entries) = start();
    let leader = set.leader();
    let before = Vec::from_iter(set.nodes.iter().map(copies));
    let rotten = [0, 1, 2].map(|number| segment(&set[number], 2 * number));
    rotten.iter().for_each(|path| flip_bit(path, 1000));
    for node in &set.nodes {
        scrub(node);
        wait_for_counts(node, 1, 1);
    }
    let leader = wait_for("the set to settle", || {
        let status = set[leader].status();
        let mut states = status.field("members").items().iter().map(|it| it.field("state"));
        states.all(|it| it.text() == "needs-copy").then(|| set.leader())
    });
    call(&set[leader], &["SET", "still", "serving"]);
    assert_eq!(Vec::from_iter(set.nodes.iter().map(copies)), before);

    flip_bit(&rotten[leader], 1000);
    set.nodes.iter().for_each(|node| wait_for_counts(node, 1, 0));
    expect_on_every_member(&set, &entries);
}

#[test]
fn rot_in_every_members_log_and_its_manifest_costs_no_identity() {
    let (mut set, entries) = start();
    let ids = |set: &ReplicaSet| {
        Vec::from_iter(set.nodes.iter().map(|it| it.status().field("id").clone()))
    };
    let before = ids(&set);
    call(&set[set.leader()], &["SET", "last", "in-the-log"]);
    set.wait_until_whole();
    for node in &set.nodes {
        for path in files_ending(&node.dir.join("member/raft/log"), ".log") {
            let bytes = std::fs::read(&path).expect("read the log");
            let at = bytes.windows(10).position(|it| it == b"in-the-log");
            at.inspect(|at| flip_bit(&path, *at as i64));
        }
        scrub(node);
        wait_for_counts(node, 1, 0);
        flip_bit(&node.dir.join("member/raft/MANIFEST"), -1);
        wait_for_counts(node, 2, 0);
    }
    set.nodes.iter_mut().for_each(Node::kill);
    set.start_all();
    assert_eq!(ids(&set), before);
    assert_eq!(call(&set[set.leader()], &["GET", "last"]).text(), "in-the-log");
    expect_on_every_member(&set, &entries);
}
