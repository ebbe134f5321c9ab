//! Three members under load, each with a network namespace and a disk of its own.

use std::collections::BTreeSet;

use thalweg_tests::{Format, ReplicaSet, TINY_STORAGE, Value, Volume, wait_for, wait_until};

use crate::checker::Violation;
use crate::clients::{Clients, exchange};
use crate::history::{Operation, Outcome};
use crate::network::Network;
use crate::objects::{EVERYTHING, OBJECTS};
use crate::sandbox::Sandbox;

pub const EVERYONE: [usize; 3] = [0, 1, 2];

pub struct Lab {
    pub clients: Clients,
    // Declared before the volumes, so that the processes end before those are unmounted.
    pub set: ReplicaSet,
    pub network: Network,
    volumes: [Volume; 3],
    /// The terms in which a member has been seen to lead.
    terms: BTreeSet<i64>,
}

impl Lab {
    pub fn start(sandbox: &Sandbox, seed: u64) -> Self {
        let volumes = [Format::Ext4, Format::Xfs, Format::Ext4].map(Volume::new);
        let mut network = Network::new(sandbox);
        let mut set = ReplicaSet::plan(EVERYONE.len(), TINY_STORAGE);
        for (node, volume) in set.nodes.iter_mut().zip(&volumes) {
            network.attach(node);
            node.dir = volume.path().join("store");
        }
        set.relist();
        set.start_all();
        let clients = Clients::start(&set, seed);
        let mut lab = Self { clients, set, network, volumes, terms: BTreeSet::new() };
        lab.recover();
        lab
    }

    /// Waits until one of `members` leads, and all of them take writes. Gives the leader.
    pub fn carry_on_with(&mut self, members: &[usize]) -> usize {
        self.clients.wait_for_progress(members);
        let (leader, term) = wait_for("a leader", || {
            members.iter().find_map(|&member| {
                let status = self.set[member].status();
                let leads = status.field("role").text() == "leader";
                leads.then(|| (member, status.field("term").integer()))
            })
        });
        self.terms.insert(term);
        leader
    }

    /// Heals the network, starts what is down, and waits until all is well.
    pub fn recover(&mut self) {
        self.network.heal();
        self.set.start_all();
        self.carry_on_with(&EVERYONE);
    }

    /// The members lose all that they have not synced, and stay down.
    pub fn cut_power(&mut self, members: &[usize]) {
        // A daemon that ran on could take a sync that the cut skipped for one that worked.
        members.iter().for_each(|&it| self.set[it].daemon().pause());
        members.iter().for_each(|&it| self.volumes[it].cut_power());
        members.iter().for_each(|&it| self.set[it].kill());
        members.iter().for_each(|&it| self.volumes[it].remount());
    }

    /// Reads everything from every member, and checks the history.
    pub fn finish(mut self, least_changes: usize) {
        self.clients.stop();
        for (member, object) in EVERYONE.into_iter().flat_map(|it| OBJECTS.map(|of| (it, of))) {
            wait_until("a last read", || {
                let outcome = self.clients.read(member, &mut self.set[member].client(), object);
                matches!(outcome, Outcome::Done(_))
            });
        }
        self.set.wait_until_whole();
        // A write whose client gave up may still be on its way.
        let everything = wait_for("the members to hold the same", || {
            let [first, rest @ ..] = EVERYONE.map(|it| self.own_data(it));
            first.filter(|first| rest.iter().all(|it| it.as_ref() == Some(first)))
        });
        for object in OBJECTS {
            let history = self.clients.history(object);
            println!("{object:?}: {}", summary(&history));
            if let Err(violation) = object.check(&history, &everything) {
                panic!("{object:?}: {violation:?}\n{}", evidence(&history, &violation));
            }
        }
        println!("leaders in the terms {:?}", self.terms);
        assert!(least_changes > 0 && self.terms.len() > least_changes);
    }

    fn own_data(&self, member: usize) -> Option<Value> {
        let reply = exchange(&mut self.set[member].client(), &format!("READONLY\n{EVERYTHING}"));
        reply.ok().filter(|it| !it.is_error())
    }
}

fn summary(history: &[Operation]) -> String {
    let count = |is: fn(&Outcome) -> bool| history.iter().filter(|it| is(&it.outcome)).count();
    let refused = count(|it| matches!(it, Outcome::Refused(_)));
    let unknown = count(|it| *it == Outcome::Unknown);
    format!("{} operations, {refused} refused, {unknown} unknown", history.len())
}

/// The operations that ended around the one at fault.
fn evidence(history: &[Operation], violation: &Violation) -> String {
    let writer_of = |value| history.iter().position(|it| it.call.written() == Some(value));
    let culprit = match violation {
        Violation::Impossible(index) => Some(*index),
        Violation::Lost(version) => writer_of(version.value),
        Violation::AppearedAfterError(value)
        | Violation::Invented(value)
        | Violation::Repeated(value) => writer_of(*value),
    };
    let near =
        history.iter().enumerate().filter(|it| culprit.is_some_and(|at| at.abs_diff(it.0) <= 15));
    let line = |(index, Operation { member, start, end, call, outcome }): (usize, &Operation)| {
        format!("{index}: {start:?} to {end:?} on member {member}: {call:?}, {outcome:?}\n")
    };
    near.map(line).collect()
}
