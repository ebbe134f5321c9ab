//! The daemon's handle to its member.

use std::path::Path;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, OnceLock, Weak};

use parking_lot::{Mutex, RwLock};
use thalweg::Options;
use thalweg::replication::{Host, Lane, Member, MemberOptions, PeerStatus, Role, Status};
use tokio::sync::watch;

use super::about::About;
use super::hold::Hold;
use super::peers::Peers;
use crate::acl::Users;
use crate::config::{Address, Config};

/// This daemon's place in its replica set.
pub struct ReplicaSet {
    /// Where the other members reach this one. It names this member in the [`Status`].
    pub address: Address,
    pub peers: Arc<Peers>,
    pub hold: Arc<Hold>,
    listed: Vec<String>,
    /// It is replaced when it has found its log damaged.
    member: RwLock<Arc<Member>>,
    changes: watch::Sender<Arc<Status>>,
    /// The generation of the store that connections are given, if they are given one.
    served: Mutex<Option<u64>>,
    leads: AtomicBool,
    is_readable: AtomicBool,
    link: Arc<Link>,
}

/// What the member calls. It exists before the handle does, since a member sends as it opens.
struct Link {
    peers: Arc<Peers>,
    set: OnceLock<Weak<ReplicaSet>>,
}

impl Host for Link {
    fn send(&self, address: &str, lane: Lane, message: Vec<u8>) {
        self.peers.send(address, lane, message);
    }

    fn changed(&self) {
        if let Some(set) = self.set.get().and_then(Weak::upgrade) {
            set.publish();
        }
    }
}

impl ReplicaSet {
    /// Opens the member in `config.dir`, which may take as long as any recovery.
    pub fn open(
        config: &Config,
        store: Options,
        address: Address,
        peers: Arc<Peers>,
    ) -> thalweg::Result<Arc<Self>> {
        let listed = Vec::from_iter(config.replica_set.members.iter().map(Address::to_string));
        let link = Arc::new(Link { peers: peers.clone(), set: OnceLock::new() });
        let member = open_member(&config.dir, store, &address, &listed, &link)?;
        let set = Arc::new(Self {
            address,
            peers,
            hold: Arc::default(),
            listed,
            changes: watch::Sender::new(member.status().into()),
            member: RwLock::new(member),
            served: Mutex::new(None),
            leads: AtomicBool::new(false),
            is_readable: AtomicBool::new(false),
            link,
        });
        set.link.set.get_or_init(|| Arc::downgrade(&set));
        set.publish();
        Ok(set)
    }

    /// Closes the member and opens it again. No store may be [served](Self::serve) meanwhile.
    pub fn reopen(&self, dir: &Path, store: Options) -> thalweg::Result<()> {
        self.member().close()?;
        let member = open_member(dir, store, &self.address, &self.listed, &self.link)?;
        let closed = std::mem::replace(&mut *self.member.write(), member);
        drop(closed);
        self.publish();
        Ok(())
    }

    pub fn member(&self) -> Arc<Member> {
        self.member.read().clone()
    }

    /// The member's view at this moment. [`About::of`] decodes what each member says of itself.
    pub fn status(&self) -> Status {
        self.member().status()
    }

    /// Follows changes of the role, the leader, the membership, the store and what members say of
    /// themselves. The counters in these values are only as new as the last such change.
    ///
    /// Clone a value rather than keep it borrowed: the member waits for the borrow to end.
    pub fn watch(&self) -> watch::Receiver<Arc<Status>> {
        self.changes.subscribe()
    }

    /// Whether the store that connections are given is the leader's. If this is out of date, that
    /// store has been closed, and nothing that ran on it gets a reply.
    #[inline]
    pub fn leads(&self) -> bool {
        self.leads.load(Ordering::Acquire)
    }

    /// Whether connections are given a store.
    pub fn has_store(&self) -> bool {
        self.served.lock().is_some()
    }

    /// Whether the store that connections are given holds the set's data, if not the newest.
    pub fn is_readable(&self) -> bool {
        self.is_readable.load(Ordering::Acquire)
    }

    /// What the leader says of itself, if there is one and it has been heard.
    pub fn leader(&self) -> Option<About> {
        let status = self.changes.borrow().clone();
        let mut seats =
            status.members.iter().filter(|it| status.leader.as_ref() == Some(&it.address));
        seats.find_map(About::of)
    }

    /// Whether `member` answers. A broken connection shows that it does not, before its silence
    /// could.
    pub fn reaches(&self, member: &PeerStatus) -> bool {
        member.is_reachable && self.peers.problem_with(&member.address).is_none()
    }

    /// Takes note of the generation of the store that connections are given from now on.
    pub fn serve(&self, generation: Option<u64>) {
        *self.served.lock() = generation;
        self.publish();
    }

    /// Tells the other members of this one's addresses, users and settings.
    pub fn announce(&self, config: &Config, users: &Users) {
        let about = About::of_this_daemon(&self.address, config, users);
        // This fails only if the member has stopped, and one that is opened again is told anew.
        let _ = self.member().set_about(about.encode());
        self.publish();
    }

    fn publish(&self) {
        // The lock keeps an older status from overwriting a newer one.
        let served = self.served.lock();
        let status = self.status();
        let leads = status.role == Role::Leader && *served == Some(status.generation);
        self.leads.store(leads, Ordering::Release);
        let is_readable = status.is_readable && *served == Some(status.generation);
        self.is_readable.store(is_readable, Ordering::Release);
        self.changes.send_replace(status.into());
    }
}

fn open_member(
    dir: &Path,
    store: Options,
    address: &Address,
    listed: &[String],
    link: &Arc<Link>,
) -> thalweg::Result<Arc<Member>> {
    let options = MemberOptions::new(store, address.to_string(), listed.to_vec());
    let member = Arc::new(Member::open(dir, options, link.clone())?);
    link.peers.deliver_to(&member);
    Ok(member)
}
