//! One machine: its disk, its clock, and the member that runs on it unless it is down.

use std::sync::Arc;

use rand::{Rng, SeedableRng};
use thalweg::replication::{Member, MemberOptions, Role, Status};
use thalweg::{Error, Options, Settings, Store};

use super::network::{ADDRESSES, Network, Ticks};
use crate::disk::{Disk, Faults, STORE};
use crate::world::{Clock, World};
use crate::{Chance, Random};

pub struct Server {
    pub number: usize,
    pub disk: Disk,
    pub clock: Arc<Clock>,
    pub member: Option<Arc<Member>>,
    /// The ID that its member last had.
    id: Option<u64>,
    /// As of the end of its last turn.
    pub status: Option<Status>,
    /// It is down, or paused, until then.
    pub absent_until: Ticks,
    /// No I/O of the member's ends before then.
    pub busy_until: Ticks,
    /// How long each write of the log takes.
    pub sync_time: Ticks,
    /// Whether the log's writer holds a batch.
    is_writing: bool,
    /// What goes wrong in its next life.
    pub next_faults: Faults,
    /// It dies soon after a call whose path holds this.
    pub trap: Option<&'static str>,
    /// Whether it has lost something, and has not been made whole since.
    pub is_impaired: bool,
    /// The ID that it had before that.
    pub former_id: u64,
    /// Whether its store may have damage that no read has met yet.
    pub is_suspect: bool,
    /// Whether a block has been damaged, and no copy installed since.
    pub has_damaged_block: bool,
}

fn new_disk(random: &mut Random) -> Disk {
    let sector = random.pick(&[32, 512, 4096]);
    Disk::new(Random::from_rng(random), sector)
}

impl Server {
    pub fn new(number: usize, random: &mut Random) -> Self {
        let disk = new_disk(random);
        Self {
            number,
            clock: Clock::new(1_000_000 + random.pick(&[0, 3, 2000]), &disk),
            disk,
            member: None,
            id: None,
            status: None,
            absent_until: 0,
            busy_until: 0,
            sync_time: 0,
            is_writing: false,
            next_faults: Faults::default(),
            trap: None,
            is_impaired: false,
            former_id: 0,
            is_suspect: false,
            has_damaged_block: false,
        }
    }

    pub fn address(&self) -> &'static str {
        ADDRESSES[self.number]
    }

    pub fn wipe(&mut self, random: &mut Random) {
        self.disk = new_disk(random);
        self.clock = Clock::new(self.clock.now(), &self.disk);
    }

    /// This machine, with the mix of operations that `seed` stands for.
    pub fn world(&self, seed: u64, random: &mut Random) -> World {
        let (disk, clock) = (self.disk.clone(), self.clock.clone());
        World { disk, clock, random: Random::from_rng(random), ..World::new(seed) }
    }

    /// Sizes differ from one member to the next, and at each start.
    pub fn options(&self, settings: &Settings, random: &mut Random) -> Options {
        let mut world = self.world(0, random);
        let options = world.options().configure(|it| it.clone_from(settings));
        options.log_max_bytes(2 * world.log_sizes.1)
    }

    /// The first `founders` servers list each other. A spare one lists them and itself.
    pub fn start(
        &mut self,
        founders: usize,
        settings: &Settings,
        network: &Network,
        random: &mut Random,
    ) -> thalweg::Result<()> {
        self.disk.machine().restart(std::mem::take(&mut self.next_faults));
        let listed = ADDRESSES[..founders.max(self.number + 1)].iter().map(|it| it.to_string());
        let store = self.options(settings, random);
        let mut options = MemberOptions::new(store, self.address().into(), listed.collect());
        options.retained_log_bytes = random.pick(&[0, 4 << 10, 64 << 10]);
        options.seed = random.random();
        let member = Member::open(STORE, options, network.host(self.number, &self.disk))?;
        let status = member.status();
        // A member sets aside a log that makes no sense, which would hide the cause.
        let keeps_id = self.id.replace(status.id).is_none_or(|it| it == status.id);
        let is_explained = self.is_impaired || self.disk.machine().is_damaged;
        assert!(keeps_id || is_explained, "{} has lost its log", self.address());
        (self.status, self.is_writing) = (Some(status), false);
        self.member = Some(Arc::new(member));
        Ok(())
    }

    /// Whether the set cannot count on it for a copy. Damage to a block without live entries is
    /// met by no read, but it fails a copy's check.
    pub fn is_unsound(&self) -> bool {
        self.is_impaired || self.has_damaged_block
    }

    pub fn is_dead(&self) -> bool {
        self.disk.machine().is_dead
    }

    pub fn store(&self) -> Option<Store> {
        self.member.as_ref()?.store().1
    }

    pub fn has_role(&self, role: Role) -> bool {
        self.status.as_ref().is_some_and(|it| it.role == role)
    }

    /// Passes an error only if a fault of this machine explains it.
    pub fn excuse(&self, error: &Error) {
        let is_explained = {
            let machine = self.disk.machine();
            let has_met_trouble =
                machine.is_dead || machine.errors > 0 || machine.free_bytes.is_some();
            match if let Error::Failed(cause) = error { cause } else { error } {
                Error::Io { .. } | Error::DiskFull => has_met_trouble,
                Error::Damaged(_) => machine.is_damaged,
                Error::WouldBlock => true,
                _ => machine.is_dead,
            }
        };
        assert!(is_explained, "no fault explains this error on {}: {error}", self.address());
    }

    /// Lets each of the member's threads take a step or none, and says whether any had work.
    pub fn work(&mut self, network: &Network, random: &mut Random) -> bool {
        let (Some(member), now) = (self.member.clone(), network.lock().now) else { return false };
        let mut has_sent = false;
        while !random.one_in(8) && member.send_large() {
            has_sent = true;
        }
        if now < self.busy_until {
            self.is_writing = self.is_writing || member.write_log();
            return has_sent;
        }
        self.interrupt_io(&member, network, Random::from_rng(random));
        let mut has_worked = has_sent || self.is_writing;
        if !random.one_in(5) {
            self.write_log(&member);
            self.busy_until = now + if self.is_writing { self.sync_time } else { 0 };
        }
        has_worked |= self.is_writing || random.one_in(5) || member.keep_store();
        has_worked |= random.one_in(2) && member.keep_log();
        member.keep_purging();
        self.disk.set_hook(None);
        has_worked
    }

    fn write_log(&mut self, member: &Member) {
        let before = self.disk.machine().last_batches.len();
        let errors = self.disk.machine().errors;
        self.is_writing = member.write_log();
        let mut machine = self.disk.machine();
        if machine.last_batches.len() > before && !machine.is_dead && machine.errors == errors {
            machine.last_batches.drain(..before);
        }
    }

    /// Messages arrive between any two I/O calls, as they do when the member has threads.
    fn interrupt_io(&self, member: &Arc<Member>, network: &Network, mut random: Random) {
        let (member, network, disk) = (member.clone(), network.clone(), self.disk.clone());
        let (number, mut trap) = (self.number, self.trap);
        self.disk.set_hook(Some(Box::new(move |path| {
            if trap.take_if(|it| path.contains(*it)).is_some() {
                let faults = &mut disk.machine().faults;
                faults.calls_left.get_or_insert(random.random_range(0..50));
                faults.counts_only_barriers = true;
            }
            if random.one_in(4) {
                network.deliver(number, &member);
            }
        })));
    }
}
