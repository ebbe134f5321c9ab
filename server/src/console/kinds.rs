//! The types of value: what pages call them, and the commands that read them.

use serde::Serialize;
use thalweg::KeyType;

#[derive(Serialize)]
pub(super) struct Kind {
    #[serde(skip)]
    pub key_type: KeyType,
    pub name: &'static str,
    /// What its size counts.
    unit: &'static str,
    /// The command that a viewer's ACL rules must allow on the key.
    pub command: &'static str,
}

pub(super) static KINDS: [Kind; 5] = [
    Kind { key_type: KeyType::String, name: "string", unit: "byte", command: "get" },
    Kind { key_type: KeyType::Hash, name: "hash", unit: "field", command: "hgetall" },
    Kind { key_type: KeyType::List, name: "list", unit: "element", command: "lrange" },
    Kind { key_type: KeyType::Set, name: "set", unit: "member", command: "smembers" },
    Kind { key_type: KeyType::SortedSet, name: "sorted set", unit: "member", command: "zrange" },
];

impl Kind {
    /// `None` for a stream.
    pub fn of(key_type: KeyType) -> Option<&'static Self> {
        KINDS.iter().find(|kind| kind.key_type == key_type)
    }
}
