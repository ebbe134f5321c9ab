//! What these tests share.

use std::io::{Read, Write};
use std::net::TcpStream;
use std::process::{Command, Output};

use thalweg_tests::{Client, Daemon, tool_binary, wait_for, wait_until};

use crate::master::{Master, Rdb, Replica};

/// Filling and scanning logs of the default size would take most of these tests' time.
pub const SMALL_LOG: &[&str] = &["--log-file-bytes=1mb", "--log-max-bytes=16mb"];
pub const READ_ONLY: &str = "READONLY You can't write against a read only replica.";

pub fn start(flags: &[&str]) -> Daemon {
    Daemon::start(&[SMALL_LOG, flags].concat())
}

/// A daemon that has been started with `--replicaof`.
pub fn start_following(master: &Master, flags: &[&str]) -> Daemon {
    start(&[&["--replicaof", "127.0.0.1", &master.port().to_string()], flags].concat())
}

/// A daemon that follows a master, and has loaded its snapshot.
pub fn mirror(rdb: &Rdb, flags: &[&str]) -> (Master, Daemon, Replica) {
    let master = Master::new();
    let daemon = start_following(&master, flags);
    let replica = master.seed(rdb);
    (master, daemon, replica)
}

/// A field of INFO's section on replication, or nothing.
pub fn field(client: &mut Client, name: &str) -> String {
    let info = client.ok("INFO replication");
    let value = info.text().lines().find_map(|line| line.strip_prefix(name)?.strip_prefix(':'));
    value.unwrap_or_default().to_owned()
}

#[track_caller]
pub fn wait_for_field(client: &mut Client, name: &str, value: &str) {
    wait_until(&format!("{name} to be {value}"), || field(client, name) == value);
}

#[track_caller]
pub fn wait_for_problem(client: &mut Client, part: &str) {
    wait_for(part, || field(client, "following_problem").contains(part).then_some(()));
}

/// Checks each command's reply, as it displays.
#[track_caller]
pub fn expect(client: &mut Client, exchanges: &[(&str, &str)]) {
    for (line, reply) in exchanges {
        assert_eq!(client.run(line).to_string(), *reply, "{line}");
    }
}

#[track_caller]
pub fn assert_contains(text: &str, part: &str) {
    assert!(text.contains(part), "no {part:?} in:\n{text}");
}

/// The whole response to a GET on the daemon's HTTP port.
pub fn get(daemon: &Daemon, path: &str) -> String {
    request(daemon, &format!("GET {path}"), "")
}

/// `line` is a method and a path.
pub fn request(daemon: &Daemon, line: &str, form: &str) -> String {
    let mut socket = TcpStream::connect(("127.0.0.1", daemon.named_port("http_port"))).unwrap();
    let request = format!(
        "{line} HTTP/1.1\r\nHost: localhost\r\nConnection: close\r\nContent-Length: {}\r\n\r\n{form}",
        form.len()
    );
    socket.write_all(request.as_bytes()).unwrap();
    let mut response = String::new();
    socket.read_to_string(&mut response).unwrap();
    response
}

pub fn url(port: u16) -> String {
    format!("redis://127.0.0.1:{port}")
}

/// A busy test machine may need a long pause.
pub fn cutover_command(from: &str, to: &str, flags: &[&str]) -> Command {
    let mut command = Command::new(tool_binary());
    command.env_remove("REDISCLI_AUTH").args(["--json", "cutover", "--from", from, "--to", to]);
    if !flags.contains(&"--max-pause") {
        command.args(["--max-pause", "30000"]);
    }
    command.args(flags);
    command
}

/// The report, or else the message of a run that has failed.
#[track_caller]
pub fn outcome(output: &Output) -> Result<serde_json::Value, String> {
    match output.status.code() {
        Some(0) => Ok(serde_json::from_slice(&output.stdout).unwrap()),
        Some(2) => Err(String::from_utf8_lossy(&output.stderr).into_owned()),
        _ => panic!("{output:?}"),
    }
}

#[track_caller]
pub fn cut_over(from: &str, to: &str, flags: &[&str]) -> Result<serde_json::Value, String> {
    outcome(&cutover_command(from, to, flags).output().unwrap())
}
