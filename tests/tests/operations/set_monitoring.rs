//! A member's metrics and readiness, and what it answers while it has no store.

use thalweg_tests::{Node, ReplicaSet, Signal, wait_for, wait_until};

use crate::deployment::ALERTS;
use crate::support::{Response, assert_contains, get};

const FLAGS: &[&str] = &["--http-port=0", "--log-file-bytes=256kb", "--log-max-bytes=4mb"];

fn fetch(node: &mut Node, path: &str) -> Response {
    get(node.daemon().named_port("http_port"), path, None)
}

/// Waits until each series, less its `thalweg_`, has its value on one page, and gives that page.
#[track_caller]
fn wait_for_metrics(node: &mut Node, expected: &[(&str, u32)]) -> Response {
    wait_for(&format!("{expected:?}"), || {
        let page = fetch(node, "/metrics");
        let has = |&(series, value): &(&str, u32)| {
            page.metric(&format!("thalweg_{series}")) == Some(value.into())
        };
        expected.iter().all(has).then_some(page)
    })
}

#[track_caller]
fn wait_for_readiness(node: &mut Node, status: u16, reason: &str) {
    wait_until(reason, || {
        let answer = fetch(node, "/readyz");
        (answer.status, answer.body.trim_end()) == (status, reason)
    });
}

#[test]
fn readiness_and_metrics_follow_a_set_from_its_start_to_the_loss_of_its_majority() {
    let mut set = ReplicaSet::plan(3, FLAGS);
    set[0].start();
    wait_for_readiness(&mut set[0], 503, "in no replica set yet");
    let outside = [(r#"replica_role{role="outside"}"#, 1), ("replica_needs_copy", 0)];
    wait_for_metrics(&mut set[0], &outside);

    set.start_all();
    set.nodes.iter_mut().for_each(|node| wait_for_readiness(node, 200, "ready"));
    let (leader, followers) = (set.leader(), set.followers());
    let (lost, member) = (followers[0], format!("member=\"{}\"", set[followers[0]].address));
    let lag = format!("replica_member_lag_entries{{{member}}}");
    let state = |name| format!("replica_member_state{{{member},state=\"{name}\"}}");
    set[leader].client().ok("XADD orders 1-1 n 1");
    let status = set[leader].status();
    let [term, committed] = ["term", "commit-index"].map(|it| status.field(it).integer() as u32);
    let mut expected = vec![
        ("replica_has_leader", 1),
        ("replica_term", term),
        ("replica_commit_index", committed),
        ("replica_applied_index", committed),
        (r#"stream_length{db="0",stream="orders"}"#, 1),
        (r#"replica_role{role="follower"}"#, 1),
    ];
    let page = wait_for_metrics(&mut set[lost], &expected);
    assert_eq!(page.metric(&format!("thalweg_{lag}")), None);
    expected.pop();
    let is_ok = state("ok");
    expected.extend([(r#"replica_role{role="leader"}"#, 1), (&lag, 0), (&is_ok, 1)]);
    let page = wait_for_metrics(&mut set[leader], &expected);
    for series in [
        "thalweg_replica_leader_changes_total",
        "thalweg_sync_seconds_count",
        r#"thalweg_disk_used_bytes{kind="log"}"#,
    ] {
        assert!(page.metric(series) > Some(0.0), "{series} in\n{}", page.body);
    }
    let words = ALERTS.split(|c: char| !c.is_alphanumeric() && c != '_');
    for name in words.filter(|word| word.starts_with("thalweg_replica_")) {
        assert!(page.body.lines().any(|it| it.split([' ', '{']).next() == Some(name)), "{name}");
    }

    set[lost].kill();
    let mut client = set[leader].client();
    (2..=4).for_each(|n| _ = client.ok(&format!("XADD orders {n}-1 n 1")));
    wait_for_metrics(&mut set[leader], &[(&lag, 3), (&state("unreachable"), 1), ("ready", 1)]);

    set[followers[1]].kill();
    wait_for_readiness(&mut set[leader], 503, "no leader");
    let alone = [("replica_has_leader", 0), (r#"replica_role{role="leader"}"#, 0), ("ready", 0)];
    wait_for_metrics(&mut set[leader], &alone);
}

#[test]
fn every_member_has_the_same_counts_after_a_copy_and_a_failover() {
    let mut set = ReplicaSet::start(3, FLAGS);
    let (leader, joiner) = (set.leader(), set.plan_another(FLAGS));
    let mut client = set[leader].client();
    client.ok("XGROUP CREATE s g 0 MKSTREAM");
    client.pipeline((1..=9).map(|n| format!("XADD s MAXLEN 6 {n}-0 n {n}")));
    client.pipeline(["XREADGROUP GROUP g c COUNT 2 STREAMS s >", "XACK s g 4-0"]);
    set[joiner].start();
    client.ok(&format!("REPLICASET ADD {} STANDBY", set[joiner].address));
    wait_for_readiness(&mut set[joiner], 200, "ready");

    set[leader].kill();
    let successor = set.leader();
    set[successor].client().pipeline(["XREADGROUP GROUP g c STREAMS s 0", "XDEL s 9-0"]);
    set[leader].start();
    let series = ["deliveries", "acks", "redeliveries", "removed_undelivered"]
        .map(|it| format!(r#"group_{it}_total{{db="0",stream="s",group="g"}}"#));
    let expected = Vec::from_iter(series.iter().map(String::as_str).zip([2, 1, 1, 4]));
    set.nodes.iter_mut().for_each(|node| drop(wait_for_metrics(node, &expected)));
}

#[test]
fn a_copy_is_counted_at_both_ends_and_a_member_that_waits_for_one_is_not_ready() {
    let mut set = ReplicaSet::start(3, FLAGS);
    let (leader, joiner) = (set.leader(), set.plan_another(FLAGS));
    set[leader].client().ok("XADD orders 1-1 n 1");
    let before = wait_for_metrics(&mut set[leader], &[("replica_copies_sending", 0)]);
    let sent = before.metric("thalweg_replica_copies_sent_total").unwrap() as u32;
    set[joiner].start();
    wait_for_readiness(&mut set[joiner], 503, "waiting for a copy of the store");
    wait_for_metrics(&mut set[joiner], &[("replica_needs_copy", 1)]);

    set[leader].client().ok(&format!("REPLICASET ADD {} STANDBY", set[joiner].address));
    wait_for_readiness(&mut set[joiner], 200, "ready");
    let received = [("replica_copies_installed_total", 1), ("replica_needs_copy", 0)];
    wait_for_metrics(&mut set[joiner], &received);
    let finished = [("replica_copies_sent_total", sent + 1), ("replica_copies_sending", 0)];
    let after = wait_for_metrics(&mut set[leader], &finished);
    let bytes = "thalweg_replica_copy_sent_bytes_total";
    assert!(after.metric(bytes) > before.metric(bytes));

    set[leader].client().ok(&format!("REPLICASET REMOVE {}", set[joiner].address));
    wait_for_readiness(&mut set[joiner], 503, "removed from the replica set");
}

#[test]
#[cfg_attr(not(debug_assertions), ignore = "only a debug build replaces its store on a signal")]
fn a_member_answers_and_relays_while_it_opens_its_store_again() {
    let mut set = ReplicaSet::plan(3, FLAGS);
    for node in &mut set.nodes {
        node.variables.push(("TEST_THALWEG_REPLACE_STORE".into(), "1".into()));
    }
    set.start_all();
    let deposed = set.leader();
    let node = &mut set[deposed];
    node.client().ok("XADD orders 1-1 n 1");
    node.daemon().signal(Signal::USR1);
    wait_until("the signal", || node.log().contains("for the store to stay closed"));
    node.client().ok("REPLICASET TRANSFER");
    wait_for_readiness(node, 503, "recovering");

    let [mut local, mut relayed, mut reader, mut hasty] = [(); 4].map(|()| node.client());
    assert_eq!(local.ok("PING").text(), "PONG");
    assert_eq!(local.ok("ROLE")[0].text(), "slave");
    assert_eq!(local.info("async_loading").unwrap(), "1");
    local.pipeline(["RESET", "CONFIG RESETSTAT", "SELECT 0"]);
    assert_eq!(relayed.ok("XADD orders 2-1 n 2").text(), "2-1");
    let page = wait_for_metrics(node, &[(r#"replica_role{role="follower"}"#, 1), ("ready", 0)]);
    assert!(page.metric("thalweg_connected_clients") >= Some(4.0));
    assert_eq!(fetch(node, "/healthz").status, 200);
    assert_contains(&fetch(node, "/replica-set").body, "id=\"role\">Follower");
    let streams = fetch(node, "/streams");
    assert_eq!(streams.status, 503);
    assert_contains(&streams.body, "is opening its store");
    // The store that is gone must not be read.
    let replies = hasty.pipeline(["READONLY", "XLEN orders", "SAVE", "PING"]);
    let refusal = "-MASTERDOWN this member is still opening its store";
    assert_eq!(format!("{replies:?}"), format!("[+OK, {refusal}, {refusal}, +PONG]"));

    reader.ok("READONLY");
    node.daemon().signal(Signal::USR2);
    wait_for_readiness(node, 200, "ready");
    wait_until("the new store", || reader.ok("XLEN orders").integer() == 2);
    assert_eq!(relayed.ok("XLEN orders").integer(), 2);
    local.ok("SAVE");
    let transfer = format!("REPLICASET TRANSFER {}", node.address);
    relayed.ok(&transfer);
    assert_eq!(set.leader(), deposed);
    assert_eq!(local.ok("XADD orders 3-1 n 3").text(), "3-1");
}
