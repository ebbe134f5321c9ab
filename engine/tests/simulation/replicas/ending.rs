//! How a run ends: the set must heal, keep its leader, and be the same on every member.

use rand::Rng;
use thalweg::replication::{PurgeFault, detach};

use super::network::{ADDRESSES, Ticks};
use super::set::Set;
use super::tally::Case;
use crate::Chance;
use crate::disk::{Faults, STORE};
use crate::world::trace;

/// Time for two members to be replaced, with a copy that fails once and is fetched again.
const HEALING: Ticks = 1500;

impl Set {
    fn members(&self) -> Vec<usize> {
        let seats = self.settled_seats().unwrap_or_default();
        let is_member = |it: &usize| seats.iter().any(|seat| seat.address == ADDRESSES[*it]);
        (0..self.servers.len()).filter(is_member).collect()
    }

    fn is_whole(&self) -> bool {
        self.settled_seats().is_some_and(|seats| {
            seats.iter().all(|it| it.is_fit && !it.needs_copy)
                && self.members().iter().all(|it| {
                    let is_leader = self.leader() == Some(*it);
                    self.is_seated(*it, &seats) && (is_leader || !self.servers[*it].is_suspect)
                })
        })
    }

    fn is_copying(&self) -> bool {
        self.servers.iter().flat_map(|it| &it.status).any(|it| it.copy.is_some())
    }

    fn give_up(&self, why: &str) -> ! {
        for server in &self.servers {
            println!("{}: {:?}", server.address(), server.status);
        }
        panic!("{why}");
    }

    /// Brings the followers' clocks to a time at which they can be compared with the model.
    fn set_clocks(&self) {
        for server in self.servers.iter().filter(|it| self.terms[it.number].is_none()) {
            server.clock.pass(self.ledger.expired_by.saturating_sub(server.clock.now()));
        }
    }

    /// Ends the faults. The set must then become whole by itself, under load.
    pub fn heal(&mut self) {
        trace!(self, "\nhealing");
        self.servers.iter_mut().for_each(|it| it.trap = None);
        self.load = 1;
        let (end, mut whole_for) = (self.now() + HEALING, 0);
        // Long enough for a handover or a campaign that was under way to end.
        while whole_for < 8 {
            self.mend();
            let term = self.ledger.newest().0;
            self.pass(5);
            if self.servers.iter().any(|it| it.is_suspect) {
                self.set_clocks();
            }
            self.note_recoveries();
            let has_suspect_leader = self.leader().is_some_and(|it| self.is_reign_suspect(it));
            let is_whole = self.is_whole() && !has_suspect_leader && self.ledger.newest().0 == term;
            whole_for = if is_whole { whole_for + 1 } else { 0 };
            if self.now() > end {
                self.give_up("the set does not heal");
            }
        }
    }

    fn is_reign_suspect(&self, leader: usize) -> bool {
        let clients = self.ledger.reigns[&self.terms[leader].unwrap()].clients.as_ref();
        clients.is_some_and(|it| it.is_suspect)
    }

    /// Load, checkpoints and slow syncs cause no election.
    pub fn stay_calm(&mut self) {
        trace!(self, "\ncalm");
        let (leader, term) = (self.leader().unwrap(), self.ledger.newest().0);
        // A leader that still went by a measurement of its full disk would hand over.
        self.servers.iter().filter_map(|it| it.store()).for_each(|it| it.measure_free_space());
        let replies = self.tally[Case::Reply];
        self.load = 3;
        self.servers.iter_mut().for_each(|it| it.sync_time = self.random.pick(&[0, 0, 2, 6]));
        self.pass(60);
        assert!(self.tally[Case::Reply] > replies, "a healthy set answers no one");
        self.mend();
        self.load = 0;
        let has_caught_up = |set: &Self| {
            let applied = |it: &usize| set.servers[*it].store().map(|it| it.last_commit());
            set.members().iter().all(|it| applied(it) == applied(&leader))
        };
        // A slow member may have fallen behind the little log that is kept, and need a copy.
        if !(self.pass_until(200, has_caught_up)
            || (self.is_copying() && self.pass_until(HEALING, has_caught_up)))
        {
            self.give_up("a member does not catch up");
        }
        let terms = Vec::from_iter(self.members().iter().map(|it| self.status(*it).unwrap().term));
        if self.leader() != Some(leader) || terms.iter().any(|it| *it != term) {
            self.give_up("a healthy set has held an election");
        }
    }

    /// A healthy set purges every member.
    pub fn purge_in_health(&mut self) {
        let purge = |set: &mut Self| {
            let mut unpurged = set.purge_within(200).expect("a healthy set finishes a purge");
            // Clients may hold a view, and damage may lie where no read has met it.
            unpurged.retain(|it| ![PurgeFault::InUse, PurgeFault::Damaged].contains(&it.fault));
            unpurged
        };
        let mut unpurged = purge(self);
        // A slow member may have begun a copy meanwhile, and is then rightly named.
        if self.is_copying() && unpurged.iter().all(|it| it.fault == PurgeFault::Behind) {
            assert!(self.pass_until(HEALING, |set| !set.is_copying()), "a copy does not end");
            unpurged = purge(self);
        }
        assert!(unpurged.is_empty(), "{unpurged:?}");
    }

    /// The leader has been read in full as it began, and its answers checked since.
    pub fn compare_members(&mut self) {
        self.set_clocks();
        for number in
            self.members().into_iter().filter(|it| self.leader() != Some(*it)).collect::<Vec<_>>()
        {
            assert!(self.compare_follower(number), "{} cannot be read", ADDRESSES[number]);
        }
    }

    /// The power fails under load, and each member is made a lone store. Each must be a state
    /// that the set has had, and one must have all that was shown.
    pub fn detach_all(&mut self) {
        trace!(self, "\ndetaching");
        let (members, term) = (self.members(), self.ledger.newest().0);
        self.load = 6;
        self.pass(3);
        (0..self.servers.len()).for_each(|number| self.crash(number, true));
        self.set_clocks();
        let mut newest = 0;
        for number in members {
            let server = &self.servers[number];
            let options = server.options(&self.settings, &mut self.random);
            server.disk.machine().restart(Faults::default());
            let foreseen = detach(STORE, &options, true).unwrap();
            self.tally.count_if(Case::DetachedWithDoubtfulCommits, foreseen.doubtful_commits > 0);
            let mut calls_left = Some(self.random.random_range(0..120));
            while server.disk.has("member") {
                let faults = Faults { calls_left: calls_left.take(), ..Faults::default() };
                server.disk.machine().restart(faults);
                if let Err(error) = detach(STORE, &options, false) {
                    server.excuse(&error);
                    self.tally.count(Case::CrashInDetach);
                }
                server.disk.machine().cut_power();
            }
            server.disk.machine().restart(Faults::default());
            let store = options.open(STORE).unwrap();
            let sequence = store.last_commit();
            assert_eq!(sequence, foreseen.last_commit);
            newest = newest.max(sequence);
            let reign = &self.ledger.reigns[&term];
            let mut model = reign.history().at(sequence);
            model.set_time(server.clock.now());
            if reign.exact.contains(&sequence) {
                assert!(self.compare_store(number, &store, &model));
            }
        }
        assert!(newest >= self.ledger.shown(), "no member has all that was shown");
        self.tally += std::mem::take(&mut self.network.lock().tally);
    }
}
