//! Clients that connect to a follower.

use std::collections::BTreeSet;
use std::net::Shutdown;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::SeqCst};

use thalweg_tests::{Client, ReplicaSet, Signal, Value, encode_command, wait_for, wait_until};

/// Runs a command until an election no longer gets in its way.
pub fn eventually(set: &ReplicaSet, number: usize, line: &str) -> Value {
    let words = Vec::from_iter(line.split(' '));
    wait_for(line, || set[number].client().try_call(&words).ok().filter(|it| !it.is_error()))
}

fn shown(replies: &[Value]) -> String {
    Vec::from_iter(replies.iter().map(Value::to_string)).join(" ")
}

#[test]
fn a_follower_carries_the_connection_over_to_the_leader() {
    let set = ReplicaSet::start(3, &[]);
    let (leader, follower) = (set.leader(), set.followers()[0]);
    let mut client = set[follower].client().resp3();
    let id = client.ok("CLIENT ID").integer();
    let lines = ["CLIENT SETNAME app", "SELECT 3", "ROLE", "HSET h a 1", "HGETALL h", "ROLE"];
    let replies = client.pipeline(lines);
    assert_eq!([replies[2][0].text(), replies[5][0].text()], ["slave", "master"]);
    assert_eq!(shown(&replies[3..5]), r#"1 {"a": "1"}"#);

    let mut direct = set[leader].client();
    let listed = direct.ok(&format!("CLIENT LIST ID {id}"));
    let address = client.stream().local_addr().unwrap();
    for field in [&format!(" addr={address} "), " name=app ", " db=3 ", " resp=3 "] {
        assert!(listed.text().contains(field), "{field} is not in {listed}");
    }
    assert!(client.run("SHUTDOWN").error().contains("relayed"));

    // Another client of the same follower ends a read that blocks on the leader.
    client.send_line("XREAD BLOCK 0 STREAMS s $");
    direct.wait_for_blocked(1);
    assert_eq!(set[follower].client().run(&format!("CLIENT UNBLOCK {id}")).integer(), 1);
    assert!(client.read().is_nil());

    client.ok("SUBSCRIBE news");
    assert_eq!(set[set.followers()[1]].client().run("PUBLISH news hello").integer(), 1);
    assert_eq!(client.read()[2].text(), "hello");

    // A client that has gone leaves the leader's queue of readers.
    client.send_line("BLPOP jobs 0");
    direct.wait_for_blocked(1);
    drop(client);
    direct.wait_for_blocked(0);

    let mut brief = set[follower].client();
    brief.send_raw(b"SET k 1\r\nINCR k\r\n");
    brief.stream().shutdown(Shutdown::Write).unwrap();
    assert_eq!(shown(&[brief.read(), brief.read()]), "+OK 2");
    assert!(brief.is_closed());
}

#[test]
fn a_pipeline_larger_than_every_buffer_keeps_its_order() {
    let set = ReplicaSet::start(3, &[]);
    let mut client = set[set.followers()[0]].client();
    let text = |number: usize| format!("{number}{}", "x".repeat(50_000));
    let pairs = (0..600).flat_map(|it| ["INCR n".to_owned(), format!("ECHO {}", text(it))]);
    for (number, pair) in client.pipeline(pairs).chunks(2).enumerate() {
        assert_eq!(pair[0].integer(), number as i64 + 1);
        assert!(pair[1].text() == text(number));
    }
}

#[test]
fn the_leader_checks_the_user_by_its_own_list() {
    let mut set = ReplicaSet::plan(3, &["--requirepass", "sesame"]);
    for node in &mut set.nodes {
        node.add_flags(&["--peer-secret", "a secret of some length"]);
        node.sign_in = Some("AUTH sesame".into());
    }
    set.start_all();
    let (leader, follower) = (set.leader(), set.followers()[0]);
    let mut stranger = Client::connect(set[follower].port.number);
    assert!(stranger.run("GET a").error().starts_with("NOAUTH"));
    assert_eq!(set[follower].client().run("SET a 1"), Value::ok());

    let signed_in = || {
        let mut client = Client::connect(set[follower].port.number);
        client.ok("AUTH app one");
        client
    };
    set[follower].client().ok("ACL SETUSER app on >one ~* +@all");
    assert!(signed_in().run("GET a").error().starts_with("WRONGPASS"));
    set[leader].client().ok("ACL SETUSER app on >two ~a +@all");
    assert!(signed_in().run("GET a").error().starts_with("WRONGPASS"));
    set[leader].client().ok("ACL SETUSER app >one");
    let replies = signed_in().pipeline(["GET a", "ACL WHOAMI", "GET b"]);
    assert_eq!(shown(&replies), r#""1" "app" -NOPERM No permissions to access a key"#);

    // A follower that asks for no password opens no door to the leader.
    set[follower].client().ok("ACL SETUSER default nopass");
    assert!(stranger.run("GET a").error().starts_with("NOAUTH"));
}

#[test]
fn a_connection_that_is_not_yet_relayed_outlives_its_password() {
    let set = ReplicaSet::start(3, &[]);
    let (mut on_leader, follower) = (set[set.leader()].client(), &set[set.followers()[0]]);
    let [mut on_follower, mut anonymous, mut early, mut late] = [(); 4].map(|()| follower.client());
    on_leader.ok("ACL SETUSER app on >one ~* +@all");
    on_follower.ok("ACL SETUSER app on >one ~* +@all");
    anonymous.ok("PING");
    early.ok("AUTH app one");
    // The leader learns the time of a sign-in only to within the relay's delay, so let that pass.
    on_leader.ok("BLPOP nothing 1");

    on_leader.pipeline(["ACL SETUSER app resetpass >two", "CONFIG SET requirepass sesame"]);
    late.ok("AUTH app one");
    on_follower.pipeline(["ACL SETUSER app resetpass >two", "CONFIG SET requirepass sesame"]);
    assert_eq!(shown(&early.pipeline(["INCR n", "ACL WHOAMI"])), r#"1 "app""#);
    assert_eq!(anonymous.run("INCR n").integer(), 2);
    assert!(late.run("INCR n").error().starts_with("WRONGPASS"));
}

#[test]
fn a_minority_answers_for_itself_and_refuses_what_it_never_runs() {
    let mut set = ReplicaSet::start(3, &[]);
    let (leader, followers) = (set.leader(), set.followers());
    let survivor = followers[0];
    let mut relayed = set[survivor].client();
    relayed.ok("SET a 1");
    set.wait_until_whole();
    set[followers[1]].kill();
    // A paused leader closes nothing, so the follower must.
    set[leader].daemon().signal(Signal::STOP);
    assert!(relayed.is_closed());

    let mut client = set[survivor].client();
    let replies = client.pipeline(["PING", "ROLE", "CONFIG GET port", "REPLICASET STATUS"]);
    assert!(!replies.iter().any(Value::is_error), "{replies:?}");
    assert_eq!(replies[1][3].text(), "connect");
    assert_eq!(client.info("master_link_status").unwrap(), "down");

    // Were each held in turn, these would outlast the client's patience.
    let refused = client.pipeline(["INCR a"; 100].into_iter().chain(["GET a", "PUBLISH c m"]));
    assert!(refused.iter().all(|it| it.error().starts_with("MASTERDOWN")), "{refused:?}");

    // A transaction that began without a leader does not run in part once there is one.
    assert_eq!(client.run("MULTI"), Value::ok());
    assert!(client.run("INCR a").error().starts_with("MASTERDOWN"));
    set[followers[1]].start();
    assert_eq!(eventually(&set, survivor, "GET a").text(), "1");
    let rest = client.pipeline(["INCR a", "EXEC", "GET a"]);
    assert!(rest[1].error().starts_with("EXECABORT"), "{rest:?}");
    assert_eq!(rest[2].text(), "1");
}

#[test]
fn readonly_reads_from_the_member_itself_even_without_a_leader() {
    let mut set = ReplicaSet::start(3, &[]);
    let (leader, followers) = (set.leader(), set.followers());
    let mut reader = set[followers[0]].client();
    reader.ok("READONLY");
    reader.send_line("XREAD BLOCK 0 STREAMS s 0");
    set[followers[0]].client().wait_for_blocked(1);
    set[leader].client().ok("XADD s 1-1 f v");
    assert_eq!(reader.read()[0][1][0][0].text(), "1-1");
    for line in ["XADD s * f v", "EVAL return(1) 0", "SUBSCRIBE c", "WAIT 0 0"] {
        assert!(reader.run(line).error().starts_with("READONLY"), "{line}");
    }
    reader.ok("WATCH s");
    assert!(reader.run("READWRITE").error().contains("UNWATCH"));
    reader.ok("UNWATCH");
    let mut writer = set[followers[0]].client();
    assert_eq!(shown(&writer.pipeline(["READONLY", "READWRITE", "INCR n"])), "+OK +OK 1");

    set[followers[1]].kill();
    set[leader].kill();
    let lines = ["MULTI", "XLEN s", "EXEC", "EVAL_RO return(redis.call('xlen','s')) 0"];
    assert_eq!(shown(&reader.pipeline(lines)), "+OK +QUEUED [1] 1");
    assert_eq!(reader.ok("XSEARCH s - + WHERE f v")[1][0][0].text(), "1-1");
}

#[test]
fn readonly_shows_nothing_of_a_store_that_is_not_the_sets() {
    let mut set = ReplicaSet::plan(3, &[]);
    set[0].start();
    let mut client = set[0].client();
    client.ok("READONLY");
    assert!(client.run("DBSIZE").error().starts_with("MASTERDOWN"));
}

/// What became of one client's transactions, by their numbers.
#[derive(Default)]
struct Fates {
    acknowledged: BTreeSet<i64>,
    refused: BTreeSet<i64>,
}

/// Sends pipelines of transactions that each append to two streams and echo their own tag.
fn transact(port: u16, name: &str, progress: &AtomicUsize, is_over: &AtomicBool) -> Fates {
    let (mut fates, mut next) = (Fates::default(), 0);
    while !is_over.load(SeqCst) {
        let mut client = wait_for("a member", || Client::try_connect(port).ok());
        'connection: while !is_over.load(SeqCst) {
            let numbers = next..next + 8;
            next = numbers.end;
            let lines = numbers.clone().flat_map(|number| {
                let append = |key| format!("XADD {name}:{key} * n {number}");
                let echo = format!("ECHO {name}:{number}");
                ["MULTI".into(), append("a"), echo, append("b"), "EXEC".into()]
            });
            let encoded = lines.flat_map(|it| encode_command(&Vec::from_iter(it.split(' '))));
            if client.try_send_raw(&Vec::from_iter(encoded)).is_err() {
                break;
            }
            for number in numbers {
                let replies: Result<Vec<_>, _> = (0..5).map(|_| client.try_read()).collect();
                let Ok(replies) = replies else { break 'connection };
                if replies[4].is_error() {
                    fates.refused.insert(number);
                    continue;
                }
                assert_eq!(shown(&replies[..4]), "+OK +QUEUED +QUEUED +QUEUED");
                assert_eq!(replies[4][1].text(), format!("{name}:{number}"));
                fates.acknowledged.insert(number);
                progress.fetch_add(1, SeqCst);
            }
        }
    }
    fates
}

/// Ends the clients even if the test fails.
struct Ending<'a>(&'a AtomicBool);

impl Drop for Ending<'_> {
    fn drop(&mut self) {
        self.0.store(true, SeqCst);
    }
}

#[test]
fn transactions_are_whole_and_replies_reach_their_own_client_across_failovers() {
    let mut set = ReplicaSet::start(3, &[]);
    let ports = Vec::from_iter(set.nodes.iter().map(|node| node.port.number));
    let (progress, is_over) = (&[const { AtomicUsize::new(0) }; 6], &AtomicBool::new(false));
    let all_advance = || {
        for count in progress {
            let before = count.load(SeqCst);
            wait_until("a client to get on", || count.load(SeqCst) > before + 16);
        }
    };
    let fates = std::thread::scope(|scope| {
        let ending = Ending(is_over);
        let clients = Vec::from_iter(progress.iter().enumerate().map(|(number, count)| {
            let port = ports[number % 3];
            scope.spawn(move || transact(port, &number.to_string(), count, is_over))
        }));
        for signal in [Signal::KILL, Signal::STOP, Signal::TERM] {
            all_advance();
            let (leader, followers) = (set.leader(), set.followers());
            set[leader].daemon().signal(signal);
            set.leader_among(&followers);
            match signal {
                Signal::STOP => set[leader].daemon().signal(Signal::CONT),
                _ => set[leader].start(),
            }
            set.wait_until_whole();
        }
        all_advance();
        drop(ending);
        Vec::from_iter(clients.into_iter().map(|client| client.join().unwrap()))
    });
    for (name, fates) in fates.iter().enumerate() {
        let [first, second] = ["a", "b"].map(|key| {
            let entries = eventually(&set, 0, &format!("XRANGE {name}:{key} - +"));
            Vec::from_iter(entries.items().iter().map(|it| it[1][1].text().parse::<i64>().unwrap()))
        });
        assert_eq!(first, second);
        let stored = BTreeSet::from_iter(first.iter().copied());
        assert_eq!(stored.len(), first.len());
        assert!(fates.acknowledged.is_subset(&stored) && fates.refused.is_disjoint(&stored));
    }
}

#[test]
fn the_set_can_be_changed_through_a_follower() {
    let set = ReplicaSet::start(3, &[]);
    let followers = set.followers();
    let successor = &set[followers[1]].address;
    // The reply races the end of the connection, which the handover causes.
    let reply = set[followers[0]].client().try_call(&["REPLICASET", "TRANSFER", successor]);
    assert!(!reply.as_ref().is_ok_and(Value::is_error), "{reply:?}");
    set.leader_among(&followers[1..]);
}
