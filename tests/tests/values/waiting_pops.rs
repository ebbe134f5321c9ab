//! Pops and moves that wait: what wakes them, in which order, and what ends the wait.

use std::collections::BTreeSet;
use std::thread;

use thalweg_tests::{Client, Daemon, Value};

use crate::support::{OOM, Server, WRONG_TYPE, play};

/// A server on which each command has blocked in turn, on its own connection.
struct Scene {
    client: Client,
    waiters: Vec<Client>,
    _server: Server,
}

impl Scene {
    fn new(commands: &[&str]) -> Self {
        let server = Server::start();
        let mut client = server.client();
        let block = |(earlier, command): (usize, &&str)| {
            let mut waiter = server.client();
            waiter.send_line(command);
            client.wait_for_blocked(earlier + 1);
            waiter
        };
        let waiters = commands.iter().enumerate().map(block).collect();
        Self { client, waiters, _server: server }
    }

    /// Runs a script, after which this many clients must still be waiting.
    #[track_caller]
    fn play(&mut self, script: &str, waiting: usize) {
        play(&mut self.client, script);
        assert_eq!(self.client.info("blocked_clients"), Some(waiting.to_string()));
    }

    #[track_caller]
    fn expect(&mut self, replies: &[&str]) {
        assert_eq!(
            Vec::from_iter(self.waiters.iter_mut().map(|it| it.read().to_string())),
            replies
        );
    }
}

#[test]
fn clients_are_served_in_arrival_order_once_the_command_has_ended() {
    let mut scene =
        Scene::new(&["BRPOP l 0", "BLMPOP 0 2 other l LEFT COUNT 2", "BLPOP l l 0", "BLPOP l 0"]);
    scene.play("RPUSH l a b c d => 4 \n EXISTS l => 0", 1);
    scene.play("RPUSH l e f => 2 \n LLEN l => 1", 0);
    scene.expect(&[r#"["l", "d"]"#, r#"["l", ["a", "b"]]"#, r#"["l", "c"]"#, r#"["l", "e"]"#]);
}

#[test]
fn a_transaction_is_seen_only_as_it_ends() {
    let mut scene = Scene::new(&["BZPOPMIN first second 0", "BZMPOP 0 1 second MAX"]);
    scene.play("MULTI \n ZADD first 1 gone \n DEL first \n EXEC", 2);
    scene.play("MULTI \n ZADD second 5 x \n ZADD first 2 b \n ZADD first 1 a \n EXEC", 0);
    scene.expect(&[r#"["first", "a", "1"]"#, r#"["second", [["x", "5"]]]"#]);
}

#[test]
fn a_move_feeds_the_clients_that_wait_on_its_destination() {
    let mut scene = Scene::new(&["BLPOP c 0", "BLMOVE b c LEFT LEFT 0", "BRPOPLPUSH a b 0"]);
    scene.play("RPUSH a job \n EXISTS a b c => 0", 0);
    scene.expect(&[r#"["c", "job"]"#, r#""job""#, r#""job""#]);
}

#[test]
fn a_move_that_is_served_trips_the_watches_on_its_destination() {
    let mut scene = Scene::new(&["BLMOVE l m LEFT LEFT 0"]);
    scene.play("WATCH m \n RPUSH l a \n MULTI \n LLEN m \n EXEC => nil-array", 0);
    scene.expect(&[r#""a""#]);
}

#[test]
fn a_move_that_wakes_past_maxmemory_leaves_the_element_to_the_next_client() {
    let mut scene = Scene::new(&["BLMOVE l m LEFT LEFT 0", "BLPOP l 0"]);
    scene.play("RPUSH other a \n CONFIG SET maxmemory 1 \n RENAME other l", 0);
    scene.expect(&[OOM, r#"["l", "a"]"#]);
}

#[test]
fn moves_in_a_circle_end() {
    let mut scene = Scene::new(&["BRPOPLPUSH a b 0", "BRPOPLPUSH b a 0", "BRPOPLPUSH a a 0"]);
    scene.play("RPUSH a job \n LLEN a => 1 \n LLEN b => 0", 0);
    scene.expect(&[r#""job""#; 3]);
}

#[test]
fn a_move_to_another_type_fails_and_leaves_the_element_to_the_next_client() {
    let mut scene = Scene::new(&["BLMOVE l s LEFT LEFT 0", "BLPOP l 0"]);
    scene.play("XADD s 1 f v \n RPUSH l a", 0);
    scene.expect(&[WRONG_TYPE, r#"["l", "a"]"#]);
}

#[test]
fn a_key_of_another_type_leaves_a_client_waiting() {
    let mut scene = Scene::new(&["BLPOP k 0", "BZPOPMIN k 0", "XREAD BLOCK 0 STREAMS k 0"]);
    scene.play("SET k v \n DEL k \n SADD k m \n DEL k", 3);
    scene.play("ZADD k 1 a 2 b \n DEL k", 2);
    scene.play("XADD k 1 f v \n DEL k", 1);
    scene.play("RPUSH k a", 0);
    scene.expect(&[r#"["k", "a"]"#, r#"["k", "a", "1"]"#, r#"[["k", [["1-0", ["f", "v"]]]]]"#]);
}

#[test]
fn a_woken_client_meets_the_type_of_its_earlier_keys() {
    let mut scene = Scene::new(&["BLPOP a b 0"]);
    scene.play("XADD a 1 f v", 1);
    scene.play("RPUSH b x \n LLEN b => 1", 0);
    scene.expect(&[WRONG_TYPE]);
}

#[test]
fn whatever_puts_a_list_at_the_key_wakes_its_clients() {
    for script in [
        "RPUSH other a \n RENAME other k",
        "SET k v \n RPUSH other a \n RENAME other k",
        "RPUSH other a \n COPY other k",
        "RPUSH other a \n SORT other ALPHA STORE k",
        "SELECT 1 \n RPUSH k a \n MOVE k 0",
        "SELECT 1 \n RPUSH k a \n COPY k k DB 0",
        "SELECT 1 \n RPUSH k a \n SWAPDB 0 1",
        "FLUSHALL \n RPUSH k a",
        "EVAL redis.call('RPUSH','k','b')redis.call('LPUSH','k','a') 0",
    ] {
        let mut scene = Scene::new(&["BLPOP k 0"]);
        scene.play(script, 0);
        scene.expect(&[r#"["k", "a"]"#]);
    }
}

/// Redis leaves this client waiting.
#[test]
fn a_list_that_is_stored_over_another_type_wakes_its_clients() {
    let daemon = Daemon::start(&[]);
    let (mut client, mut waiter) = (daemon.client(), daemon.client());
    waiter.send_line("BLPOP k 0");
    client.wait_for_blocked(1);
    play(&mut client, "SET k v \n RPUSH other 1 \n SORT other STORE k \n EXISTS k => 0");
    assert_eq!(waiter.read().to_string(), r#"["k", "1"]"#);
}

#[test]
fn nothing_is_popped_for_a_client_that_has_stopped_waiting() {
    let mut scene =
        Scene::new(&["BLPOP l 0", "BLMOVE l m LEFT LEFT 0", "BLPOP l 0", "BLPOP l x 0"]);
    assert_eq!(scene.client.info("total_blocking_keys").unwrap(), "2");
    assert_eq!(scene.client.info("total_blocking_keys_on_nokey").unwrap(), "0");
    scene.waiters.pop();
    scene.client.wait_for_blocked(3);

    let listing = scene.client.ok("CLIENT LIST");
    let blocked = listing.text().lines().filter(|line| line.contains(" flags=b "));
    let ids = blocked.map(|line| line[3..].split(' ').next().unwrap().parse::<u64>().unwrap());
    let ids = Vec::from_iter(BTreeSet::from_iter(ids));
    let [timed_out, refused, killed] = ids[..] else { panic!("{listing}") };
    let replies = scene.client.pipeline([
        &format!("CLIENT UNBLOCK {timed_out}"),
        &format!("CLIENT UNBLOCK {refused} ERROR"),
        &format!("CLIENT KILL ID {killed}"),
        "RPUSH l a",
        "LLEN l",
    ]);
    assert_eq!(replies, [1; 5].map(Value::Integer));
    assert!(scene.waiters.pop().unwrap().is_closed());
    scene.expect(&["nil-array", "-UNBLOCKED client unblocked via CLIENT UNBLOCK"]);
}

#[test]
fn a_client_that_loses_its_rights_gets_only_what_was_popped_before() {
    let mut scene = Scene::new(&["BLPOP l 0", "BLPOP l 0"]);
    let replies =
        scene.client.pipeline(["RPUSH l a", "ACL SETUSER default -blpop", "RPUSH l b", "LLEN l"]);
    assert_eq!(replies[3], Value::Integer(1));
    let refusal = "-NOPERM User default has no permissions to run the 'blpop' command";
    scene.expect(&[r#"["l", "a"]"#, refusal]);
}

#[test]
fn what_a_waiting_client_was_given_stays_taken_after_a_crash() {
    let mut daemon = Daemon::start(&[]);
    let (mut client, mut worker) = (daemon.client(), daemon.client());
    worker.send_line("BLMOVE jobs active LEFT LEFT 0");
    client.wait_for_blocked(1);
    client.send_line("RPUSH jobs a b");
    assert_eq!(worker.read().text(), "a");
    daemon.restart();
    play(&mut daemon.client(), "LRANGE jobs 0 -1 => [\"b\"] \n LRANGE active 0 -1 => [\"a\"]");
}

#[test]
fn every_element_reaches_one_worker_however_their_timeouts_fall() {
    const JOBS: usize = 600;
    let server = Server::start();
    let work = |mut worker: Client| {
        let mut taken = Vec::new();
        loop {
            match worker.ok("BLPOP odd even 0.001") {
                Value::NilArray => {}
                reply if reply[1].text() == "stop" => return taken,
                reply => taken.push(reply[1].text().parse::<usize>().unwrap()),
            }
        }
    };
    let workers = [(); 4].map(|()| server.client()).map(|it| thread::spawn(move || work(it)));
    let mut client = server.client();
    for job in (0..JOBS).step_by(2) {
        let (even, odd) = (format!("RPUSH even {job}"), format!("RPUSH odd {}", job + 1));
        client.pipeline(["MULTI", &even, &odd, "EXEC"]);
    }
    client.ok("RPUSH even stop stop stop stop");
    let mut taken = workers.map(|worker| worker.join().unwrap()).concat();
    taken.sort_unstable();
    assert_eq!(taken, Vec::from_iter(0..JOBS));
}
