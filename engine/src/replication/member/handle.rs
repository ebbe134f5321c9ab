//! The host's handle to a member.

use std::fmt;
use std::path::Path;
use std::sync::Arc;
use std::thread::JoinHandle;

use super::folder::Folder;
use super::format::Envelope;
use super::limits::Limits;
use super::node::Node;
use super::opening::{open_folder, set_log_aside};
use super::random::Random;
use super::shared::Shared;
use super::store_keeper::StoreKeeper;
use super::threads::Jobs;
use crate::api::Store;
use crate::error::{Error, Result};
use crate::replication::{
    BadMessage, Duty, Host, MemberOptions, Refusal, Role, Status, TICK, Unpurged,
};
use crate::sync::Mutex;
use crate::types::Fsync;

/// One node of a replica set.
///
/// While its [role](Status::role) is leader, its [store](Self::store) takes writes, and a
/// [`Commit`](crate::Commit) is done once a majority has it on disk. Every result is then
/// linearizable, reads and errors included. At other times the store serves reads that may be
/// behind, and refuses writes with [`Error::ReadOnly`]. So check the role first, and then use the
/// store of that same [generation](Status::generation).
///
/// A leader that is deposed closes its store, and opens another. Whatever still waited gets
/// [`Error::Closed`], and may or may not have happened.
pub struct Member {
    jobs: Arc<Jobs>,
    /// Held through a purge of the set.
    purging: Mutex<()>,
    /// The threads and the folder's lock, until the member is closed.
    running: Mutex<Option<Running>>,
}

struct Running {
    threads: Vec<JoinHandle<()>>,
    _lock: Box<dyn Send + Sync>,
}

impl Member {
    /// Opens the member in `dir`. An empty folder, or a standalone store's, becomes a member that
    /// is in no set yet. It forms one with the other listed members, or joins theirs.
    pub fn open(
        dir: impl AsRef<Path>,
        options: MemberOptions,
        host: Arc<dyn Host>,
    ) -> Result<Self> {
        options.check()?;
        let config = &options.store.config;
        if config.settings.fsync != Fsync::Always {
            return Err(Error::InvalidArgument("a member of a replica set always syncs"));
        }
        let folder = Folder { file_system: config.file_system.clone(), root: dir.as_ref().into() };
        let (limits, mut random) = (Limits::of(&options), Random::new(options.seed));
        let (_lock, log, recovered) = open_folder(&folder, &options, limits.log_file, &mut random)?;
        let mut node = Node::new(&options, host.clone(), random, recovered)?;
        node.set_log_size(log.limit(), log.capacity(), false);
        let shared = Arc::new(Shared::new(node, log, limits, host));
        let store_keeper =
            StoreKeeper::open(shared.clone(), folder.clone(), options.store.clone())?;

        let jobs = Arc::new(Jobs::new(shared, store_keeper, folder, config.clock.clone()));
        let mut threads = Vec::new();
        let spawned = if config.threads { jobs.spawn(&mut threads) } else { Ok(()) };
        let member = Self {
            jobs,
            purging: Mutex::default(),
            running: Mutex::new(Some(Running { threads, _lock })),
        };
        spawned.map(|()| member)
    }

    fn shared(&self) -> &Shared {
        &self.jobs.shared
    }

    /// The store's generation, and the store unless it is being opened again. Its settings carry
    /// over to the next. Leave it to the member to close it, and to report its failure.
    pub fn store(&self) -> (u64, Option<Store>) {
        self.shared().node.lock().store()
    }

    /// The member's view of itself and of its set. This never waits for the disk.
    pub fn status(&self) -> Status {
        self.shared().node.lock().status()
    }

    /// Acts on a message that another member has [sent](Host::send). This never waits for the
    /// disk, but may run the wakers of commits.
    pub fn receive(&self, message: &[u8]) -> Result<(), BadMessage> {
        let envelope = Envelope::decode(message)?;
        self.shared().with(|node| node.receive(envelope)).unwrap_or(Ok(()))
    }

    /// Sets what the other members see in [`about`](crate::replication::PeerStatus::about), such as
    /// where clients reach this one.
    pub fn set_about(&self, about: Vec<u8>) -> Result<()> {
        self.shared().with(|node| node.set_about(about)).unwrap_or(Err(Error::Closed))
    }

    /// Proposes that the node at `address` join the set, or that the member there take another
    /// duty. The change has been made once the [status](Status::members) shows it. If this member
    /// is deposed before that, it may or may not be made.
    pub fn add(&self, address: &str, duty: Duty) -> Result<(), Refusal> {
        self.shared().with(|node| node.add(address, duty)).unwrap_or(Err(Refusal::NotLeader))
    }

    /// Proposes that the member at `address` leave the set, as [`add`](Self::add) does.
    pub fn remove(&self, address: &str) -> Result<(), Refusal> {
        self.shared().with(|node| node.remove(address)).unwrap_or(Err(Refusal::NotLeader))
    }

    /// Begins to hand the leadership to the member at `address`, or to the best there is.
    ///
    /// What the store has done so far is committed first. What it does from now on waits, and is
    /// rolled back unless the handover fails, which takes under a second.
    pub fn transfer(&self, address: Option<&str>) -> Result<(), Refusal> {
        self.shared().with(|node| node.transfer(address)).unwrap_or(Err(Refusal::NotLeader))
    }

    /// Does what [`Store::purge`] does for a standalone store, on every member and in the set's
    /// log. Returns the members that it has not covered, this one included.
    ///
    /// It fails with [`Error::ReadOnly`] unless this member leads, and with [`Error::Closed`] if
    /// it is deposed meanwhile. A member that is down will need a copy of the store.
    pub fn purge(&self) -> Result<Vec<Unpurged>> {
        let _purging = self.purging.lock();
        let (status, (generation, store)) = (self.status(), self.store());
        let leads = status.role == Role::Leader && status.generation == generation;
        let store = store.filter(|_| leads).ok_or(Error::ReadOnly)?;
        let coverage = store.prepare_purge()?;
        let (through, log) = (store.core().remove_overdue()?, store.core().log());
        // This also proves that no other leader had deleted anything that this one does not know of.
        log.wait(log.ticket(through))?;
        // A deposed leader's store must not stay in memory beside the next one.
        drop(store);
        self.shared().with(|node| node.begin_set_purge(generation, through));
        loop {
            std::thread::sleep(TICK);
            if let Some(outcome) = self.purge_outcome() {
                let unpurged = outcome?;
                return if unpurged.is_empty() {
                    coverage.check().map(|()| unpurged)
                } else {
                    Ok(unpurged)
                };
            }
        }
    }

    /// Ends the purge that this member has begun, if that is over, and says how it went.
    #[doc(hidden)]
    pub fn purge_outcome(&self) -> Option<Result<Vec<Unpurged>>> {
        self.shared().with(Node::conclude_set_purge).unwrap_or(Some(Err(Error::Closed)))
    }

    /// Leaves the set without a word, and closes the store. Closing twice does nothing.
    pub fn close(&self) -> Result<()> {
        let mut running = self.running.lock();
        let Some(Running { mut threads, _lock }) = running.take() else { return Ok(()) };
        let was_running = self.shared().with(|node| node.stop(Error::Closed)).is_some();
        // A panic has already stopped the member, and been reported.
        let join = |thread: JoinHandle<()>| _ = thread.join();
        let purger = threads.pop();
        threads.into_iter().for_each(join);
        let closed = self.jobs.store_keeper.lock().close();
        purger.into_iter().for_each(join);
        let has_amnesia = self.shared().node.lock().has_amnesia();
        if has_amnesia {
            set_log_aside(&self.jobs.folder)?;
        } else if was_running {
            // This records that all before it was synced, so damage there will be reported.
            self.shared().log.append(&[])?;
        }
        closed
    }
}

/// The work of the member's threads, for one whose store is [without
/// threads](crate::Options::without_threads). Those with a result say whether there may be more to do.
#[cfg(feature = "unstable")]
impl Member {
    /// Lets one [`TICK`](crate::replication::TICK) pass.
    pub fn tick(&self) {
        self.jobs.tick();
    }

    /// Sends a large message, or one that waited behind it.
    pub fn send_large(&self) -> bool {
        self.shared().send_parcel()
    }

    /// Writes and syncs the records that the last call took, and takes those that wait now.
    pub fn write_log(&self) -> bool {
        self.jobs.write_log()
    }

    /// Adds a file to the log, or releases some.
    pub fn keep_log(&self) -> bool {
        self.jobs.keep_log()
    }

    /// Applies entries, opens the store again, or works on a copy.
    pub fn keep_store(&self) -> bool {
        self.jobs.keep_store()
    }

    /// Begins a [purge](Self::purge) of what was deleted up to commit `through`.
    pub fn begin_purge(&self, through: u64) {
        let (generation, _) = self.store();
        self.shared().with(|node| node.begin_set_purge(generation, through));
    }

    /// Purges the store or erases the log, if that is due.
    pub fn keep_purging(&self) {
        self.jobs.keep_purging();
    }
}

impl Drop for Member {
    fn drop(&mut self) {
        if let Err(error) = self.close() {
            tracing::error!("{error}");
        }
    }
}

impl fmt::Debug for Member {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Member").field(&self.jobs.folder.root).finish()
    }
}
