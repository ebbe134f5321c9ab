//! REPLICASET, stopping in good order, and backups.

use thalweg_tests::{Daemon, Node, ReplicaSet, Signal, Value, wait_until};

use crate::SMALL_LOG;
use crate::load::Load;

fn term(set: &ReplicaSet) -> i64 {
    set[set.leader()].status().field("term").integer()
}

fn duty_of(set: &ReplicaSet, node: &Node) -> Option<String> {
    let status = set[set.leader()].status();
    let mut members = status.field("members").items().iter();
    let member = members.find(|it| it.field("address").text() == node.address)?;
    Some(member.field("duty").text().to_owned())
}

#[track_caller]
fn assert_refused(node: &Node, line: &str, words: &str) {
    let reply = node.client().run(line);
    assert!(reply.error().contains(words), "{line} gave {reply}");
}

/// A starved machine may hold an election of its own, or outlast the wait for running commands.
fn were_orderly(set: &ReplicaSet, expected_term: i64, logs: &str) -> bool {
    term(set) == expected_term && !logs.contains("still runs") && !logs.contains("without a hand")
}

#[test]
fn a_transfer_answers_every_write_that_it_keeps() {
    let set = ReplicaSet::start(3, SMALL_LOG);
    let (load, first_term) = (Load::start(&set), term(&set));
    for _ in 0..4 {
        let (leader, successor) = (set.leader(), set.followers()[0]);
        let mut client = set[leader].client();
        let transfer = format!("REPLICASET TRANSFER {}", set[successor].address);
        let replies = client.pipeline(["INCR transfers", &transfer]);
        assert_eq!((replies[0].is_error(), &replies[1]), (false, &Value::ok()));
        assert!(client.is_closed());
        assert_eq!(set.leader(), successor);
        load.wait_for_more();
    }
    let unanswered = load.finish(&set);
    let logs = String::from_iter(set.nodes.iter().map(Node::log));
    assert!(unanswered == 0 || !were_orderly(&set, first_term + 4, &logs));
}

#[test]
fn a_transfer_to_a_paused_member_that_gets_an_error_never_happens() {
    let gets_error = |is_named: bool| {
        let mut set = ReplicaSet::start(3, SMALL_LOG);
        let (leader, followers) = (set.leader(), set.followers());
        let address = set[followers[0]].address.clone();
        // Without a name, the leader would choose a member that is awake.
        let paused = if is_named { &followers[..1] } else { &followers };
        let mut client = set[leader].client();
        paused.iter().for_each(|&it| set[it].daemon().pause());
        let command = ["REPLICASET", "TRANSFER", &address];
        let reply = client.try_call(&command[..2 + usize::from(is_named)]);
        paused.iter().for_each(|&it| set[it].daemon().signal(Signal::CONT));
        let Ok(reply) = reply else { return false };
        assert!(reply.is_error());
        if is_named {
            // By now the member has read all that it was sent while it was paused.
            assert_eq!(client.pipeline(["INCR n", "WAIT 2 0"])[1].integer(), 2);
            assert_eq!(set.leader(), leader);
        } else {
            assert!(!reply.error().contains("in time"), "{reply}");
        }
        true
    };
    // The leader may hear its last message late, and then cannot tell.
    wait_until("an error", || gets_error(true));
    gets_error(false);
}

#[test]
fn sigterm_and_shutdown_hand_the_leadership_over_first() {
    let mut set = ReplicaSet::start(3, SMALL_LOG);
    let (load, first_term, mut logs) = (Load::start(&set), term(&set), String::new());
    for by_command in [false, true, false] {
        let leader = set.leader();
        if by_command {
            let mut client = set[leader].client();
            client.send_line("SHUTDOWN");
            assert!(client.is_closed());
            set[leader].daemon().wait_for_exit();
        }
        let log = set[leader].stop();
        assert!(log.contains("handed the leadership over"), "{log}");
        logs += &log;
        load.wait_for_more();
        set.start_all();
    }
    let unanswered = load.finish(&set);
    assert!(unanswered == 0 || !were_orderly(&set, first_term + 3, &logs));
}

#[test]
fn members_are_added_promoted_and_removed_under_load() {
    let mut set = ReplicaSet::start(3, SMALL_LOG);
    let new = set.plan_another(SMALL_LOG);
    let (load, address) = (Load::start(&set), set[new].address.clone());
    set[new].start();
    set[set.leader()].client().ok(&format!("REPLICASET ADD {address} STANDBY"));
    assert_eq!(duty_of(&set, &set[new]).unwrap(), "standby");
    let leader = set.wait_until_whole();
    assert_refused(&set[leader], &format!("REPLICASET TRANSFER {address}"), "no such voter");

    set[leader].client().ok(&format!("REPLICASET ADD {address}"));
    assert_eq!(duty_of(&set, &set[new]).unwrap(), "voter");
    let leader = set.wait_until_whole();
    set[leader].client().ok(&format!("REPLICASET REMOVE {}", set[leader].address));
    wait_until("the removed member to know", || set[leader].role() == "removed");
    assert_eq!(duty_of(&set, &set[leader]), None);
    load.wait_for_more();
    set[leader].stop();

    // The new member's vote now counts.
    let another = set.started().into_iter().find(|it| *it != new).unwrap();
    set[another].kill();
    load.wait_for_more();
    load.finish(&set);
}

#[test]
fn a_change_that_is_refused_says_why_and_changes_nothing() {
    let mut set = ReplicaSet::start(3, SMALL_LOG);
    let (absent, other_set) = (set.plan_another(SMALL_LOG), ReplicaSet::start(1, SMALL_LOG));
    let (leader, followers) = (set.leader(), set.followers());
    let [absent, up, down] = [absent, followers[0], followers[1]].map(|it| set[it].address.clone());
    set[followers[1]].kill();
    wait_until("the loss to be noticed", || {
        let status = set[leader].status();
        let is_lost = |it: &Value| {
            it.field("state").text() == "unreachable" && it.field("silent-ms").integer() > 1500
        };
        status.field("members").items().iter().any(is_lost)
    });
    for (line, words) in [
        ("ADD nowhere".to_owned(), "its host and its peer-port"),
        (format!("ADD {absent} LATER"), "syntax error"),
        (format!("ADD {absent}"), "Connection refused"),
        (format!("ADD {up}"), "is a member already"),
        (format!("ADD {}", other_set[0].address), "belongs to another replica set"),
        (format!("REMOVE {absent}"), "is not a member"),
        (format!("REMOVE {up}"), "no reachable majority"),
        (format!("TRANSFER {absent}"), "is not a member"),
        (format!("TRANSFER {down}"), "no such voter"),
    ] {
        assert_refused(&set[leader], &format!("REPLICASET {line}"), words);
    }
    assert_eq!(set[leader].status().field("members").items().len(), 3);

    let mut client = set[leader].client();
    client.ok(&format!("REPLICASET TRANSFER {}", set[leader].address));
    assert!(client.pipeline(["MULTI", "REPLICASET TRANSFER", "DISCARD"])[1].is_error());
    client.ok("ACL SETUSER app on >secret ~* +@all -@admin");
    client.ok("AUTH app secret");
    assert!(client.run("REPLICASET TRANSFER").error().starts_with("NOPERM"));
    client.ok("XADD orders * n 1");
}

#[test]
fn status_warns_where_members_differ() {
    let mut set = ReplicaSet::start(3, SMALL_LOG);
    wait_until("no warnings", || set[0].warnings().is_empty());
    let config = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&config, "[[policy]]\nkeys = 'orders'\nmaxlen = 5").unwrap();
    set[1].add_flags(&["--config", config.path().to_str().unwrap()]);
    set[1].start();
    let differs = |number: usize, parts: &str| {
        let warning = format!("{} differs from this member in: {parts}", set[number].address);
        wait_until(&warning, || set[0].warnings().lines().any(|it| it == warning));
    };
    differs(1, "policy-rules");
    set[2].client().ok("CONFIG SET stream-idmp-maxsize 7 slowlog-max-len 7");
    differs(2, "stream-idmp-maxsize");
    set[2].client().ok("ACL SETUSER app on >secret");
    differs(2, "stream-idmp-maxsize, users");
    set[0].client().ok("ACL SETUSER app on >secret");
    differs(2, "stream-idmp-maxsize");
}

#[test]
fn a_followers_backup_is_a_lone_store() {
    let backups = tempfile::tempdir().unwrap();
    let set = ReplicaSet::start(3, &["--backup-dir", backups.path().to_str().unwrap()]);
    set[set.leader()].client().ok("XADD orders 1-1 n 1");
    set.wait_until_whole();
    let follower = &set[set.followers()[0]];
    let mut client = follower.client();
    client.ok("BACKUP monday");
    assert_ne!(client.info("last_backup_time").unwrap(), "0");
    let restored = Daemon::start_in(&backups.path().join("monday"), &[]);
    assert_eq!(restored.client().ok("XLEN orders").integer(), 1);
    restored.client().ok("XADD orders 2-1 n 2");
}

#[test]
fn a_member_without_the_sets_data_makes_no_backup() {
    let backups = tempfile::tempdir().unwrap();
    let flags = [SMALL_LOG, &["--backup-dir", backups.path().to_str().unwrap()]].concat();
    let mut set = ReplicaSet::start(3, &flags);
    let (leader, removed) = (set.leader(), set.followers()[0]);
    set[leader].client().ok("XADD orders 1-1 n 1");
    set[leader].client().ok(&format!("REPLICASET REMOVE {}", set[removed].address));
    wait_until("the removed member to know", || set[removed].role() == "removed");
    assert_refused(&set[removed], "BACKUP old", "MASTERDOWN this member has been removed");

    // No one is left to give it a copy.
    set.nodes.iter_mut().for_each(Node::kill);
    set[leader].start();
    assert_refused(&set[leader], "BACKUP stale", "MASTERDOWN this member may be far behind");
    set[leader].kill();
    set[leader].wipe();
    set[leader].start();
    assert_refused(&set[leader], "BACKUP empty", "MASTERDOWN this member does not hold");
    assert_eq!(std::fs::read_dir(&backups).unwrap().count(), 0);
}
