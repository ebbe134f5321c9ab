//! Real client libraries, at their default settings, while the leader of a replica set is killed.
//!
//! A script prints `crash` once it is under way, and reads a line when the leader is dead.

use std::io::{BufRead, BufReader, Read, Write};
use std::process::{Child, ChildStdout, Command, Stdio};

use thalweg_tests::ReplicaSet;

use crate::clients::script;

/// A script that is killed if the test fails.
struct Application(Child, BufReader<ChildStdout>);

impl Application {
    fn start(command: &mut Command) -> Self {
        let mut child =
            command.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().expect("start the script");
        let output = BufReader::new(child.stdout.take().expect("a pipe"));
        Self(child, output)
    }
}

impl Drop for Application {
    fn drop(&mut self) {
        let _ = self.0.kill().and_then(|()| self.0.wait());
    }
}

/// Gives what each printed afterwards. The leader stays dead, so that no client can go back to it.
fn run_across_a_failover(set: &mut ReplicaSet, mut commands: Vec<Command>) -> Vec<String> {
    let mut applications = Vec::from_iter(commands.iter_mut().map(Application::start));
    for Application(_, output) in &mut applications {
        assert_eq!(output.lines().next().and_then(Result::ok).expect("a line"), "crash");
    }
    let leader = set.leader();
    set[leader].kill();
    for Application(child, _) in &mut applications {
        writeln!(child.stdin.as_ref().expect("a pipe")).expect("tell the script");
    }
    let finish = |(Application(child, output), command): (&mut Application, &Command)| {
        let mut rest = String::new();
        output.read_to_string(&mut rest).expect("read the output");
        assert!(child.wait().expect("wait for the script").success(), "{command:?} failed");
        rest
    };
    applications.iter_mut().zip(&commands).map(finish).collect()
}

#[test]
#[ignore = "needs Python with redis-py, and Node with ioredis and node-redis"]
fn clients_follow_a_failover_and_append_nothing_twice() {
    let mut set = ReplicaSet::start(3, &["--sentinel-port", "0"]);
    // The first Sentinel that a client asks dies with the leader.
    let members = [vec![set.leader()], set.followers()].concat();
    let sentinels = members.iter().map(|&it| set[it].daemon().named_port("sentinel_port"));
    let sentinels = Vec::from_iter(sentinels.map(|port| port.to_string()));
    let (mut keys, mut commands) = (Vec::new(), Vec::new());
    for (library, interpreter, name) in [
        ("redis-py", "python3", "failover.py"),
        ("ioredis", "node", "failover.cjs"),
        ("node-redis", "node", "failover.cjs"),
    ] {
        for (mode, ports) in [("plain", &[][..]), ("sentinel", &sentinels)] {
            let key = format!("{library}:{mode}");
            let mut command = script(interpreter, name, set[members[1]].daemon());
            command.arg(&key).args(ports);
            keys.push(key);
            commands.push(command);
        }
    }
    let counts = run_across_a_failover(&mut set, commands);
    let mut client = set[set.leader()].client();
    for (key, count) in keys.iter().zip(counts) {
        let entries = client.ok(&format!("XRANGE {key} - +"));
        let numbers = entries.items().iter().map(|it| it[1][1].text().parse::<usize>().unwrap());
        let mut numbers = Vec::from_iter(numbers);
        numbers.sort();
        assert_eq!(numbers, Vec::from_iter(0..count.trim().parse().unwrap()), "{key}");
    }
}

#[test]
#[ignore = "needs Node with BullMQ"]
fn bullmq_completes_every_job_once_across_a_failover() {
    let mut set = ReplicaSet::start(3, &[]);
    let follower = set.followers()[0];
    let command = script("node", "bullmq_app.cjs", set[follower].daemon());
    assert_eq!(run_across_a_failover(&mut set, vec![command]), [""]);
}
