//! A master that a test scripts, and the snapshots that it sends.

use std::net::TcpListener;

use thalweg_tests::{Client, PATIENCE, Value, encode_command, wait_for};

use crate::script;

pub const ID: &str = "aaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaa";
pub const OTHER_ID: &str = "bbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbb";
/// The offset of every snapshot.
pub const START: u64 = 1000;

pub struct Master(TcpListener);

/// The master's end of one connection.
pub struct Replica {
    pub client: Client,
    /// What the daemon has said, up to PSYNC.
    pub greeting: Vec<String>,
    pub offset: u64,
}

impl Master {
    pub fn new() -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        listener.set_nonblocking(true).unwrap();
        Self(listener)
    }

    pub fn port(&self) -> u16 {
        self.0.local_addr().unwrap().port()
    }

    /// As REPLICAOF and its flag take it.
    pub fn address(&self) -> String {
        format!("127.0.0.1 {}", self.port())
    }

    pub fn connection(&self) -> Client {
        let (socket, _) = wait_for("a connection", || self.0.accept().ok());
        socket.set_nonblocking(false).unwrap();
        socket.set_nodelay(true).unwrap();
        socket.set_read_timeout(Some(PATIENCE)).unwrap();
        Client::over(socket)
    }

    /// Answers as Redis does, up to the command that asks for the stream.
    pub fn accept(&self) -> Replica {
        let (mut client, mut greeting) = (self.connection(), Vec::new());
        loop {
            let line = words(&client.read());
            greeting.push(line.clone());
            client.send_raw(match line.split(' ').next().unwrap() {
                "PING" => b"+PONG\r\n",
                _ if line.starts_with("REPLCONF version") => b"-ERR Unrecognized option\r\n",
                "AUTH" | "REPLCONF" => b"+OK\r\n",
                _ => return Replica { client, greeting, offset: START },
            });
        }
    }

    /// Accepts the daemon, and waits until it has loaded `rdb`.
    pub fn seed(&self, rdb: &Rdb) -> Replica {
        let mut replica = self.accept();
        replica.send_snapshot(ID, rdb);
        replica.wait_for_ack();
        replica
    }
}

impl Replica {
    pub fn psync(&self) -> &str {
        self.greeting.last().unwrap()
    }

    pub fn send_snapshot(&mut self, id: &str, rdb: &Rdb) {
        let rdb = rdb.bytes();
        self.begin_snapshot(id, &format!("${}", rdb.len()));
        self.client.send_raw(&rdb);
    }

    pub fn begin_snapshot(&mut self, id: &str, header: &str) {
        self.client.send_raw(format!("\n+FULLRESYNC {id} {START}\r\n\n\n{header}\r\n").as_bytes());
    }

    /// Goes on from where the daemon has asked to.
    pub fn resume(&mut self, id: &str) {
        self.offset = self.psync().rsplit(' ').next().unwrap().parse::<u64>().unwrap() - 1;
        self.client.send_raw(format!("+CONTINUE {id}\r\n").as_bytes());
    }

    pub fn send(&mut self, lines: &[&str]) {
        self.send_bytes(&encode(lines));
    }

    pub fn send_bytes(&mut self, bytes: &[u8]) {
        self.client.send_raw(bytes);
        self.offset += bytes.len() as u64;
    }

    /// Sends commands, and waits until they are acknowledged.
    pub fn run(&mut self, lines: &[&str]) {
        self.send(lines);
        self.wait_for_ack();
    }

    pub fn next_ack(&mut self) -> u64 {
        words(&self.client.read()).strip_prefix("REPLCONF ACK ").unwrap().parse().unwrap()
    }

    pub fn wait_for_ack(&mut self) {
        let acknowledged =
            wait_for("an ACK", || Some(self.next_ack()).filter(|it| *it >= self.offset));
        assert_eq!(acknowledged, self.offset);
    }
}

pub fn encode(lines: &[&str]) -> Vec<u8> {
    lines.iter().flat_map(|line| encode_command(&script::split(line))).collect()
}

pub fn words(command: &Value) -> String {
    Vec::from_iter(command.items().iter().map(Value::text)).join(" ")
}

/// An RDB file without a checksum.
pub struct Rdb(Vec<u8>);

impl Rdb {
    pub fn new() -> Self {
        Self::of_version(14)
    }

    pub fn of_version(version: u16) -> Self {
        Self(format!("REDIS{version:04}").into_bytes())
    }

    pub fn string(self, key: &str, value: &str) -> Self {
        self.raw(&[0]).text(key).text(value)
    }

    /// The next key expires at this time.
    pub fn expiring(self, at: u64) -> Self {
        self.raw(&[252]).raw(&at.to_le_bytes())
    }

    pub fn database(self, number: u8) -> Self {
        self.raw(&[254, number])
    }

    pub fn aux(self, name: &str, value: &str) -> Self {
        self.raw(&[250]).text(name).text(value)
    }

    pub fn function(self, name: &str) -> Self {
        self.raw(&[245]).text(&format!("#!lua name={name}\nreturn"))
    }

    pub fn hash_with_expiring_field(self, key: &str) -> Self {
        self.raw(&[24]).text(key).raw(&(1_u64 << 45).to_le_bytes()).raw(&[1, 1]).text("f").text("v")
    }

    pub fn bytes(&self) -> Vec<u8> {
        [&self.0[..], &[255], &[0; 8]].concat()
    }

    fn text(self, text: &str) -> Self {
        self.raw(&[0x80]).raw(&(text.len() as u32).to_be_bytes()).raw(text.as_bytes())
    }

    fn raw(mut self, bytes: &[u8]) -> Self {
        self.0.extend_from_slice(bytes);
        self
    }
}
