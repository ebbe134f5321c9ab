//! Members without threads, which take turns, so that each run goes the same way.

use std::collections::BTreeMap;
use std::path::Path;
use std::pin::pin;
use std::sync::{Arc, Mutex};
use std::task::{Context, Waker};

use thalweg::replication::{Host, Lane, Member, MemberOptions, Role};
use thalweg::{Options, Result, Session, Store};

const VOTERS: [&str; 3] = ["a", "b", "c"];

/// One member's unsent messages, each with its receiver.
#[derive(Default)]
struct Outbox(Mutex<Vec<(String, Vec<u8>)>>);

impl Host for Outbox {
    fn send(&self, address: &str, _: Lane, message: Vec<u8>) {
        self.0.lock().unwrap().push((address.into(), message));
    }

    fn changed(&self) {}
}

pub struct Set {
    options: Options,
    members: BTreeMap<&'static str, (Member, Arc<Outbox>)>,
    pub cut_off: Option<&'static str>,
    pub releases_log: bool,
}

impl Set {
    pub fn new(options: Options) -> Self {
        Self { options, members: BTreeMap::new(), cut_off: None, releases_log: true }
    }

    pub fn start(&mut self, address: &'static str, folder: &Path) -> Result<()> {
        let mut listed = VOTERS.map(String::from).to_vec();
        listed.extend((!VOTERS.contains(&address)).then(|| address.into()));
        let mut options = MemberOptions::new(self.options.clone(), address.into(), listed);
        options.seed = address.as_bytes()[0].into();
        let outbox = Arc::new(Outbox::default());
        let member = Member::open(folder, options, outbox.clone())?;
        while member.keep_log() {}
        self.members.insert(address, (member, outbox));
        Ok(())
    }

    pub fn member(&self, address: &str) -> &Member {
        &self.members[address].0
    }

    pub fn store(&self, address: &str) -> Store {
        self.member(address).store().1.unwrap()
    }

    /// Sends what the member has written, and lets it act on what it has been sent.
    fn take_turn(&self, address: &str) {
        let (member, outbox) = &self.members[address];
        member.tick();
        while member.write_log() | member.keep_store() | member.send_large() {}
        while self.releases_log && member.keep_log() {}
        let messages = std::mem::take(&mut *outbox.0.lock().unwrap());
        for (to, message) in messages {
            let is_lost = self.cut_off.is_some_and(|it| it == address || it == to);
            if let Some((receiver, _)) = self.members.get(&*to).filter(|_| !is_lost) {
                receiver.receive(&message).unwrap();
            }
        }
    }

    /// Takes longer than an election or a copy.
    pub fn settle(&self) {
        (0..100).for_each(|_| self.members.keys().for_each(|it| self.take_turn(it)));
    }

    /// Lets the set elect a leader, and has that hand over to `address`.
    pub fn lead_from(&self, address: &str) {
        let leads = |it: &str| self.member(it).status().role == Role::Leader;
        self.settle();
        if !leads(address) {
            let leader = self.members.keys().find(|it| leads(it)).expect("a leader");
            self.member(leader).transfer(Some(address)).unwrap();
            self.settle();
        }
        assert!(leads(address));
    }

    fn propose(&self, leader: &str, change: impl FnOnce(&Session) -> Result<()>) -> Result<()> {
        let session = self.store(leader).session();
        change(&session)?;
        _ = pin!(session.commit()).poll(&mut Context::from_waker(Waker::noop()));
        Ok(())
    }

    pub fn write(&self, leader: &str, change: impl FnOnce(&Session) -> Result<()>) -> Result<()> {
        self.propose(leader, change).map(|()| self.settle())
    }

    /// Stops once `follower` has the write on its disk, and before it learns that it is committed.
    pub fn write_until_stored(
        &self,
        leader: &str,
        follower: &str,
        change: impl FnOnce(&Session) -> Result<()>,
    ) -> Result<()> {
        self.propose(leader, change)?;
        [leader, follower].into_iter().for_each(|it| self.take_turn(it));
        Ok(())
    }
}
