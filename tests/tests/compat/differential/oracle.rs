//! A connection that only Redis has, for aiming commands and for judging replies.

use thalweg_tests::{Client, Value, encode_command};

use crate::script;

/// The channel whose messages come before and after the events of the oracle's commands.
pub const ASIDE: &str = "__keyevent@aside";

pub struct Oracle {
    client: Client,
    /// The database that the generated commands will run in.
    database: u8,
}

impl Oracle {
    pub fn new(client: Client) -> Self {
        Self { client, database: 0 }
    }

    pub fn select(&mut self, database: u8) {
        self.client.ok(&format!("SELECT {database}"));
        self.database = database;
    }

    pub fn ask(&mut self, line: &str) -> Value {
        self.call(&script::split(line))
    }

    pub fn in_database(&mut self, database: u8, line: &str) -> Value {
        let selected = self.database;
        self.select(database);
        let answer = self.ask(line);
        self.select(selected);
        answer
    }

    /// Thalweg does not get the command, so it is fenced off in Redis's stream of events.
    pub fn call(&mut self, command: &[impl AsRef<[u8]>]) -> Value {
        let fence = encode_command(&["PUBLISH", ASIDE, ""]);
        self.client.send_raw(&[&fence[..], &encode_command(command), &fence].concat());
        let [_, answer, _] = std::array::from_fn(|_| self.client.read());
        answer
    }
}
