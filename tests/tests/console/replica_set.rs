//! The console of a member of a replica set.

use std::thread;

use tempfile::NamedTempFile;
use thalweg_tests::{Node, ReplicaSet, wait_for, wait_until};

use crate::support::{GROUP, Response, SETTINGS, Site, Visitor, WRITES, add_pending_orders};

const FLAGS: &[&str] = &["--http-port=0", "--log-file-bytes=256kb"];
const LINK: &str = "Open the leader’s console";

fn says_nothing_happened(answer: &Response) -> bool {
    let reasons = ["nothing was written", "does not lead the replica set", "is opening its store"];
    reasons.iter().any(|it| answer.body.contains(it))
}

/// A set with pending orders, its leader, and a claim there that adds one to a delivery count.
fn start_with_claim() -> (ReplicaSet, usize, impl Fn() -> Response + Sync) {
    let mut set = ReplicaSet::start(3, FLAGS);
    let leader = set.leader();
    add_pending_orders(&mut set[leader].client());
    let visitor = Visitor::of(set[leader].daemon());
    let form = format!("token={}&ids=1-0&consumer=c&min-idle=0&confirm-zero=yes", visitor.token());
    (set, leader, move || visitor.send("POST", &format!("/pending/claim?{GROUP}"), &form))
}

fn deliveries(node: &Node) -> i64 {
    node.client().ok("XPENDING orders billing - + 1")[0][3].integer()
}

#[test]
fn a_write_on_a_leader_that_loses_its_majority_has_an_unknown_outcome() {
    // On a starved machine the leader may step down before the write arrives.
    let answer = wait_for("a write that the leader takes", || {
        let (mut set, _, claim) = start_with_claim();
        set.followers().into_iter().for_each(|it| set[it].daemon().pause());
        Some(claim()).filter(|it| !says_nothing_happened(it))
    });
    answer.expect(503, "may or may not have been made");
}

#[test]
fn a_handover_leaves_no_write_in_doubt() {
    let (set, leader, claim) = start_with_claim();
    let (before, term) = (deliveries(&set[leader]), set[leader].status().field("term").integer());
    let claim_until_refused = || {
        let mut answers = std::iter::repeat_with(&claim).take(10_000).enumerate();
        answers.find(|(_, it)| it.status != 303).expect("a refusal")
    };
    let ends = thread::scope(|scope| {
        let writers = [(); 4].map(|()| scope.spawn(claim_until_refused));
        wait_until("some claims", || deliveries(&set[leader]) > before + 20);
        set[leader].client().ok("REPLICASET TRANSFER");
        writers.map(|it| it.join().unwrap())
    });
    let successor = &set[set.wait_until_whole()];
    // A starved machine may hold an election of its own, or outlast the wait for running writes.
    if successor.status().field("term").integer() == term + 1
        && !set[leader].log().contains("still runs")
    {
        for (_, refusal) in &ends {
            assert!(says_nothing_happened(refusal), "{}", refusal.body);
        }
        let made = ends.iter().map(|(made, _)| *made as i64).sum::<i64>();
        assert_eq!(deliveries(successor), before + made);
    }
}

#[test]
fn a_follower_shows_the_data_refuses_every_write_and_links_to_the_leader() {
    let mut set = ReplicaSet::start(3, FLAGS);
    let leader = set.leader();
    add_pending_orders(&mut set[leader].client());
    set.wait_until_whole();
    // Its forms were made while it led, so they carry a valid token.
    let (visitor, pending) = (Visitor::of(set[leader].daemon()), format!("/pending?{GROUP}"));
    visitor.get(&pending).expect(200, "Acknowledge").lacks("id=\"following\"");
    let token = visitor.token();
    set[leader].client().ok("REPLICASET TRANSFER");
    let successor = set.wait_until_whole();
    assert_ne!(successor, leader);

    let page = wait_for("the link", || {
        Some(visitor.get(&pending)).filter(|it| it.status == 200 && it.link(LINK).is_some())
    });
    page.expect(200, "3-0").expect(200, "Read-only").lacks("<dialog").lacks("Acknowledge");
    let port = set[successor].daemon().named_port("http_port");
    assert_eq!(page.link(LINK), Some(format!("http://127.0.0.1:{port}{pending}")));
    visitor.get("/stream?stream=orders").expect(200, "tea").lacks("<dialog");
    let on_letters = [("/dead-letters/redrive", "ids=1-0"), ("/dead-letters/discard", "ids=1-0")];
    for (path, form) in WRITES.into_iter().chain(SETTINGS).chain(on_letters) {
        for address in [format!("{path}?{GROUP}"), format!("{path}/preview?{GROUP}")] {
            let refusal = visitor.send("POST", &address, &format!("token={token}&{form}&reason=x"));
            refusal.expect(403, "does not lead the replica set");
        }
    }
    assert_eq!(set[successor].client().ok("XPENDING orders billing")[0].integer(), 3);
    visitor.get("/audit").expect(200, "No records");

    Visitor::of(set[successor].daemon()).write(WRITES[2]).expect(303, "");
    wait_until("the record to arrive", || visitor.get("/audit").body.contains("cleanup"));

    (0..3).filter(|it| *it != leader).for_each(|it| set[it].kill());
    wait_until("the loss to show", || visitor.get(&pending).body.contains("knows of no leader"));
    visitor.get("/replica-set").expect(200, "there is no leader").lacks(LINK);
}

#[test]
fn the_audit_trail_fails_over_and_reaches_a_wiped_member() {
    let mut set = ReplicaSet::start(3, FLAGS);
    let first = set.leader();
    add_pending_orders(&mut set[first].client());
    let acknowledge = |node: &mut Node, form| {
        let visitor = Visitor::of(node.daemon());
        visitor.post(&format!("/pending/ack?{GROUP}"), form).expect(303, "");
        visitor.get("/audit")
    };
    acknowledge(&mut set[first], "ids=1-0&reason=refunded");
    set[first].wipe();

    let second = set.leader();
    let trail = acknowledge(&mut set[second], "ids=2-0&reason=shipped");
    trail.expect(200, "refunded").expect(200, "shipped");
    set.start_all();
    let visitor = Visitor::of(set[first].daemon());
    let trail = wait_for("its store", || Some(visitor.get("/audit")).filter(|it| it.status == 200));
    trail.expect(200, "refunded").expect(200, "shipped");
}

#[test]
fn the_page_of_the_set_needs_the_right_to_view_everything() {
    let config = NamedTempFile::new().unwrap();
    let user = |name, view| {
        format!("[[user]]\nname = '{name}'\npassword = 'secret'\nconsole-view = '{view}'\n")
    };
    let text = format!("requirepass = 'owner'\n{}{}", user("all", "*"), user("some", "orders"));
    std::fs::write(&config, text).unwrap();
    let mut set = ReplicaSet::plan(2, FLAGS);
    set[0].add_flags(&["--config", config.path().to_str().unwrap()]);
    set[0].start();
    let (absent, daemon) = (set[1].address.clone(), set[0].daemon());

    // Signing in and this page need neither a set nor its data.
    let stranger = Visitor::of(daemon);
    let page = || Some(stranger.get("/replica-set")).filter(|it| it.status != 503);
    stranger.follow(&wait_for("its empty store", page)).expect(200, "Sign in").lacks("leader");
    let all = Visitor::of(daemon).signed_in("all", "secret");
    all.get("/replica-set").expect(200, &format!("waiting to hear from {absent}"));
    all.get("/streams").expect(503, "no copy of the set’s data yet");
    let some = Visitor::of(daemon).signed_in("some", "secret");
    some.get("/replica-set").expect(403, "on every key").lacks(&absent).lacks(">Replica set<");
}

#[test]
fn a_lone_daemon_has_no_such_page() {
    let site = Site::start("");
    site.visitor().get("/replica-set").expect(404, "in no replica set").lacks(">Replica set<");
}
