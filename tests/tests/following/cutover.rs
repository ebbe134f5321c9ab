//! Each way in which a cutover can fail leaves exactly one side that takes writes.

use std::net::Shutdown;
use std::process::{Child, Stdio};

use rustix::process::{Pid, kill_process};
use thalweg_tests::{Client, Daemon, Redis, Signal, Value, encode_command, wait_until};

use crate::comparison::wait_until_caught_up;
use crate::master::{ID, Master, Rdb, Replica, words};
use crate::support::*;

const FENCE: &str = "CONFIG SET min-replicas-to-write 99999";
const UNDOING: [&str; 3] =
    ["CONFIG SET min-replicas-to-write 1", "CONFIG SET min-replicas-max-lag 0", "CLIENT UNPAUSE"];

/// A run of the tool against a Redis that the test plays.
struct Scene {
    tool: Child,
    /// The tool's connections come here, and the daemon's link goes elsewhere.
    front: Master,
    connection: Client,
    replica: Replica,
    daemon: Daemon,
    _master: Master,
}

impl Scene {
    /// `to` gives the port at which the tool finds the daemon.
    fn start(flags: &[&str], to: impl FnOnce(&Daemon) -> u16) -> Self {
        let ((_master, daemon, replica), front) = (mirror(&Rdb::new(), &[]), Master::new());
        wait_for_field(&mut daemon.client(), "following_link", "up");
        let mut command = cutover_command(&url(front.port()), &url(to(&daemon)), flags);
        let tool = command.stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
        Self { tool, connection: front.connection(), front, replica, daemon, _master }
    }

    /// Answers the tool until it sends `last`, which is left unanswered. Gives the commands before
    /// it that would have changed something.
    fn serve_until(&mut self, last: &str) -> Vec<String> {
        let (mut changes, mut is_queueing) = (Vec::new(), false);
        loop {
            let Ok(command) = self.connection.try_read() else { panic!("no {last}: {changes:?}") };
            let line = words(&command);
            let reply = match line.as_str() {
                "MULTI" | "DISCARD" => {
                    is_queueing = line == "MULTI";
                    b"+OK\r\n".to_vec()
                }
                _ if is_queueing => b"+QUEUED\r\n".to_vec(),
                _ if line.starts_with(last) => return changes,
                "INFO server" => bulk("redis_version:8.8.0\r\n"),
                "INFO replication" => self.position(),
                "CONFIG GET min-replicas-to-write" => encode_command(&["name", "1"]),
                "CONFIG GET min-replicas-max-lag" => encode_command(&["name", "0"]),
                _ => {
                    changes.push(line);
                    b"+OK\r\n".to_vec()
                }
            };
            self.connection.send_raw(&reply);
        }
    }

    fn position(&self) -> Vec<u8> {
        let offset = self.replica.offset;
        bulk(format!("role:master\r\nmaster_replid:{ID}\r\nmaster_repl_offset:{offset}"))
    }

    fn tell_position(&mut self) {
        self.serve_until("INFO replication");
        self.connection.send_raw(&self.position());
    }

    fn agree(&mut self) {
        self.connection.send_raw(b"+OK\r\n");
    }

    /// Checks that the tool puts Redis back and fails, and gives its message.
    fn expect_undoing(mut self, undoing: &[&str]) -> String {
        self.connection = self.front.connection();
        assert_eq!(self.serve_until("CLIENT UNPAUSE"), undoing[..undoing.len() - 1]);
        self.agree();
        let message = outcome(&self.tool.wait_with_output().unwrap()).unwrap_err();
        assert_contains(&message, "Redis is as it was");
        assert_eq!(self.daemon.client().run("SET a 1").error(), READ_ONLY);
        message
    }
}

fn bulk(text: impl AsRef<[u8]>) -> Vec<u8> {
    let text = text.as_ref();
    [format!("${}\r\n", text.len()).as_bytes(), text, b"\r\n"].concat()
}

#[test]
fn a_write_that_slips_past_a_lapsed_pause_is_waited_for() {
    let mut scene = Scene::start(&[], Daemon::port);
    let before = scene.serve_until(FENCE);
    assert_eq!(before, ["CLIENT PAUSE 30000 WRITE", "CONFIG SET min-replicas-max-lag 10"]);
    let late = encode_command(&["SET", "late", "1"]);
    scene.replica.offset += late.len() as u64;
    scene.agree();
    scene.tell_position();
    // The tool is seen to be waiting before the write is let through.
    let mut client = scene.daemon.client();
    let polls = |client: &mut Client| {
        client.info("total_commands_processed").unwrap().parse::<u64>().unwrap()
    };
    let mut own = polls(&mut client);
    wait_until("the tool to poll", || {
        own += 1;
        polls(&mut client) >= own + 2
    });
    scene.replica.client.send_raw(&late);

    assert!(scene.serve_until("CLIENT UNPAUSE").is_empty());
    expect(&mut client, &[("INCR late", "2")]);
    scene.agree();
    let report = outcome(&scene.tool.wait_with_output().unwrap()).unwrap();
    assert_eq!(report["offset"], scene.replica.offset);
    assert_eq!(report["unfence"], serde_json::json!(UNDOING[..2]));
}

#[test]
fn a_daemon_that_does_not_catch_up_ends_the_pause() {
    let mut scene = Scene::start(&["--max-pause", "2000"], Daemon::port);
    scene.serve_until("CLIENT PAUSE");
    scene.replica.offset += 14;
    scene.agree();
    scene.tell_position();
    assert_contains(&scene.expect_undoing(&UNDOING[2..]), "14 bytes behind");
}

#[test]
fn a_signal_after_the_fence_takes_it_down() {
    let mut scene = Scene::start(&[], Daemon::port);
    scene.serve_until(FENCE);
    kill_process(Pid::from_child(&scene.tool), Signal::TERM).unwrap();
    scene.agree();
    scene.tell_position();
    assert_contains(&scene.expect_undoing(&UNDOING), "interrupted");
}

#[test]
fn a_fence_whose_answer_is_lost_is_taken_down() {
    let mut scene = Scene::start(&[], Daemon::port);
    scene.serve_until(FENCE);
    scene.connection.stream().shutdown(Shutdown::Both).unwrap();
    scene.expect_undoing(&UNDOING);
}

#[test]
fn a_promotion_by_someone_else_keeps_the_fence() {
    let mut scene = Scene::start(&[], Daemon::port);
    scene.serve_until(FENCE);
    scene.daemon.client().ok("REPLICAOF NO ONE");
    scene.replica.offset += 14;
    scene.agree();
    assert!(scene.serve_until("CLIENT UNPAUSE").is_empty());
    scene.agree();
    let message = outcome(&scene.tool.wait_with_output().unwrap()).unwrap_err();
    assert_contains(&message, "promoted the daemon meanwhile, 14 bytes behind");
}

#[test]
fn a_promotion_whose_answer_is_lost_keeps_the_fence() {
    let proxy = Master::new();
    let mut scene = Scene::start(&[], |_| proxy.port());
    let port = scene.daemon.port();
    let relay = std::thread::spawn(move || {
        for loses_answer in [true, false] {
            let (mut tool, mut daemon) = (proxy.connection(), Client::connect(port));
            while let Ok(command) = tool.try_read() {
                let reply = match daemon.run(&words(&command)) {
                    reply
                        if loses_answer
                            && reply == Value::ok()
                            && words(&command).starts_with("REPL") =>
                    {
                        break;
                    }
                    Value::Bulk(text) => bulk(text),
                    status => format!("{status}\r\n").into_bytes(),
                };
                tool.send_raw(&reply);
            }
        }
    });
    assert_eq!(scene.serve_until("CLIENT UNPAUSE").last().unwrap(), FENCE);
    scene.agree();
    outcome(&scene.tool.wait_with_output().unwrap()).unwrap();
    scene.daemon.client().ok("SET a 1");
    relay.join().unwrap();
}

#[test]
#[ignore = "needs redis-server 8.8"]
fn both_sides_are_checked_first_and_a_second_run_changes_nothing() {
    let [redis, other] = [(); 2].map(|()| Redis::start(&["--repl-diskless-sync-delay", "0"]));
    let daemon = start(&[]);
    let (mut source, mut mirror) = (redis.client(), daemon.client());
    let (from, to) = (url(redis.port()), url(daemon.port()));
    let refused = |from: &str, to: &str, part| {
        assert_contains(&cut_over(from, to, &[]).unwrap_err(), part);
        redis.client().ok("SET a 1");
    };
    refused(&from, &to, "start with REPLICAOF");
    mirror.ok(&format!("REPLICAOF 127.0.0.1 {}", redis.port()));
    wait_until_caught_up(&mut source, &mut mirror);
    refused(&url(other.port()), &to, "does not hold this Redis's data");
    refused(&to, &from, "is a replica");
    source.ok("ACL SETUSER weak on >secret +@all -client|unpause");
    refused(&from.replace("//", "//weak:secret@"), &to, "would refuse CLIENT UNPAUSE");
    mirror.ok("ACL SETUSER weak on >secret +@all -replicaof");
    refused(&from, &to.replace("//", "//weak:secret@"), "would refuse REPLICAOF NO ONE");
    source.ok("PFADD visitors a");
    wait_until_caught_up(&mut source, &mut mirror);
    refused(&from, &to, "key \"visitors\" in database 0");

    let report = cut_over(&from, &to, &["--allow-omissions"]).unwrap();
    assert_eq!((&report["omitted"], &report["was_done_already"]), (&1.into(), &false.into()));
    assert!(source.run("SET a 2").error().starts_with("NOREPLICAS"));
    expect(&mut mirror, &[("INCR a", "2")]);
    assert_eq!(cut_over(&from, &to, &[]).unwrap()["was_done_already"], true);
    source.ok(report["unfence"][0].as_str().unwrap());
    refused(&from, &to, "both take writes");
}
