//! The objects that clients work on: their commands, and what the replies mean.

use thalweg_tests::Value;

use crate::checker::{Violation, check_log, check_register};
use crate::history::{Call, Operation, Version};

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Object {
    Register,
    Stream,
    /// A counter and a list, which transactions keep at the same length.
    Counter,
}

pub const OBJECTS: [Object; 3] = [Object::Register, Object::Stream, Object::Counter];

impl Object {
    /// Inline commands. The reply to the last is the result.
    pub fn request(self, call: Call) -> String {
        match (self, call) {
            (Self::Register, Call::Read) => "GET register\n".into(),
            (Self::Register, Call::Write(value)) => format!("SET register {value}\n"),
            (Self::Register, Call::Swap(value)) => format!("SET register {value} GET\n"),
            (Self::Stream, Call::Read) => "XREVRANGE stream + - COUNT 1\n".into(),
            (Self::Stream, Call::Write(value)) => format!("XADD stream * v {value}\n"),
            (Self::Counter, Call::Read) => {
                "MULTI\nGET count\nLLEN list\nLINDEX list -1\nEXEC\n".into()
            }
            (Self::Counter, Call::Write(value)) => {
                format!("MULTI\nINCR count\nRPUSH list {value}\nEXEC\n")
            }
            (_, Call::Swap(_)) => unreachable!("only a register is swapped"),
        }
    }

    /// The version that a reply shows.
    pub fn shown(self, call: Call, reply: &Value) -> Option<Version> {
        let (value, mark) = match (self, call) {
            (Self::Register, Call::Write(value)) => (value, String::new()),
            (Self::Register, _) if reply.is_nil() => return None,
            (Self::Register, _) => (number(reply), String::new()),
            (Self::Stream, Call::Write(value)) => (value, reply.text().into()),
            (Self::Stream, _) => return reply.items().first().map(entry),
            (Self::Counter, Call::Write(value)) => {
                (value, counts(number(&reply[0]), number(&reply[1])))
            }
            (Self::Counter, _) if reply[0].is_nil() && reply[2].is_nil() => return None,
            (Self::Counter, _) => (number(&reply[2]), counts(number(&reply[0]), number(&reply[1]))),
        };
        Some(Version { value, mark })
    }

    /// `everything` is the reply to [`EVERYTHING`].
    pub fn check(self, history: &[Operation], everything: &Value) -> Result<(), Violation> {
        match self {
            Self::Register => check_register(history),
            Self::Stream => {
                check_log(history, &Vec::from_iter(everything[0].items().iter().map(entry)))
            }
            Self::Counter => {
                let version =
                    |(it, count)| Version { value: number(it), mark: counts(count, count) };
                check_log(
                    history,
                    &Vec::from_iter(everything[1].items().iter().zip(1..).map(version)),
                )
            }
        }
    }
}

/// Reads all that the objects hold, and shows that there is nothing else.
pub const EVERYTHING: &str =
    "MULTI\nXRANGE stream - +\nLRANGE list 0 -1\nMGET register count\nDBSIZE\nEXEC\n";

fn number(value: &Value) -> u64 {
    match value {
        Value::Integer(number) => *number as u64,
        text => text.text().parse().unwrap(),
    }
}

fn entry(entry: &Value) -> Version {
    Version { value: number(&entry[1][1]), mark: entry[0].text().into() }
}

/// The two differ if a transaction was torn.
fn counts(counter: u64, length: u64) -> String {
    format!("count {counter}, length {length}")
}
