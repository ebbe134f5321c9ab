//! The sections "Value journal" and "Effects on values".

use std::collections::{BTreeMap, BTreeSet};
use std::mem;

use super::encodings::Input;
use crate::formats::contents::Bytes;

/// By database and key.
#[derive(Default)]
pub struct Values(BTreeMap<(u64, Bytes), Value>);

#[derive(Clone)]
struct Value {
    contents: Contents,
    expiry: Option<u64>,
}

#[derive(Clone)]
enum Contents {
    String(Bytes),
    Hash(BTreeMap<Bytes, Bytes>),
    Set(BTreeSet<Bytes>),
    SortedSet(BTreeMap<Bytes, f64>),
    List(Vec<Bytes>),
}

impl Values {
    /// Applies the next effect if it concerns values, and otherwise reads only its start.
    pub fn apply(&mut self, input: &mut Input) {
        let (tag, object) = (input.fixed(1), input.varint());
        match tag {
            4 => {
                let cleared = input.varint();
                self.0.retain(|(database, _), _| *database != cleared);
            }
            5 => {
                let (one, other) = (input.varint(), input.varint());
                let swap = |it| if it == one || it == other { one + other - it } else { it };
                let old = mem::take(&mut self.0).into_iter();
                self.0.extend(old.map(|((database, key), it)| ((swap(database), key), it)));
            }
            96..=111 => {
                let (_verb, key) = (input.varint(), (input.varint(), input.bytes()));
                assert_eq!(object, 0);
                self.change(tag, key, input);
            }
            _ => {}
        }
    }

    fn change(&mut self, tag: u64, key: (u64, Bytes), input: &mut Input) {
        let old = self.0.remove(&key);
        let new = match tag {
            96 | 97 => Value {
                contents: Contents::String(input.bytes()),
                expiry: if tag == 96 { input.optional() } else { old.and_then(|it| it.expiry) },
            },
            106 => Value { expiry: input.optional(), ..old.unwrap() },
            107..=109 => return assert!(old.is_some()),
            110 | 111 => {
                let (value, target) = (old.unwrap(), (input.varint(), input.bytes()));
                assert!(self.0.insert(target, value.clone()).is_none());
                if tag == 110 {
                    return;
                }
                value
            }
            _ => {
                let mut value =
                    old.unwrap_or_else(|| Value { contents: Contents::made_by(tag), expiry: None });
                value.contents.change(tag, input);
                value
            }
        };
        if matches!(new.contents, Contents::String(_)) || !new.contents.words().is_empty() {
            self.0.insert(key, new);
        }
    }

    /// A line for each: its database, key, contents and any expiry time.
    pub fn lines(&self) -> Vec<String> {
        let line = |((database, key), value): (&(u64, Bytes), &Value)| {
            let expiry = value.expiry.map(|at| format!(" until {at}")).unwrap_or_default();
            let words = value.contents.words().join(" ");
            format!("{database} {}: {words}{expiry}", key.escape_ascii())
        };
        self.0.iter().map(line).collect()
    }
}

impl Contents {
    fn made_by(tag: u64) -> Self {
        match tag {
            98 => Self::String(Vec::new()),
            99 => Self::Hash(BTreeMap::new()),
            100 => Self::Set(BTreeSet::new()),
            101 => Self::SortedSet(BTreeMap::new()),
            103 => Self::List(Vec::new()),
            _ => panic!("effect {tag} for a key that is free"),
        }
    }

    fn change(&mut self, tag: u64, input: &mut Input) {
        match (tag, self) {
            (98, Self::String(string)) => {
                let (offset, bytes) = (input.varint() as usize, input.bytes());
                string.resize(string.len().max(offset + bytes.len()), 0);
                string[offset..][..bytes.len()].copy_from_slice(&bytes);
            }
            (99, Self::Hash(hash)) => hash.extend(pairs(input)),
            (100, Self::Set(set)) => set.extend(elements(input)),
            (101, Self::SortedSet(set)) => {
                let score = |bytes: Bytes| f64::from_le_bytes(bytes.try_into().unwrap());
                set.extend(pairs(input).map(|(member, bytes)| (member, score(bytes))));
            }
            (102, Self::Hash(hash)) => elements(input).iter().for_each(|it| _ = hash.remove(it)),
            (102, Self::Set(set)) => elements(input).iter().for_each(|it| _ = set.remove(it)),
            (102, Self::SortedSet(set)) => elements(input).iter().for_each(|it| _ = set.remove(it)),
            (103, Self::List(list)) => {
                let index = input.varint() as usize;
                list.splice(index..index, elements(input));
            }
            (104, Self::List(list)) => {
                let index = input.varint() as usize;
                list[index] = input.bytes();
            }
            (105, Self::List(list)) => remove_ranks(list, input),
            (105, Self::SortedSet(set)) => {
                let mut members = by_rank(set);
                remove_ranks(&mut members, input);
                *set = members.into_iter().collect();
            }
            _ => panic!("effect {tag} for a value of another type"),
        }
    }

    fn words(&self) -> Vec<String> {
        let text = |bytes: &Bytes| bytes.escape_ascii().to_string();
        match self {
            Self::String(string) => vec![text(string)],
            Self::Hash(it) => it.iter().map(|(k, v)| format!("{}={}", text(k), text(v))).collect(),
            Self::Set(set) => set.iter().map(text).collect(),
            Self::SortedSet(set) => {
                by_rank(set).iter().map(|(it, score)| format!("{}@{score}", text(it))).collect()
            }
            Self::List(list) => list.iter().map(text).collect(),
        }
    }
}

fn elements(input: &mut Input) -> Vec<Bytes> {
    let bytes = input.bytes();
    let mut input = Input(&bytes);
    std::iter::from_fn(|| (!input.is_empty()).then(|| input.bytes())).collect()
}

fn pairs(input: &mut Input) -> impl Iterator<Item = (Bytes, Bytes)> {
    let mut elements = elements(input).into_iter();
    std::iter::from_fn(move || Some((elements.next()?, elements.next().unwrap())))
}

fn by_rank(set: &BTreeMap<Bytes, f64>) -> Vec<(Bytes, f64)> {
    let mut members = Vec::from_iter(set.clone());
    members.sort_by(|one, other| one.1.partial_cmp(&other.1).unwrap());
    members
}

fn remove_ranks<T>(items: &mut Vec<T>, input: &mut Input) {
    let mut kept = 0;
    for (gap, length) in input.list(|it| (it.varint() as usize, it.varint() as usize)) {
        kept += gap;
        items.drain(kept..kept + length);
    }
}
