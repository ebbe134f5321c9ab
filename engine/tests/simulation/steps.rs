//! What clients, the background threads and the machine do in a process's life.

use std::io::ErrorKind::ResourceBusy;
use std::sync::{Arc, Mutex};

use rand::Rng;
use rand::seq::IteratorRandom;
use thalweg::{Error, Result, Store};

use crate::Chance;
use crate::disk::{PAUSE, Phase};
use crate::generate::waiting_read;
use crate::op::Op;
use crate::process::Process;
use crate::values::waiting_pop;
use crate::world::trace;

impl Process {
    pub fn step(mut self) -> Self {
        if self.transaction.is_some() {
            self.step_in_transaction(true);
        } else if let Some((key, pop)) = self.readers.first_pop()
            && self.world.random.one_in(5)
        {
            self.feed_pop(key, &pop);
        } else {
            match self.world.random.random_range(0..100) {
                0 if self.world.mix.has_values() => self = self.outdate_value_journal(),
                1 => self = self.compact(),
                2..8 if self.world.compacts_often => self = self.compact(),
                0..40 => self.operate(),
                40..58 => self.operate_durably(),
                58..65 => self.wait_for_a_session(),
                65..68 => self.keep_log(),
                68..71 => self.begin(true),
                71..75 => {
                    let read = self.next_wait();
                    for _ in 0..self.world.random.pick(&[1, 1, 3]) {
                        self.read_or_wait(read.clone());
                    }
                }
                75..83 => self.pass_time(),
                83 if self.world.mix.has_policies => self.settle_policies(),
                83..85 => self.keep_house(),
                85..87 => _ = self.make_durable(Phase::Sync, Store::sync),
                87 if self.world.random.one_in(2) => self = self.purge(),
                87..95 => self = self.checkpoint(),
                95..97 => self.use_views(),
                _ => self.change_surroundings(),
            }
        }
        if self.readers.is_anyone_waiting() && self.world.random.one_in(30) {
            self.readers.dismiss_first();
        }
        // Readers whom a commit could not serve at once are housekeeping's to serve.
        if self.readers.is_anyone_waiting() && self.transaction.is_none() && !self.is_over() {
            self.keep_house();
        }
        self
    }

    pub fn next_operation(&mut self) -> Op {
        let model = self.transaction.as_ref().map_or(&self.model, |(_, model)| model);
        self.world.mix.operation(&mut self.world.random, model)
    }

    fn next_wait(&mut self) -> Op {
        let random = &mut self.world.random;
        if self.world.mix.has_values() && random.one_in(2) {
            // The model learns the values' size only after all the pops that a commit has served,
            // which is too late to judge a refusal for memory.
            waiting_pop(random, &self.model, self.settings.max_value_bytes.is_none())
        } else {
            waiting_read(random, &self.model)
        }
    }

    fn any_session(&mut self) -> usize {
        self.world.random.random_range(0..self.sessions.len())
    }

    pub fn operate(&mut self) {
        let (op, session, may_block) =
            (self.next_operation(), self.any_session(), !self.world.random.one_in(8));
        self.run_deferred(session, &op, may_block);
    }

    fn operate_without_blocking(&mut self) {
        let (op, session) = (self.next_operation(), self.any_session());
        self.run_deferred(session, &op, false);
    }

    fn operate_durably(&mut self) {
        let op = self.next_operation();
        // If the wait fails there is no answer, and the model must know the effect without one.
        let is_foreseeable = !self.owes_expiry && op.trim().is_none_or(|trim| !trim.approximate);
        if is_foreseeable && !matches!(op, Op::ClearAll) {
            self.run_durable(&op)
        } else {
            self.run_deferred(0, &op, true)
        }
    }

    fn wait_for_a_session(&mut self) {
        let session = self.any_session();
        self.wait(self.sessions[session].commit());
    }

    /// There is one thread, so nothing here may wait for the transaction to end.
    fn step_in_transaction(&mut self, may_write_log: bool) {
        match self.world.random.random_range(0..10) {
            _ if may_write_log && self.world.random.one_in(60) => self.panic_in_transaction(),
            0 | 1 => {
                let waits = may_write_log && self.world.random.one_in(2);
                self.end_transaction(waits);
            }
            2 if may_write_log => self.wait_for_a_session(),
            3 | 4 if !self.readers.is_anyone_waiting() => self.operate_without_blocking(),
            _ => {
                let op = self.next_operation();
                self.run_in_transaction(&op, may_write_log);
            }
        }
    }

    fn pass_time(&mut self) {
        let step = self.world.random.pick(&[1, 1, 1, 20, 20, 700, 4000]);
        self.pass(step);
    }

    fn use_views(&mut self) {
        match self.model.streams.keys().take(2).choose(&mut self.world.random).copied() {
            Some(key) if self.world.random.one_in(2) => self.hold_view(key),
            _ => self.read_held_view(),
        }
    }

    fn change_surroundings(&mut self) {
        match self.world.random.random_range(0..12) {
            0 | 8 | 9 => self.step_clock(),
            10 => self.transact_without_checkpoints(),
            1 => {
                let free = self.world.random.pick(&[0, 200, 2000, 6000, 12_000]);
                trace!(self.world, "{free} bytes are free");
                self.world.disk.machine().free_bytes = Some(free);
                self.world.is_short_of_space = true;
            }
            2..5 => self.world.disk.machine().free_bytes = None,
            5 => {
                self.settings = self.world.settings();
                if self.settings.max_value_bytes.is_some() {
                    self.readers.dismiss_all();
                }
                trace!(self.world, "{:?}", self.settings);
                self.store.configure(|settings| settings.clone_from(&self.settings)).unwrap();
            }
            _ => self.check_everything(),
        }
    }

    pub fn checkpoint(self) -> Self {
        trace!(self.world, "checkpoint");
        let (disk, sequence) = (self.world.disk.clone(), self.sequence());
        let was_failing = self.store.stats().checkpoint_failing;
        // A checkpoint that runs out of space starts again, and would wait for an open transaction.
        let may_stay_open =
            !self.world.is_short_of_space && disk.machine().faults.error_rate == 0.0;
        let (mut process, outcome) = self.amid_clients(may_stay_open, Store::checkpoint);
        trace!(process.world, "end of the checkpoint");
        if process.succeeded(outcome) {
            process.world.history.acknowledge(sequence, true);
            process.world.tally.checkpoints_retried += u64::from(was_failing);
            process.world.tally.compactions_left_unfinished +=
                u64::from(disk.has_draft("catalog") || disk.has_draft("pel"));
            process.world.tally.value_compactions_left_unfinished +=
                u64::from(disk.has_draft("values"));
        }
        process.world.tally.crashes_in_checkpoints += u64::from(disk.machine().is_dead);
        process
    }

    /// A purge changes nothing that the model knows of, once the timed work is done.
    fn purge(mut self) -> Self {
        let errors = self.world.disk.machine().errors;
        self.keep_house();
        if self.is_over()
            || self.world.is_short_of_space
            || self.world.disk.machine().errors > errors
        {
            return self;
        }
        trace!(self.world, "purge");
        let sequence = self.sequence();
        let (mut process, outcome) = self.amid_clients(false, Store::purge);
        trace!(process.world, "end of the purge");
        let is_held_up =
            matches!(&outcome, Err(Error::Io { cause, .. }) if cause.kind() == ResourceBusy);
        if !is_held_up && process.succeeded(outcome) {
            process.world.history.acknowledge(sequence, true);
            process.world.tally.purges += 1;
        }
        process.world.tally.crashes_in_purges += u64::from(process.world.disk.machine().is_dead);
        process
    }

    /// Other clients run before any of the work's I/O calls, and between its turns at the state
    /// lock, as they do when it has its own thread. Their transaction `may_stay_open` meanwhile.
    pub fn amid_clients(
        mut self,
        may_stay_open: bool,
        work: fn(&Store) -> Result<()>,
    ) -> (Self, Result<()>) {
        let (store, disk) = (self.store.clone(), self.world.disk.clone());
        let rarity = self.world.random.pick(&[2, 6, 20, u32::MAX]);
        disk.machine().faults.spares_reads = false;
        let shared = Arc::new(Mutex::new(self));
        let hooked = Arc::downgrade(&shared);
        disk.set_hook(Some(Box::new(move |path| {
            let Some(shared) = hooked.upgrade() else {
                return;
            };
            let mut process = shared.lock().unwrap();
            // The cut may be still to come, and it waits for an open transaction too.
            let is_journal_draft = path.contains("/journals/") && path.ends_with(".new");
            let may_stay_open = may_stay_open && path != PAUSE && !is_journal_draft;
            while !process.is_over()
                && (process.world.random.one_in(rarity)
                    || (process.transaction.is_some() && !may_stay_open))
            {
                process.step_in_checkpoint(path);
            }
            if !may_stay_open {
                // Only a process that is over still has one, and it writes nothing more.
                process.transaction = None;
            }
        })));
        let outcome = disk.during(Phase::Checkpoint, || work(&store));
        disk.set_hook(None);
        (Arc::into_inner(shared).unwrap().into_inner().unwrap(), outcome)
    }

    fn step_in_checkpoint(&mut self, path: &str) {
        self.world.tally.steps_in_checkpoints += 1;
        self.world.tally.steps_between_turns += u64::from(path == PAUSE);
        // Elsewhere the checkpoint holds the log's or the manifest's lock.
        let may_write_log =
            path == PAUSE || path.contains("/journals") || path.contains("/segments");
        if self.transaction.is_some() {
            return self.step_in_transaction(may_write_log);
        }
        match self.world.random.random_range(0..12) {
            0 => self.begin(false),
            1 | 2 if may_write_log => self.wait_for_a_session(),
            3 => self.use_views(),
            4 if may_write_log => self.keep_log(),
            _ => self.operate_without_blocking(),
        }
    }
}
