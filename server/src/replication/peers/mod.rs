//! The connections between members.
//!
//! A member makes one connection for each peer and lane, and sends only on those. After the
//! [handshake](handshake), a message is its length in four bytes, little-endian, and its bytes.
//! The receiver sends one byte back every [`PULSE`], and the sender answers that with an empty
//! message if it is idle, so each end notices when the other has gone.
//!
//! All of this runs on a thread of its own, since a busy network thread would otherwise cause
//! elections. A message is written by the thread that sends it, if the socket takes it at once.

mod complaints;
mod credentials;
mod handshake;
mod incoming;
mod outbox;
mod outgoing;
mod relay;

use std::collections::BTreeMap;
use std::io;
use std::net::SocketAddr;
use std::sync::{Arc, OnceLock, Weak};
use std::time::Duration;

use parking_lot::{Mutex, RwLock};
use thalweg::replication::{Lane, Member};
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::runtime::Handle;
use tokio::sync::mpsc;

use complaints::Complaints;
pub use credentials::Credentials;
use outbox::Outbox;
pub use relay::{Arrival, Introduction, Rejection, RelayError};

use crate::config::Address;

const PULSE: Duration = Duration::from_millis(500);
/// A connection on which nothing arrives for this long is closed.
const SILENCE: Duration = Duration::from_secs(3);
const HANDSHAKE_TIME: Duration = Duration::from_secs(5);

/// A connection with or without TLS.
pub trait Stream: AsyncRead + AsyncWrite + Unpin + Send {}

impl<S: AsyncRead + AsyncWrite + Unpin + Send> Stream for S {}

pub struct Peers {
    this: Weak<Self>,
    own_address: String,
    runtime: Handle,
    credentials: RwLock<Arc<Credentials>>,
    member: RwLock<Weak<Member>>,
    outboxes: Mutex<BTreeMap<Lane, BTreeMap<String, Arc<Outbox>>>>,
    complaints: Complaints,
    arrivals: OnceLock<mpsc::Sender<Arrival>>,
}

impl Peers {
    /// Starts the thread, which runs until the process ends.
    pub fn start(own_address: &Address, credentials: Credentials) -> io::Result<Arc<Self>> {
        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
        let peers = Arc::new_cyclic(|this| Self {
            this: this.clone(),
            own_address: own_address.to_string(),
            runtime: runtime.handle().clone(),
            credentials: RwLock::new(credentials.into()),
            member: RwLock::default(),
            outboxes: Mutex::default(),
            complaints: Complaints::default(),
            arrivals: OnceLock::new(),
        });
        let thread = std::thread::Builder::new().name("thalweg-peers".into());
        thread.spawn(move || runtime.block_on(std::future::pending::<()>()))?;
        Ok(peers)
    }

    pub fn listen(self: &Arc<Self>, listener: std::net::TcpListener) -> io::Result<()> {
        let _on_peer_thread = self.runtime.enter();
        let listener = tokio::net::TcpListener::from_std(listener)?;
        self.runtime.spawn(incoming::accept_loop(self.clone(), listener));
        Ok(())
    }

    /// New connections use `credentials`; open ones carry on.
    pub fn replace_credentials(&self, credentials: Credentials) {
        *self.credentials.write() = credentials.into();
    }

    /// Why the last attempt to connect to `address` failed, unless one has succeeded since.
    pub fn problem_with(&self, address: &str) -> Option<String> {
        self.outboxes.lock().get(&Lane::Control)?.get(address)?.problem()
    }

    /// Where the control lane's connection to `address` leads, while there is one.
    fn target_of(&self, address: &str) -> Option<SocketAddr> {
        self.outboxes.lock().get(&Lane::Control)?.get(address)?.target()
    }

    pub(super) fn deliver_to(&self, member: &Arc<Member>) {
        *self.member.write() = Arc::downgrade(member);
    }

    /// Never blocks. The message is dropped if the peer is slow or out of reach.
    pub(super) fn send(&self, address: &str, lane: Lane, message: Vec<u8>) {
        let mut outboxes = self.outboxes.lock();
        let outboxes = outboxes.entry(lane).or_default();
        if let Some(outbox) = outboxes.get(address) {
            outbox.push(message);
        } else if let Some(this) = self.this.upgrade() {
            let outbox = Arc::new(Outbox::new(lane));
            outbox.push(message);
            outboxes.insert(address.to_owned(), outbox.clone());
            self.runtime.spawn(outgoing::keep_connected(this, address.to_owned(), lane, outbox));
        }
    }

    /// Forgets a peer's outbox if it is no longer used, and says whether it did.
    fn retire(&self, address: &str, lane: Lane, outbox: &Outbox) -> bool {
        let mut outboxes = self.outboxes.lock();
        let is_unused = outbox.is_unused();
        if is_unused {
            outboxes.entry(lane).or_default().remove(address);
        }
        is_unused
    }

    fn credentials(&self) -> Arc<Credentials> {
        self.credentials.read().clone()
    }
}
