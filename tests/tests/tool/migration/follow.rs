//! `import --follow`.

use std::fs::{self, File};
use std::process::{Child, Output};
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};
use std::thread;
use std::time::Duration;

use rand::SeedableRng;
use rand::rngs::StdRng;
use rustix::process::{Pid, kill_process};
use tempfile::TempDir;
use thalweg_tests::{Client, Daemon, Redis, Signal, wait_for, wait_until};

use super::fixture::{
    bytes_sent, calls, describe, describe_without, fill, fill_values, import, problems, results,
    values,
};
use super::redis::{NOT_IN_EVERY_RELEASE, start};
use super::relay::relay;
use super::reruns::{LONG, append_long, random_command};
use crate::support::{Run, Store, tool_command};

/// A running `import --follow`, which is killed when dropped.
pub struct Following {
    child: Child,
    output: TempDir,
}

impl Following {
    /// Returns once it says that it has caught up.
    pub fn start(store: &Store, url: &str, flags: &[&str]) -> Self {
        let output = tempfile::tempdir().unwrap();
        let [out, err] = ["out", "err"].map(|it| File::create(output.path().join(it)).unwrap());
        let mut command = tool_command();
        command
            .arg("import")
            .arg(store.dir())
            .args(["--json", "--follow", "--from", url])
            .args(flags);
        let mut following =
            Self { child: command.stdout(out).stderr(err).spawn().unwrap(), output };
        wait_until("the import to catch up", || {
            let said = String::from_utf8(following.read("err")).unwrap();
            assert!(following.child.try_wait().unwrap().is_none(), "{said}");
            said.contains("caught up")
        });
        following
    }

    pub fn finish(mut self, signal: Signal) -> Run {
        kill_process(Pid::from_child(&self.child), signal).unwrap();
        let status = wait_for("the final pass", || self.child.try_wait().unwrap());
        Run::ended(Output { status, stdout: self.read("out"), stderr: self.read("err") })
    }

    fn read(&self, name: &str) -> Vec<u8> {
        fs::read(self.output.path().join(name)).unwrap()
    }
}

impl Drop for Following {
    fn drop(&mut self) {
        let _ = self.child.kill();
        let _ = self.child.wait();
    }
}

/// Follows a server while a client does everything to it, as a user who may do no more than managed
/// services allow. A first follower is killed on the way.
fn follow_under_load(port: u16, masks: &[&str]) {
    let (mut client, store) = (Client::connect(port), Store::empty());
    fill(&mut client);
    fill_values(&mut client);
    client.ok("ACL SETUSER managed on >pw ~* +@read +info +select +time -dump -memory");
    let url = format!("redis://managed:pw@127.0.0.1:{port}");
    let (is_over, rounds) = (AtomicBool::new(false), AtomicU64::new(0));
    let following = thread::scope(|scope| {
        scope.spawn(|| {
            let (mut client, mut random) = (Client::connect(port), StdRng::seed_from_u64(5));
            let mut clock = 0;
            // The bound ends the load if the test fails.
            while !is_over.load(Ordering::Relaxed)
                && rounds.fetch_add(1, Ordering::Relaxed) < 20_000
            {
                client.pipeline(Vec::from_iter(
                    (0..10).map(|_| random_command(&mut random, &mut clock)),
                ));
                thread::sleep(Duration::from_millis(2));
            }
        });
        drop(Following::start(&store, &url, &[]));
        let following = Following::start(&store, &url, &["--delete"]);
        let scans = calls(&mut client, "scan");
        wait_until("more passes", || calls(&mut client, "scan") > scans + 6);
        is_over.store(true, Ordering::Relaxed);
        following
    });
    following.finish(Signal::INT).exits(0);
    let daemon = store.start();
    assert_eq!(describe_without(&mut daemon.client(), masks), describe_without(&mut client, masks));
    assert_eq!(values(&mut daemon.client()), values(&mut client));
}

#[test]
fn a_daemon_under_load_is_followed() {
    let origin = Daemon::start(&[]);
    follow_under_load(origin.port(), &[]);
}

#[test]
#[ignore = "needs redis-server 8.8, and servers in THALWEG_TEST_REDIS_6, _REDIS_7 and _VALKEY"]
fn every_release_under_load_is_followed() {
    let newest = Redis::start(&[]);
    follow_under_load(newest.port(), &[]);
    for variable in ["THALWEG_TEST_REDIS_6", "THALWEG_TEST_REDIS_7", "THALWEG_TEST_VALKEY"] {
        let origin = start(variable);
        follow_under_load(origin.port(), NOT_IN_EVERY_RELEASE);
    }
}

#[test]
fn the_final_pass_does_not_read_a_long_stream_again() {
    let (origin, store) = (Daemon::start(&[]), Store::empty());
    let mut client = origin.client();
    append_long(&mut client, "log", LONG + 2000);
    client.ok("XGROUP CREATE log g 25000");
    client.ok("XREADGROUP GROUP g ana COUNT 5 STREAMS log >");
    let following = Following::start(&store, &format!("redis://127.0.0.1:{}", origin.port()), &[]);
    let whole = bytes_sent(&mut client);

    client.pipeline([
        "MULTI",
        "XTRIM log MINID 1000",
        "XACK log g 25002",
        "XDEL log 1003 25002 40000",
        "XADD log 60000 a b",
        "EXEC",
    ]);
    let run = following.finish(Signal::TERM).exits(0);
    assert_eq!(results(&run), ["copied"]);

    client.pipeline(["RENAME log log:old", "XADD log 1 new stream"]);
    let run = import(&store, origin.port(), " --delete").exits(0);
    assert_eq!(run.json()["equal"], 2);
    assert!(bytes_sent(&mut client) - whole < whole / 10);
    assert_eq!(describe(&mut store.start().client()), describe(&mut client));
}

#[test]
fn a_client_that_outlasts_the_final_pass_is_noticed() {
    let (origin, store) = (Daemon::start(&[]), Store::empty());
    let mut client = origin.client();
    client.ok("XADD s * a b");
    // Only the final pass carries records, so this comes between it and the comparison.
    client.ok("XADD s IDMP shop order-7 * a b");
    let port = relay(origin.port(), "DUMP", 1, move || !client.ok("XADD s * a b").is_nil());
    let following = Following::start(&store, &format!("redis://127.0.0.1:{port}"), &[]);
    assert_eq!(problems(&following.finish(Signal::INT).exits(1)), ["s changed"]);
}
