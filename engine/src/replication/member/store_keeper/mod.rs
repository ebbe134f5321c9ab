//! The work on a member's store: opening it, applying entries, and copies in both directions.
//! One thread does all of it, so the store never changes under any of these jobs.

mod download;
mod fetching;
mod offers;

use std::sync::Arc;

use raft::eraftpb::Entry;

use self::download::Download;
use self::offers::Offers;
use super::folder::Folder;
use super::format::{CopyMessage, Payload};
use super::limits::{GREETING, Ticks};
use super::log_files::read_entries;
use super::log_index::Stored;
use super::node::{Entries, Letter, StoreFacts, StoreTask};
use super::shared::Shared;
use crate::api::{Options, Store};
use crate::error::{Error, Result};
use crate::format::MEMBER_FOLDER;

pub struct StoreKeeper {
    shared: Arc<Shared>,
    folder: Folder,
    options: Options,
    store: Store,
    /// `None` while `store` only stands in for one that cannot be used.
    facts: Option<StoreFacts>,
    now: Ticks,
    /// After a full disk has refused entries, they are not tried again before this time.
    next_apply: Ticks,
    offers: Offers,
    download: Option<Download>,
    /// After a copy has failed, no offer is taken up before this time.
    next_download: Ticks,
}

impl StoreKeeper {
    pub fn open(shared: Arc<Shared>, folder: Folder, mut options: Options) -> Result<Self> {
        options.config.proposer = Some(Arc::new(Arc::downgrade(&shared)));
        options.config.member_log = Some(Arc::new(Arc::downgrade(&shared)));
        options.config.expected_names.push(MEMBER_FOLDER.into());
        let (store, facts) = open_store(&folder, &options)?;
        shared.with(|node| node.set_store(store.clone(), facts));
        let (offers, download) = Default::default();
        let (now, next_apply, next_download) = (0, 0, 0);
        Ok(Self {
            shared,
            folder,
            options,
            store,
            facts,
            now,
            next_apply,
            offers,
            download,
            next_download,
        })
    }

    /// Does one piece of work, and says whether there may be more.
    pub fn step(&mut self) -> bool {
        let may_apply = self.now >= self.next_apply;
        let Some((now, task)) = self.shared.with(|it| (it.now(), it.take_store_task(may_apply)))
        else {
            return false;
        };
        let has_task = task.is_some();
        let mut done = task.map_or(Ok(()), |task| self.perform(task));
        if std::mem::replace(&mut self.now, now) != now {
            done = done.and_then(|()| self.tick());
        }
        if let Err(error) = done {
            self.shared.stop(error);
        }
        has_task
    }

    /// An error stops the member.
    fn perform(&mut self, task: StoreTask) -> Result<()> {
        match task {
            StoreTask::Reopen => self.reopen(),
            StoreTask::Apply(Entries::Cached(entries)) => self.apply(&entries),
            StoreTask::Apply(Entries::Stored(places)) => self.apply(&self.read(&places)?),
            StoreTask::Promote { term, sequence } => {
                self.report();
                if let Err(error) = self.store.core().promote(sequence) {
                    return self.abandon_store(&error);
                }
                let log = self.store.core().log();
                self.shared.with(|node| node.begin_leadership(term, log.clone()));
                Ok(())
            }
            StoreTask::Fetch(places) => {
                let entries = self.read(&places)?;
                self.shared.with(|node| node.send_fetched(entries));
                Ok(())
            }
            StoreTask::Read(Letter { peer, message }) => match message {
                CopyMessage::Offer(offer) => self.consider_offer(peer, offer),
                CopyMessage::Bytes(token, part, bytes) => self.take_part(token, part, &bytes),
                CopyMessage::Request(token, part) => self.serve_part(peer, token, part),
                CopyMessage::Fetched(token) => self.conclude_offer(peer, token),
                CopyMessage::Install(token) => self.install_download(token),
                CopyMessage::Rejected(token) => self.check_offer(peer, token),
                CopyMessage::Withdrawn(token) => {
                    self.offers.withdraw(peer, token);
                    self.download.iter_mut().for_each(|it| it.withdraw(token));
                    Ok(())
                }
            },
        }
    }

    fn tick(&mut self) -> Result<()> {
        // A log that is merely closed is that of a deposed leader, and is about to be replaced.
        if let Err(failure @ Error::Failed(_)) = self.store.core().log().check_failure() {
            return Err(failure);
        }
        if let Some(facts) = &mut self.facts {
            let (core, stats) = (self.store.core(), self.store.stats());
            facts.checkpointed = core.log().manifest.lock().current().sequence;
            facts.is_blemished |= facts.lacks_files_until.is_none() && core.has_met_damage();
            facts.is_blemished |= core.has_damaged_blocks();
            facts.is_strained = stats.disk_full || stats.checkpoint_failing;
        }
        // The log must be held for a copy before a newer checkpoint lets it go.
        self.watch_download();
        self.report();
        self.make_offers();
        self.shared.with(|node| node.count_finished_copies());
        Ok(())
    }

    fn report(&mut self) {
        let Some(facts) = &mut self.facts else { return };
        self.shared.with(|node| {
            // The trims were in the log as the store opened. They are committed, so they stay in
            // it even if its end is replaced.
            if let Some(until) = &mut facts.lacks_files_until {
                *until = node.last_logged_commit().min(*until);
            }
            if facts.lacks_files_until.take_if(|until| *until <= facts.sequence).is_some() {
                self.store.core().forget_damage();
            }
            node.set_store_facts(*facts);
        });
    }

    fn send(&self, peer: u64, message: CopyMessage) {
        self.shared.with(|node| node.send_letter(Letter { peer, message }));
    }

    /// Reads entries from the log. There are none if they have been dropped meanwhile.
    fn read(&self, places: &[Stored]) -> Result<Vec<Entry>> {
        read_entries(&self.shared.log, places, self.shared.limits.message).or_else(|error| {
            // Entries are dropped before their files are reused, so this tells reuse from damage.
            let is_stored =
                |it: &Stored| self.shared.with(|node| node.still_stores(*it)) == Some(true);
            if !places.first().is_some_and(is_stored) {
                return Ok(Vec::new());
            }
            if matches!(error, Error::Damaged(_)) {
                self.shared.with(|node| node.give_up_identity(error.clone()));
            }
            Err(error)
        })
    }

    fn apply(&mut self, entries: &[Entry]) -> Result<()> {
        let core = self.store.core();
        let applied = entries.iter().try_for_each(|entry| {
            let Ok(Payload::Commits { last_sequence }) = Payload::of(entry) else { return Ok(()) };
            core.apply_commits(&entry.data)?;
            if core.log().written().sequence < last_sequence {
                return Err(Error::Internal("an entry lacks commits that it claims to have"));
            }
            Ok(())
        });
        if let Some(facts) = &mut self.facts {
            facts.sequence = core.log().written().sequence;
        }
        self.report();
        match applied {
            Ok(()) => Ok(()),
            Err(error @ Error::Internal(_)) => self.abandon_store(&error),
            Err(Error::Failed(cause)) if matches!(*cause, Error::Internal(_)) => {
                self.abandon_store(&cause)
            }
            Err(failure @ Error::Failed(_)) => Err(failure),
            // The store has logged why it has no room, and keeps trying to make a checkpoint.
            Err(_) => {
                self.next_apply = self.now + GREETING;
                Ok(())
            }
        }
    }

    /// Rolls a deposed leader's store back to its checkpoint. The log then brings it forward.
    fn reopen(&mut self) -> Result<()> {
        let is_blemished = self.facts.is_some_and(|it| it.is_blemished);
        self.close_store();
        (self.store, self.facts) = open_store(&self.folder, &self.options)?;
        self.facts.iter_mut().for_each(|it| it.is_blemished = is_blemished);
        self.publish_store();
        Ok(())
    }

    /// Gives up on a store that does not fit the log. The member then asks for a copy.
    fn abandon_store(&mut self, reason: &Error) -> Result<()> {
        tracing::error!("the store does not fit the set's log, and will be replaced: {reason}");
        self.shared.with(|node| node.withdraw_store());
        self.close_store();
        (self.store, self.facts) = (open_stand_in(&self.folder, &self.options)?, None);
        self.publish_store();
        Ok(())
    }

    fn publish_store(&self) {
        self.shared.with(|node| node.set_store(self.store.clone(), self.facts));
    }

    /// Closes the store without a checkpoint, which could hold commits that the set does not.
    fn close_store(&mut self) {
        self.options.config.settings = self.store.settings();
        self.offers = Offers::default();
        self.store.core().log().close();
        // With its log closed, this can only repeat why.
        let _ = self.store.close();
    }

    /// A follower's store makes a checkpoint as it closes. A leader's log has been closed.
    pub fn close(&mut self) -> Result<()> {
        self.offers = Offers::default();
        match self.store.close() {
            Err(Error::Closed) => Ok(()),
            closed => closed,
        }
    }
}

fn open_store(folder: &Folder, options: &Options) -> Result<(Store, Option<StoreFacts>)> {
    let store = match options.open(&folder.root) {
        // The damaged files stay where they are until a whole copy has arrived and been checked.
        Err(damage @ Error::Damaged(_)) => {
            tracing::error!("{damage}; this member will fetch a copy of the store from its set");
            return Ok((open_stand_in(folder, options)?, None));
        }
        opened => opened?,
    };
    folder.remove_tree(&folder.stand_in())?;
    let log = store.core().log();
    let manifest = log.manifest.lock().current().clone();
    let facts = StoreFacts {
        id: log.ring.directory().store,
        copied_from: 0,
        holds_data: manifest.sequence > 0 || manifest.journals().next().is_some(),
        sequence: manifest.sequence,
        checkpointed: manifest.sequence,
        is_blemished: false,
        lacks_files_until: store.core().has_met_damage().then_some(u64::MAX),
        is_strained: false,
    };
    Ok((store, Some(facts)))
}

fn open_stand_in(folder: &Folder, options: &Options) -> Result<Store> {
    folder.remove_tree(&folder.stand_in())?;
    options.open(folder.stand_in())
}
