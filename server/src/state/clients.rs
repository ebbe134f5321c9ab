//! Every open connection, and how many there may be.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, AtomicUsize, Ordering};

use parking_lot::Mutex;
use rand::Rng;
use rustix::process::{Resource, getrlimit, setrlimit};
use tokio::sync::Notify;

use super::handle::ClientHandle;
use super::profile::Peer;

/// Descriptors that clients may not take from the store and the listeners.
const RESERVED_DESCRIPTORS: u64 = 160;
/// `RESERVED_DESCRIPTORS` covers this many network threads. Each further one takes
/// `THREAD_DESCRIPTORS` more.
const RESERVED_THREADS: usize = 4;
const THREAD_DESCRIPTORS: u64 = 4;

#[derive(Default)]
pub struct Clients {
    open: Mutex<BTreeMap<u64, Arc<ClientHandle>>>,
    /// The same clients' addresses and IDs.
    addresses: Mutex<BTreeSet<(Vec<u8>, u64)>>,
    last_id: AtomicU64,
    limit: AtomicUsize,
    emptied: Notify,
}

impl Clients {
    /// For a member of a replica set. A relayed client keeps its ID on the leader, so each member
    /// counts from a random place. The IDs stay under 2^53, which JavaScript can hold.
    pub(super) fn of_member() -> Self {
        let start = rand::thread_rng().gen_range(1..1_u64 << 20) << 32;
        Self { last_id: start.into(), ..Self::default() }
    }

    /// For clients whose descriptors have been allowed for already.
    pub fn limited_to(limit: usize) -> Self {
        Self { limit: limit.into(), ..Self::default() }
    }

    /// Allows `wanted` clients, or as many as there are descriptors for if each takes `each`.
    pub(super) fn set_limit(&self, wanted: usize, each: u64, threads: usize) {
        let further_threads = threads.saturating_sub(RESERVED_THREADS) as u64;
        let reserved = RESERVED_DESCRIPTORS + further_threads * THREAD_DESCRIPTORS;
        let limit = (descriptors_for_clients(wanted as u64 * each, reserved) / each) as usize;
        if self.limit.swap(limit, Ordering::Relaxed) != limit && limit < wanted {
            tracing::warn!(maxclients = limit, "the limit on open files lowers maxclients");
        }
    }

    pub fn count(&self) -> usize {
        self.open.lock().len()
    }

    pub fn limit(&self) -> usize {
        self.limit.load(Ordering::Relaxed)
    }

    /// Lists a new connection, if there is room for it.
    pub fn admit(&self, peer: Peer) -> Option<Arc<ClientHandle>> {
        self.admit_as(None, peer)
    }

    /// As [`admit`](Self::admit), under the ID that the client has already, unless that is taken.
    pub fn admit_as(&self, id: Option<u64>, peer: Peer) -> Option<Arc<ClientHandle>> {
        let mut open = self.open.lock();
        if open.len() >= self.limit() {
            return None;
        }
        let fresh = std::iter::repeat_with(|| self.last_id.fetch_add(1, Ordering::Relaxed) + 1);
        let id = id.into_iter().chain(fresh).find(|id| !open.contains_key(id))?;
        self.addresses.lock().insert((peer.address.clone().into(), id));
        let handle = ClientHandle::new(id, peer);
        open.insert(handle.id, handle.clone());
        Some(handle)
    }

    pub fn remove(&self, id: u64) {
        let mut open = self.open.lock();
        if let Some(handle) = open.remove(&id) {
            self.addresses.lock().remove(&(handle.peer.address.clone().into(), id));
        }
        if open.is_empty() {
            self.emptied.notify_one();
        }
    }

    pub fn get(&self, id: u64) -> Option<Arc<ClientHandle>> {
        let handle = self.open.lock().get(&id).cloned();
        handle.filter(|handle| !handle.is_killed())
    }

    /// The IDs of the clients that connect from `address`.
    pub fn ids_at(&self, address: &[u8]) -> Vec<u64> {
        let range = (address.to_vec(), 0)..=(address.to_vec(), u64::MAX);
        self.addresses.lock().range(range).map(|(_, id)| *id).collect()
    }

    /// Visits the clients by ID, skipping those that have been killed.
    pub fn for_each(&self, mut visit: impl FnMut(&ClientHandle)) {
        let handles: Vec<_> = self.open.lock().values().cloned().collect();
        for handle in handles.iter().filter(|handle| !handle.is_killed()) {
            visit(handle);
        }
    }

    pub async fn all_closed(&self) {
        while !self.open.lock().is_empty() {
            self.emptied.notified().await;
        }
    }
}

/// Raises the process's soft limit as far as `wanted` clients need and it may.
fn descriptors_for_clients(wanted: u64, reserved: u64) -> u64 {
    let needed = wanted.saturating_add(reserved);
    let mut limit = getrlimit(Resource::Nofile);
    let Some(current) = limit.current.filter(|&current| current < needed) else {
        return wanted;
    };
    let raised = limit.maximum.map_or(needed, |maximum| maximum.min(needed));
    limit.current = Some(raised);
    let available = setrlimit(Resource::Nofile, limit).map_or(current, |()| raised);
    wanted.min(available - reserved.min(available / 2))
}
