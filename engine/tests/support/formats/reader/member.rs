//! The sections "A member's folder" and "A member's log".

use std::collections::BTreeMap;
use std::path::Path;

use super::encodings::Input;
use super::file::{File, Kind, Manifest};
use super::{Coverage, log};
use crate::formats::contents::Bytes;

pub const FOLDER: &str = "member/raft";

#[derive(Default)]
pub struct MemberLog {
    pub id: u64,
    pub term: u64,
    pub vote: u64,
    pub commit_index: u64,
    base: Point,
    /// By index.
    entries: BTreeMap<u64, Entry>,
}

#[derive(Default)]
struct Point {
    index: u64,
    last_commit: u64,
    membership: Membership,
}

struct Entry {
    term: u64,
    membership: Option<Membership>,
    commits: Bytes,
}

#[derive(Default)]
pub struct Membership {
    pub set: u64,
    store: Bytes,
    pub seats: Vec<Seat>,
}

pub struct Seat {
    pub id: u64,
    pub address: String,
    pub is_standby: bool,
    pub is_joining: bool,
}

impl MemberLog {
    pub fn read(root: &Path, store: &Manifest, coverage: &mut Coverage) -> Self {
        let folder = root.join(FOLDER);
        let file = File::open(&folder, Kind::Manifest, 0, 0);
        let manifest = Manifest::read(&file);
        let logs =
            manifest.logs.iter().map(|it| File::open(&folder, Kind::Log, it.0, 0).up_to(it.1));
        let mut log = Self { id: Input(file.store_id()).fixed(8).max(1), ..Self::default() };
        for batch in log::replay(&manifest, &Vec::from_iter(logs), coverage) {
            let (mut records, mut last_tag) = (Input(&batch), 2);
            while !records.is_empty() {
                last_tag = log.add(&mut records, coverage);
            }
            assert_eq!(last_tag, 2, "a batch does not end with the state");
        }
        assert!(log.entries.keys().copied().eq(log.base.index + 1..=log.last_index()));
        assert!(store.logs.is_empty() && log.base.last_commit <= store.last_commit);
        assert_eq!(log.membership().store, File::open(root, Kind::Manifest, 0, 0).store_id());
        if log.commit_index < log.last_index() {
            coverage.note("entry past the commit index");
        }
        if store.epoch > 0 {
            coverage.note("copied store");
        }
        log
    }

    fn add(&mut self, input: &mut Input, coverage: &mut Coverage) -> u64 {
        let tag = input.fixed(1);
        coverage.note(format!("record {tag} of a member"));
        match tag {
            1 => {
                let index = input.varint();
                if !self.entries.split_off(&index).is_empty() {
                    coverage.note("superseded entry");
                }
                self.entries.insert(index, entry(input, coverage));
            }
            2 => [self.term, self.vote, self.commit_index] = [(); 3].map(|()| input.varint()),
            3 | 4 => {
                let [index, _term, last_commit] = [(); 3].map(|()| input.varint());
                self.base = Point { index, last_commit, membership: membership(input, coverage) };
                self.entries.retain(|it, _| tag == 3 && *it > index);
            }
            _ => panic!("unknown record {tag}"),
        }
        tag
    }

    pub fn last_index(&self) -> u64 {
        self.base.index + self.entries.len() as u64
    }

    /// The one in force.
    pub fn membership(&self) -> &Membership {
        let mut committed = self.entries.range(..=self.commit_index).rev();
        committed.find_map(|(_, it)| it.membership.as_ref()).unwrap_or(&self.base.membership)
    }

    /// What continues the store's checkpoint when the member is read alone.
    pub fn batches(&self, store: &Manifest) -> Vec<Bytes> {
        let counts = |(index, entry): &(&u64, &Entry)| {
            !entry.commits.is_empty() && (**index <= self.commit_index || entry.term >= store.epoch)
        };
        self.entries.iter().filter(counts).map(|(_, entry)| entry.commits.clone()).collect()
    }
}

/// All but its index.
fn entry(input: &mut Input, coverage: &mut Coverage) -> Entry {
    let (term, is_change) = (input.varint(), input.flag());
    let (context, commits) = (input.bytes(), input.bytes());
    let mut context = Input(&context);
    let membership = is_change.then(|| membership(&mut context, coverage));
    let (mut batch, mut last) = (Input(&commits), None);
    while !batch.is_empty() {
        (last, _) = (Some(batch.varint()), batch.bytes());
    }
    assert!(last.is_none_or(|it| !is_change && it == context.varint()) && context.is_empty());
    coverage.note(match last {
        Some(_) => "entry of commits",
        None if is_change => "entry that changes the membership",
        None => "entry that begins a term",
    });
    Entry { term, membership, commits }
}

fn membership(input: &mut Input, coverage: &mut Coverage) -> Membership {
    let (set, store) = (input.fixed(8), input.take(16).to_vec());
    let seats = input.list(|it| {
        let (id, address) = (it.fixed(8), String::from_utf8(it.bytes()).unwrap());
        Seat { id, address, is_standby: it.flag(), is_joining: it.flag() }
    });
    seats.iter().filter(|it| it.is_standby).for_each(|_| coverage.note("standby"));
    seats.iter().filter(|it| it.is_joining).for_each(|_| coverage.note("joining seat"));
    Membership { set, store, seats }
}
