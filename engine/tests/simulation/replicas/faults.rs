//! What goes wrong, and what operators ask for meanwhile. Faults overlap, and each ends by itself
//! or with a later one.

use rand::Rng;
use rand::seq::IteratorRandom;
use thalweg::replication::{Duty, PeerStatus, Refusal, Role};

use super::clients::Step;
use super::network::{ADDRESSES, Ticks, Weather};
use super::server::Server;
use super::set::Set;
use super::tally::Case;
use crate::Chance;
use crate::disk::{Faults, STORE};
use crate::world::trace;

type Fault = fn(&mut Set);

/// Each with its weight.
const FAULTS: &[(u32, &str, Fault)] = &[
    (14, "a crash", Set::crash_one),
    (8, "a crash at some I/O", Set::crash_soon),
    (4, "a power cut everywhere", Set::cut_all_power),
    (2, "a restart", |set| set.with_victim(Set::stop)),
    (12, "a partition", Set::partition),
    (8, "a pause", Set::pause),
    (6, "a leader that sleeps through an election", Set::outsleep_reign),
    (2, "pauses around a power cut", Set::swap_pauses),
    (5, "new weather", Set::change_weather),
    (5, "trouble with a disk", Set::trouble_disk),
    (2, "a step of a clock", Set::step_clock),
    (16, "a loss of files", Set::harm),
    (8, "a change of membership", Set::change_membership),
    (10, "a transfer", Set::transfer),
    (4, "a purge", Set::purge),
    (8, "repairs", Set::mend),
];

/// The folder and the ending of each kind of file.
const FILES: [(Case, &str, &str); 8] = [
    (Case::DamagedLog, "/member/raft/log", ".log"),
    (Case::DamagedLogManifest, "/member/raft", "MANIFEST"),
    (Case::DamagedManifest, "", "MANIFEST"),
    (Case::DamagedCatalog, "/journals", ".catalog"),
    (Case::DamagedPel, "/journals", ".pel"),
    (Case::DamagedValues, "/journals", ".values"),
    (Case::DamagedTail, "/journals", ".tail"),
    (Case::DamagedSegment, "/segments", ".seg"),
];

impl Set {
    /// Adds a fault, and lets some time pass.
    pub fn suffer(&mut self) {
        let weighted = FAULTS.iter().flat_map(|it| std::iter::repeat_n(it, it.0 as usize));
        let (_, name, fault) = weighted.choose(&mut self.random).unwrap();
        trace!(self, "\ntick {}: {name}", self.now());
        fault(self);
        self.load = self.random.pick(&[1, 2, 2, 6]);
        let (term, ticks) = (self.ledger.newest().0, self.random.pick(&[0, 3, 12, 25]));
        if !self.random.one_in(6) {
            let has_leader = |set: &Self| set.leader().is_some();
            self.pass_until(ticks, |set| set.ledger.newest().0 > term);
            if !self.pass_until(50, has_leader) {
                self.mend();
                self.pass_until(50, has_leader);
            }
        }
        self.pass(ticks / 2);
        self.note_recoveries();
    }

    fn any_server(&mut self) -> usize {
        self.random.random_range(0..self.servers.len())
    }

    /// Most often the leader.
    fn victim(&mut self) -> usize {
        let any = self.any_server();
        self.leader().filter(|_| !self.random.one_in(3)).unwrap_or(any)
    }

    fn with_victim(&mut self, fault: fn(&mut Self, usize)) {
        let victim = self.victim();
        fault(self, victim);
    }

    fn crash_one(&mut self) {
        self.with_victim(Self::crash_at_random);
    }

    fn crash_soon(&mut self) {
        let victim = self.victim();
        let faults = &mut self.servers[victim].disk.machine().faults;
        faults.counts_only_barriers = self.random.one_in(2);
        faults.calls_left = Some(self.random.random_range(0..30));
    }

    fn cut_all_power(&mut self) {
        self.tally.count(Case::PowerCutEverywhere);
        (0..self.servers.len()).for_each(|number| self.crash(number, true));
    }

    fn partition(&mut self) {
        let (one, other, sides) = (self.victim(), self.any_server(), self.random.random::<u8>());
        let (kind, mut wires) = (self.random.random_range(0..6), self.network.lock());
        match kind {
            0 | 1 => wires.cut(|from, to| from == one || to == one),
            2 => wires.cut(|from, _| from == one),
            3 => wires.cut(|_, to| to == one),
            4 => wires.cut(|from, to| (sides >> from ^ sides >> to) & 1 == 1),
            // The two sides meet only at `other`.
            _ => wires.cut(|from, to| (from == one) != (to == one) && from != other && to != other),
        }
        drop(wires);
        self.tally.count_if(Case::OneWayPartition, matches!(kind, 2 | 3));
        self.tally.count_if(Case::BridgePartition, kind == 5 && one != other);
        let ticks = self.random.pick(&[5, 20, 35]);
        self.pass(ticks);
        if self.random.one_in(2) {
            self.network.lock().cut(|_, _| false);
        }
    }

    fn pause_for(&mut self, number: usize, ticks: Ticks) {
        self.servers[number].absent_until = self.now() + ticks;
    }

    fn pause(&mut self) {
        let (victim, ticks) = (self.victim(), self.random.pick(&[10, 35, 35, 60]));
        self.pause_for(victim, ticks);
        self.pass(ticks.min(35));
    }

    /// The leader wakes with no reply outstanding, and its clients come before any message.
    fn outsleep_reign(&mut self) {
        self.load = 0;
        self.pass(2);
        let (Some(leader), (term, _)) = (self.leader(), self.ledger.newest()) else { return };
        self.pause_for(leader, 60);
        self.pass_until(59, |set| set.ledger.newest().0 > term);
        self.pause_for(leader, 0);
        if self.random.one_in(2) {
            self.step(term, Step::check);
        }
        self.step(term, Step::act);
        self.step(term, Step::send);
        self.look_at(leader);
    }

    /// A follower misses some writes. One that has them loses power, and must then make a
    /// majority with the first, without the leader.
    fn swap_pauses(&mut self) {
        let Some(leader) = self.leader().filter(|it| *it < self.founders) else { return };
        let others = Vec::from_iter((0..self.founders).filter(|it| *it != leader));
        let (behind, ahead) = others.split_at(self.founders / 2);
        behind.iter().for_each(|it| self.pause_for(*it, 6));
        self.pass(5);
        self.crash(ahead[0], true);
        ahead[1..].iter().chain([&leader]).for_each(|it| self.pause_for(*it, 60));
        self.tally.count(Case::PausesSwappedAroundPowerCut);
        self.pass(45);
    }

    fn change_weather(&mut self) {
        self.network.lock().weather = Weather {
            loss: self.random.pick(&[0.0, 0.02, 0.1, 0.25]),
            delay: self.random.pick(&[0, 0, 1, 4]),
            reorders: self.random.one_in(2),
        };
    }

    fn trouble_disk(&mut self) {
        let (victim, now) = (self.victim(), self.now());
        let (was_leader, server) = (self.leader() == Some(victim), &mut self.servers[victim]);
        match self.random.random_range(0..8) {
            0 | 1 => server.sync_time = self.random.pick(&[1, 3, 10]),
            2 => {
                server.busy_until = now + 100;
                let is_replaced =
                    self.pass_until(99, |set| set.leader().is_some_and(|it| it != victim));
                self.tally.count_if(Case::HungLeaderReplaced, was_leader && is_replaced);
            }
            // No model can foresee which dead letters a nearly full disk holds back.
            3..6 if !self.mix.has_policies => {
                server.disk.machine().free_bytes = Some(self.random.pick(&[0, 2000, 12_000]));
            }
            6 => server.disk.machine().faults.syncs_left = Some(self.random.random_range(0..10)),
            _ => {
                let faults = &mut server.disk.machine().faults;
                (faults.error_rate, faults.short_rate) = (0.01, 0.1);
            }
        }
    }

    /// A leader's clock steps in its clients' turn, where the model can follow.
    fn step_clock(&mut self) {
        let number = self.any_server();
        let (clock, by) = (&self.servers[number].clock, self.random.pick(&[30, 3000, 100_000]));
        if self.terms[number].is_none() && self.random.one_in(2) && clock.now() > 300_000 {
            clock.step(-by);
            // Only housekeeping notices a step, and its thread would within a second.
            let server = &self.servers[number];
            if let Some(Err(error)) = server.store().map(|it| it.keep_house()) {
                server.excuse(&error);
            }
        } else {
            clock.pass(by.cast_unsigned());
        }
    }

    /// Ends every fault but the loss of files.
    pub fn mend(&mut self) {
        let mut wires = self.network.lock();
        wires.cut(|_, _| false);
        wires.weather = Weather::default();
        for server in &mut self.servers {
            let mut machine = server.disk.machine();
            // An error that a full disk has caused may come to light later.
            machine.errors += u64::from(machine.free_bytes.take().is_some());
            (machine.faults, server.next_faults) = (Faults::default(), Faults::default());
            (server.absent_until, server.busy_until, server.sync_time) = (0, 0, 0);
        }
    }

    /// The seats as the leader has them, unless a change is under way.
    pub fn settled_seats(&self) -> Option<Vec<PeerStatus>> {
        let status = self.servers[self.leader()?].member.as_ref()?.status();
        (status.role == Role::Leader && !status.is_changing).then_some(status.members)
    }

    /// Whether the member on this server has the only seat at its address, and has caught up.
    pub fn is_seated(&self, number: usize, seats: &[PeerStatus]) -> bool {
        let own = Vec::from_iter(seats.iter().filter(|it| it.address == ADDRESSES[number]));
        self.status(number).is_some_and(|status| {
            status.is_readable && matches!(own[..], [it] if it.id == status.id && !it.is_joining)
        })
    }

    pub fn note_recoveries(&mut self) {
        let Some(seats) = self.settled_seats() else { return };
        for number in 0..self.servers.len() {
            if self.servers[number].is_suspect {
                self.compare_follower(number);
            }
            if self.servers[number].is_impaired
                && !self.servers[number].is_suspect
                && self.is_seated(number, &seats)
            {
                self.servers[number].is_impaired = false;
                let Server { former_id, status, .. } = &self.servers[number];
                self.tally
                    .count_if(Case::MemberReplaced, status.as_ref().unwrap().id != *former_id);
            }
        }
    }

    /// Kills a member within a step of its threads or a checkpoint, or else just after it.
    fn crash_at_work(&mut self, number: usize) {
        let server = &mut self.servers[number];
        let (calls, is_checkpoint) = self.random.pick(&[(6, false), (40, true)]);
        server.disk.machine().faults.calls_left = Some(self.random.random_range(0..calls));
        match server.store() {
            Some(store) if is_checkpoint => self.checkpoint(number, &store),
            _ => _ = server.work(&self.network, &mut self.random),
        }
        self.crash_at_random(number);
    }

    fn stop_cleanly(&mut self, number: usize) {
        let mut machine = self.servers[number].disk.machine();
        (machine.faults, machine.free_bytes) = (Faults::default(), None);
        machine.errors += 1;
        drop(machine);
        self.stop(number);
        // Closing has added a batch that vouches for all the others, and holds nothing itself.
        self.servers[number].disk.machine().last_batches.clear();
    }

    /// Wipes a server or damages one of its files, as long as a majority stays whole.
    fn harm(&mut self) {
        let Some(seats) = self.settled_seats() else { return };
        let victim = self.victim();
        let is_impaired = |it: &&PeerStatus| {
            self.servers.iter().any(|server| server.address() == it.address && server.is_unsound())
        };
        let mut whole = seats.iter().filter(|it| !is_impaired(it));
        let voters = whole.clone().filter(|it| it.duty == Duty::Voter).count();
        let impaired = self.servers.iter().filter(|it| it.is_unsound()).count();
        if voters <= impaired + 2
            || whole.any(|it| it.is_joining)
            || !self.is_seated(victim, &seats)
        {
            return;
        }
        self.servers[victim].former_id = self.status(victim).unwrap().id;
        let has_crashed = self.random.one_in(2);
        if has_crashed {
            self.crash_at_work(victim);
        } else {
            self.stop_cleanly(victim);
        }
        let server = &mut self.servers[victim];
        server.trap =
            self.random.pick(&[None, Some("incoming/log"), Some("/kept"), Some("/discarded")]);
        if self.random.one_in(5) {
            trace!(self, "{} is wiped", server.address());
            self.tally.count(Case::Wipe);
            server.wipe(&mut self.random);
            server.is_impaired = true;
            return;
        }
        let (case, folder, ending) = self.random.pick(&FILES);
        server.disk.machine().sync_all();
        if server.disk.machine().damage(&format!("{STORE}{folder}"), ending) {
            trace!(self, "{case:?} on {}", server.address());
            self.tally.count(case);
            self.tally.count_if(Case::DamageAfterCrash, has_crashed);
            self.tally
                .count_if(Case::DamagedLogAfterCrash, has_crashed && case == Case::DamagedLog);
            (server.is_impaired, server.is_suspect) = (true, true);
            server.has_damaged_block |= matches!(case, Case::DamagedTail | Case::DamagedSegment);
        }
        // Damage to entries is found only by a read, so the member may lead before that.
        if matches!(case, Case::DamagedTail | Case::DamagedSegment) {
            server.absent_until = 0;
            self.pass_until(60, |set| set.leader().is_some());
            self.pass(12);
            if let Some(member) = self.leader().and_then(|it| self.servers[it].member.as_ref()) {
                let _ = member.transfer(Some(ADDRESSES[victim]));
            }
        }
    }

    /// Asks any server that takes itself for the leader, perhaps twice in a row.
    fn change_membership(&mut self) {
        let leaders = self.servers.iter().filter(|it| it.has_role(Role::Leader));
        let Some(number) = leaders.map(|it| it.number).choose(&mut self.random) else { return };
        if self.servers.iter().any(Server::is_unsound) {
            return;
        }
        let is_cut_off = self.random.one_in(4);
        if is_cut_off {
            self.network.lock().cut(|from, to| from == number || to == number);
        }
        for _ in 0..self.random.pick(&[1, 1, 2, 3]) {
            let target = if self.random.one_in(4) { number } else { self.any_server() };
            let Some(member) = self.servers[number].member.clone() else { return };
            let seats = member.status().members;
            let missing = self.servers.iter().map(|it| it.address());
            let missing = missing.filter(|it| seats.iter().all(|seat| seat.address != *it));
            let missing = missing.choose(&mut self.random);
            let removes =
                seats.len() >= self.founders && self.random.one_in(2) || self.random.one_in(10);
            let (case, outcome) = if removes {
                (Case::Removed, member.remove(ADDRESSES[target]))
            } else {
                let duty = self.random.pick(&[Duty::Voter, Duty::Voter, Duty::Standby]);
                (Case::Added, member.add(missing.unwrap_or(ADDRESSES[target]), duty))
            };
            drop(member);
            trace!(self, "{case:?} {target} or {missing:?} on {number}: {outcome:?}");
            let is_proposed = outcome.is_ok();
            self.tally.count_if(case, is_proposed);
            self.tally.count_if(Case::ChangeOnCutOffLeader, is_proposed && is_cut_off);
            self.tally
                .count_if(Case::LeaderRemovedItself, is_proposed && removes && target == number);
            self.tally.count_if(Case::OverlappingChangeRefused, outcome == Err(Refusal::Busy));
            self.look_at(number);
            let ticks = self.random.pick(&[0, 0, 1, 2]);
            self.pass(ticks);
        }
        if self.random.one_in(4) {
            self.crash_one();
        }
    }

    fn transfer(&mut self) {
        let Some(leader) = self.leader() else { return };
        let target = self.random.one_in(2).then(|| self.any_server());
        let is_asleep = target.is_some_and(|it| it != leader) && self.random.one_in(2);
        if is_asleep {
            self.pause_for(target.unwrap(), 30);
        }
        let (target, term) = (target.map(|it| ADDRESSES[it]), self.terms[leader]);
        let outcome = self.servers[leader].member.as_ref().unwrap().transfer(target);
        self.look_at(leader);
        let has_successor = |set: &Self| set.leader().is_some_and(|it| it != leader);
        let is_transferred = outcome.is_ok() && self.pass_until(8, has_successor);
        self.tally.count_if(Case::Transferred, is_transferred);
        if outcome.is_ok() && is_asleep {
            self.pass(15);
            self.tally.count_if(Case::TransferAbandoned, self.terms[leader] == term);
        }
    }
}
