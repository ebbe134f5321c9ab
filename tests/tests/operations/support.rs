//! What these tests share.

use std::io::{Read, Write};
use std::net::TcpStream;
use std::path::PathBuf;
use std::process::{Command, Output};

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use tempfile::TempDir;
use thalweg_tests::{Client, Daemon, PATIENCE, Signal, server_binary, wait_until};

/// A temporary folder for configuration files.
pub struct Files(TempDir);

impl Files {
    pub fn new() -> Self {
        Self(TempDir::new().expect("create a temporary folder"))
    }

    pub fn path(&self, name: &str) -> String {
        self.0.path().join(name).display().to_string()
    }

    pub fn store(&self) -> PathBuf {
        self.0.path().join("store")
    }

    /// Writes or replaces a file, and gives its path.
    pub fn write(&self, name: &str, contents: impl AsRef<[u8]>) -> String {
        std::fs::write(self.path(name), contents).expect("write a file");
        self.path(name)
    }

    /// Runs a daemon that is expected to exit by itself.
    pub fn run(&self, flags: &[&str]) -> Output {
        let mut command = Command::new(server_binary());
        command.env_clear().current_dir(&self.0).args(["--port", "0"]).args(flags);
        command.output().expect("run the daemon")
    }

    /// The one line with which the daemon refuses to start.
    #[track_caller]
    pub fn refusal(&self, flags: &[&str]) -> String {
        let output = self.run(flags);
        let text = String::from_utf8_lossy(&output.stderr).into_owned();
        assert!(!output.status.success() && text.lines().count() == 1, "{flags:?} gave {output:?}");
        text
    }
}

#[track_caller]
pub fn assert_contains(text: &str, part: &str) {
    assert!(text.contains(part), "no {part:?} in:\n{text}");
}

#[track_caller]
pub fn setting(client: &mut Client, name: &str) -> String {
    client.ok(&format!("CONFIG GET {name}"))[1].text().to_owned()
}

/// Sends SIGHUP and waits for the next log line that holds `outcome`.
#[track_caller]
pub fn reload(daemon: &mut Daemon, outcome: &str) {
    let before = daemon.log().matches(outcome).count();
    daemon.signal(Signal::HUP);
    wait_until(outcome, || daemon.log().matches(outcome).count() > before);
}

#[track_caller]
pub fn signed_in(daemon: &Daemon, name: &str, password: &str) -> Client {
    let mut client = daemon.client();
    client.ok(&format!("AUTH {name} {password}"));
    client
}

/// Creates a user with these rules, and connects as that user.
#[track_caller]
pub fn user(daemon: &Daemon, name: &str, rules: &str) -> Client {
    daemon.client().ok(&format!("ACL SETUSER {name} reset on >secret {rules}"));
    signed_in(daemon, name, "secret")
}

pub struct Response {
    pub status: u16,
    pub head: String,
    pub body: String,
}

impl Response {
    /// The value of one series, given with its labels.
    pub fn metric(&self, series: &str) -> Option<f64> {
        let value = |line: &str| line.strip_prefix(series)?.strip_prefix(' ')?.parse().ok();
        self.body.lines().find_map(value)
    }
}

/// A GET on a loopback port, with `name:password` if given.
pub fn get(port: u16, path: &str, credentials: Option<&str>) -> Response {
    get_over(connect(port), path, credentials)
}

/// Posts a form as a page of the same site would.
pub fn post(port: u16, path: &str, form: &str) -> Response {
    let request = format!(
        "POST {path} HTTP/1.1\r\nHost: localhost\r\nOrigin: http://localhost\r\n\
         Content-Length: {}\r\nConnection: close\r\n\r\n{form}",
        form.len()
    );
    exchange(connect(port), &request)
}

fn connect(port: u16) -> TcpStream {
    let socket = TcpStream::connect(("127.0.0.1", port)).expect("connect to the HTTP port");
    socket.set_read_timeout(Some(PATIENCE)).expect("set a time-out");
    socket
}

pub fn get_over(stream: impl Read + Write, path: &str, credentials: Option<&str>) -> Response {
    let authorization = credentials
        .map(|pair| format!("Authorization: Basic {}\r\n", BASE64_STANDARD.encode(pair)))
        .unwrap_or_default();
    let request = format!(
        "GET {path} HTTP/1.1\r\nHost: localhost\r\n{authorization}Connection: close\r\n\r\n"
    );
    exchange(stream, &request)
}

fn exchange(mut stream: impl Read + Write, request: &str) -> Response {
    stream.write_all(request.as_bytes()).expect("send the request");
    let mut text = String::new();
    stream.read_to_string(&mut text).expect("read the response");
    let (head, body) = text.split_once("\r\n\r\n").expect("a head and a body");
    let status = head.split(' ').nth(1).and_then(|code| code.parse().ok()).expect("a status");
    Response { status, head: head.to_ascii_lowercase(), body: body.to_owned() }
}
