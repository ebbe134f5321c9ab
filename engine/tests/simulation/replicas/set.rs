//! The servers of one run, and the passing of time among them.

use rand::{Rng, SeedableRng};
use thalweg::replication::{Role, Status, TICK};
use thalweg::{Error, Fsync, Settings, Store};

use super::clients::{Clients, Step, expiry_times};
use super::ledger::Ledger;
use super::network::{Network, Ticks};
use super::server::Server;
use super::tally::{Case, Tally};
use crate::disk::STORE;
use crate::generate::Mix;
use crate::history::History;
use crate::process::Process;
use crate::world::{World, trace};
use crate::{Chance, Random};

pub struct Set {
    seed: u64,
    pub random: Random,
    pub is_traced: bool,
    pub mix: Mix,
    pub settings: Settings,
    /// The set is formed by this many. One more server is a spare.
    pub founders: usize,
    pub ledger: Ledger,
    pub servers: Vec<Server>,
    /// The term in which each server's store takes writes.
    pub terms: Vec<Option<u64>>,
    pub network: Network,
    pub tally: Tally,
    /// The most steps that a leader's clients take in one tick.
    pub load: u32,
}

impl Set {
    pub fn new(seed: u64, is_traced: bool) -> Self {
        let mut world = World::new(seed);
        let mut settings = world.settings();
        (settings.fsync, settings.max_value_bytes) = (Fsync::Always, None);
        let mut random = Random::from_rng(&mut world.random);
        let founders = random.pick(&[3, 3, 5]);
        let mut set = Self {
            seed,
            is_traced,
            mix: world.mix,
            settings,
            founders,
            ledger: Ledger::new(),
            servers: (0..=founders).map(|number| Server::new(number, &mut random)).collect(),
            terms: vec![None; founders + 1],
            network: Network::new(Random::from_rng(&mut random)),
            tally: Tally::default(),
            load: 2,
            random,
        };
        if set.random.one_in(3) {
            set.fill_lone_store();
        }
        set
    }

    fn fill_lone_store(&mut self) {
        let number = self.random.random_range(0..self.founders);
        let store = self.servers[number].options(&self.settings, &mut self.random).open(STORE);
        let process = Process::recover(self.world(number), store.unwrap());
        self.ledger.reign(0).clients = Some(Clients::new(process, None, false));
        (0..60).for_each(|_| self.step(0, Step::act));
        let reign = self.ledger.reign(0);
        reign.clients.as_ref().unwrap().process.store.close().unwrap();
        reign.end();
        let sequence = reign.history().last();
        self.ledger.show(0, sequence);
        self.tally.count(Case::SeededFromLoneStore);
    }

    fn world(&mut self, number: usize) -> World {
        let world = self.servers[number].world(self.seed, &mut self.random);
        // Timed work may be late here, since a leader without threads cannot wait for room.
        World { is_traced: self.is_traced, clock_stepped_back: true, ..world }
    }

    pub fn step<'a>(&'a mut self, term: u64, work: fn(&mut Step<'a>)) {
        if let Some(clients) = &mut self.ledger.reign(term).clients {
            let world = &mut clients.process.world;
            world.is_short_of_space |= world.disk.machine().free_bytes.is_some();
        }
        Step::take(&mut self.ledger, &mut self.tally, term, work);
    }

    pub fn now(&self) -> Ticks {
        self.network.lock().now
    }

    /// The server of the newest reign, unless that has ended.
    pub fn leader(&self) -> Option<usize> {
        let (term, reign) = self.ledger.newest();
        (self.terms[reign.server] == Some(term)).then_some(reign.server)
    }

    pub fn status(&self, number: usize) -> Option<&Status> {
        self.servers[number].status.as_ref()
    }

    pub fn is_following(&self, number: usize) -> bool {
        let is_in_set = |it: &Status| matches!(it.role, Role::Follower | Role::Removed);
        self.status(number).is_some_and(|it| it.is_readable && is_in_set(it))
    }

    pub fn pass(&mut self, ticks: Ticks) {
        (0..ticks).for_each(|_| self.tick());
    }

    /// Lets time pass until `is_reached`, and says whether that came within `most` ticks.
    pub fn pass_until(&mut self, most: Ticks, is_reached: impl Fn(&Self) -> bool) -> bool {
        let end = self.now() + most;
        while !is_reached(self) && self.now() < end {
            self.tick();
        }
        is_reached(self)
    }

    pub fn tick(&mut self) {
        self.network.lock().now += 1;
        let (now, count) = (self.now(), self.servers.len());
        for number in 0..count {
            let server = &self.servers[number];
            server.clock.pass(TICK.as_millis() as u64);
            match &server.member {
                None if now < server.absent_until => self.network.lock().drop_due(number),
                None => self.start(number),
                Some(_) if now < server.absent_until => {}
                Some(_) => self.begin_tick(number),
            }
        }
        // With few passes, work is left half done when the next fault comes.
        for _ in 0..self.random.pick(&[1, 2, 4, 8, 8]) {
            let first = self.random.random_range(0..count);
            if (0..count).filter(|it| self.take_turn((first + it) % count, now)).count() == 0 {
                break;
            }
        }
    }

    fn start(&mut self, number: usize) {
        trace!(self, "tick {}: {} starts", self.now(), self.servers[number].address());
        let server = &mut self.servers[number];
        let started = server.start(self.founders, &self.settings, &self.network, &mut self.random);
        self.tally.count_if(Case::CrashInOpening, server.is_dead());
        if let Err(error) = started {
            assert!(!matches!(error, Error::Damaged(_)), "a member does not open: {error}");
            server.excuse(&error);
            return self.crash_at_random(number);
        }
        self.look_at(number);
    }

    /// What clients and the store's own threads do, and then the member's tick.
    fn begin_tick(&mut self, number: usize) {
        for _ in 0..self.random.random_range(0..=self.load) {
            let Some(term) = self.terms[number] else { break };
            self.step(term, Step::act);
            self.look_at(number);
        }
        if self.random.one_in(60) {
            self.compare_follower(number);
        }
        let server = &self.servers[number];
        if let Some(store) = server.store()
            && server.busy_until <= self.now()
            && self.random.one_in(15)
        {
            self.checkpoint(number, &store);
        }
        if let Some(member) = &self.servers[number].member {
            member.tick();
            self.look_at(number);
        }
    }

    pub fn checkpoint(&mut self, number: usize, store: &Store) {
        // Members compact at different times, so the same effects meet different files.
        let mut jobs = [Store::checkpoint, Store::compact, Store::erase_dead_entries];
        // A purge waits until the log has been applied to a store that opened with files missing.
        if self.servers[number].member.as_ref().is_some_and(|it| !it.status().is_readable) {
            jobs[2] = Store::compact;
        }
        let work = self.random.pick(&jobs);
        let compactions = store.stats().compactions;
        let outcome = work(store).and_then(|()| store.checkpoint());
        let server = &self.servers[number];
        self.tally.count_if(Case::Compaction, store.stats().compactions > compactions);
        self.tally.count_if(Case::CheckpointHeldBack, matches!(outcome, Err(Error::WouldBlock)));
        self.tally.count_if(Case::CrashInCheckpoint, server.is_dead());
        outcome.unwrap_or_else(|error| server.excuse(&error));
    }

    /// Says whether the server had anything to do.
    fn take_turn(&mut self, number: usize, now: Ticks) -> bool {
        let server = &self.servers[number];
        let Some(member) = server.member.clone().filter(|_| now >= server.absent_until) else {
            return false;
        };
        let mut has_worked = false;
        while !self.random.one_in(12) && self.network.deliver(number, &member) {
            has_worked = true;
        }
        has_worked |= self.servers[number].work(&self.network, &mut self.random);
        drop(member);
        if has_worked {
            self.look_at(number);
        }
        has_worked
    }

    /// Checks what has become of a member, and keeps the ledger up with it.
    pub fn look_at(&mut self, number: usize) {
        let server = &mut self.servers[number];
        let Some(status) = server.member.as_ref().map(|it| it.status()) else { return };
        if server.is_dead() {
            return self.crash_at_random(number);
        }
        let before = server.status.replace(status.clone()).unwrap();
        let outline = |it: &Status| (it.role.clone(), it.term, it.leader.clone(), it.generation);
        if self.is_traced && outline(&before) != outline(&status) {
            println!("tick {}: {}: {status:?}", self.now(), self.servers[number].address());
        }
        self.tally.count_if(Case::LogTailOverwritten, status.last_index < before.last_index);
        if status.copies_installed > before.copies_installed {
            self.tally.count(Case::CopyInstalled);
            self.servers[number].has_damaged_block = false;
        }

        let term = (status.role == Role::Leader).then_some(status.term);
        if let Some(ended) = self.terms[number].take_if(|it| Some(*it) != term) {
            self.step(ended, Step::dismiss);
            self.ledger.reign(ended).end();
        }
        let server = &self.servers[number];
        if let Some(error) = &status.stopped {
            trace!(self, "{} has stopped: {error}", server.address());
            server.excuse(error);
            self.tally.count_if(Case::StoppedByDiskError, !matches!(error, Error::Damaged(_)));
            return self.stop(number);
        }
        match (term, server.store()) {
            (Some(term), _) if self.terms[number].is_some() => {
                if !self.random.one_in(4) {
                    self.step(term, Step::send);
                }
            }
            (Some(term), store) => self.begin_reign(number, term, store.unwrap()),
            (None, Some(store)) if self.is_following(number) => {
                self.ledger.follow(store.last_commit());
            }
            // A member replaces a store that does not fit the log, which would hide the cause.
            // One that only waits to apply its trims again asks for no copy.
            (None, _) => assert!(
                status.is_readable
                    || status.set == 0
                    || !status.members.iter().any(|it| it.id == status.id && it.needs_copy)
                    || server.disk.machine().is_damaged,
                "{} has given up its store",
                server.address()
            ),
        }
    }

    fn begin_reign(&mut self, number: usize, term: u64, store: Store) {
        let start = store.last_commit();
        trace!(self, "{} leads in term {term} from commit {start}", self.servers[number].address());
        let (model, retried) = self.ledger.succeed(term, number, start, &mut self.tally);
        let Server { clock, is_suspect, .. } = &self.servers[number];
        let (now, is_suspect) = (clock.now().max(self.ledger.expired_by), *is_suspect);
        self.tally.count_if(Case::LeaderWithEarlierClock, now < model.now);
        let past = expiry_times(&model).into_iter().filter(|at| *at < now);
        self.ledger.expired_by = past.map(|at| at + 1).fold(self.ledger.expired_by, u64::max);

        let mut world = World { history: History::new(start, model), ..self.world(number) };
        world.is_short_of_space = world.disk.machine().free_bytes.is_some();
        let process = Process::take_over(world, store);
        process.world.clock.pass(now - process.world.clock.now());
        let mut clients = Clients::new(process, retried, is_suspect);
        clients.has_damaged_block = self.servers[number].has_damaged_block;
        self.ledger.reign(term).clients = Some(clients);
        self.terms[number] = Some(term);
        self.step(term, Step::check);
    }

    /// Closes the member, as its host would.
    pub fn stop(&mut self, number: usize) {
        let server = &mut self.servers[number];
        if let Some(member) = server.member.take() {
            member.close().unwrap_or_else(|error| server.excuse(&error));
        }
        server.status = None;
        server.absent_until = self.network.lock().now + self.random.pick(&[0, 2, 10, 40]);
        self.terms[number].take().inspect(|term| self.ledger.reign(*term).end());
    }

    pub fn crash_at_random(&mut self, number: usize) {
        let cuts_power = !self.random.one_in(3);
        self.crash(number, cuts_power);
    }

    pub fn crash(&mut self, number: usize, cuts_power: bool) {
        let Server { disk, status, .. } = &self.servers[number];
        trace!(self, "{} crashes; power cut: {cuts_power}", self.servers[number].address());
        if let Some(status) = status {
            self.tally.count(Case::Crash);
            self.tally.count_if(Case::CrashOutsideSet, status.set == 0 && number < self.founders);
            self.tally.count_if(Case::CrashInChange, status.is_changing);
            self.tally.count_if(Case::CrashInCopy, disk.has("member/incoming"));
            self.tally.count_if(Case::CrashInInstall, disk.has("member/installing"));
        }
        disk.machine().is_dead = true;
        self.stop(number);
        let server = &mut self.servers[number];
        server.trap.take_if(|_| self.random.one_in(2));
        if cuts_power {
            server.disk.machine().cut_power();
        }
        if self.random.one_in(5) {
            server.next_faults.calls_left = Some(self.random.random_range(0..150));
        }
    }
}
