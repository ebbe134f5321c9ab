//! The part of a connection that others can see and signal.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::task::{Context, Poll, Waker};
use std::time::Instant;

use parking_lot::{Mutex, MutexGuard};

use super::blocked::{AccessCheck, Blocked};
use super::message::Delivery;
use super::profile::{Peer, Profile};
use crate::protocol::error::CommandError;

/// Why a waiting connection should wake.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ClientEvent {
    /// Its blocked read is over.
    Unblocked,
    /// It has been killed, or the daemon is stopping.
    Close,
    /// Permissions or settings have changed.
    Recheck,
    /// Published messages or a monitor's lines wait for it.
    Messages,
}

pub struct ClientHandle {
    pub id: u64,
    pub peer: Peer,
    pub connected_at: Instant,
    profile: Mutex<Profile>,
    /// No further command may start.
    stopping: AtomicBool,
    /// The connection must also not wait for the client to read its replies.
    killed: AtomicBool,
    mailbox: Mutex<Mailbox>,
}

#[derive(Default)]
struct Mailbox {
    waker: Option<Waker>,
    /// The blocked read, if any. It is kept here so that KILL and UNBLOCK take effect before their
    /// caller's next command can deliver to this client.
    blocked: Option<Blocked>,
    recheck: bool,
    deliveries: Vec<Delivery>,
    delivery_bytes: usize,
    /// What a monitor has yet to be sent, already encoded.
    monitor_lines: Vec<u8>,
}

impl Mailbox {
    fn wake_later(&mut self, context: &Context<'_>) {
        match &mut self.waker {
            Some(waker) => waker.clone_from(context.waker()),
            None => self.waker = Some(context.waker().clone()),
        }
    }

    fn wake(&self) {
        if let Some(waker) = &self.waker {
            waker.wake_by_ref();
        }
    }
}

impl ClientHandle {
    pub(super) fn new(id: u64, peer: Peer) -> Arc<Self> {
        let connected_at = Instant::now();
        Arc::new(Self {
            id,
            peer,
            connected_at,
            profile: Mutex::new(Profile::new(connected_at)),
            stopping: AtomicBool::new(false),
            killed: AtomicBool::new(false),
            mailbox: Mutex::default(),
        })
    }

    /// For commands that come from no connection.
    pub fn unlisted() -> Arc<Self> {
        Self::new(0, Peer::default())
    }

    pub fn profile(&self) -> MutexGuard<'_, Profile> {
        self.profile.lock()
    }

    /// Closes the connection once it has sent the replies under way.
    pub fn stop(&self) {
        self.stopping.store(true, Ordering::Relaxed);
        let mut mailbox = self.mailbox.lock();
        if let Some(blocked) = &mut mailbox.blocked
            && blocked.cancel(None)
        {
            mailbox.blocked = None;
        }
        mailbox.wake();
    }

    /// Closes the connection, sending only what its socket takes at once.
    pub fn kill(&self) {
        self.killed.store(true, Ordering::Relaxed);
        self.stop();
    }

    #[inline]
    pub fn is_stopping(&self) -> bool {
        self.stopping.load(Ordering::Relaxed)
    }

    pub fn is_killed(&self) -> bool {
        self.killed.load(Ordering::Relaxed)
    }

    /// Ends a blocked read that is no longer allowed, and asks the connection to check its user and
    /// its subscriptions again.
    pub fn recheck_access(&self) {
        let mut mailbox = self.mailbox.lock();
        mailbox.blocked.iter_mut().for_each(Blocked::recheck);
        mailbox.recheck = true;
        mailbox.wake();
    }

    pub fn needs_recheck(&self) -> bool {
        self.mailbox.lock().recheck
    }

    pub fn block(&self, blocked: Blocked) {
        self.mailbox.lock().blocked = Some(blocked);
        // Another thread may have stopped the connection while there was no wait to end.
        if self.is_stopping() {
            self.stop();
        }
    }

    pub fn guard_wait(&self, guard: AccessCheck) {
        if let Some(blocked) = &mut self.mailbox.lock().blocked {
            blocked.guard = Some(guard);
            // The user may have changed since the command was admitted.
            blocked.recheck();
        }
    }

    /// `None` if the client is not blocked, else its deadline, if it has one.
    pub fn blocked_until(&self) -> Option<Option<Instant>> {
        (self.mailbox.lock().blocked.as_ref()).map(|blocked| blocked.deadline)
    }

    /// Ends the client's wait with `refusal`, or as a time-out would, and says
    /// whether it was waiting.
    pub fn unblock(&self, refusal: Option<CommandError>) -> bool {
        let mut mailbox = self.mailbox.lock();
        mailbox.wake();
        (mailbox.blocked.as_mut()).is_some_and(|blocked| blocked.cancel(refusal))
    }

    /// Whether the client's wait is over already.
    pub fn is_wait_over(&self) -> bool {
        let context = &mut Context::from_waker(Waker::noop());
        (self.mailbox.lock().blocked.as_mut()).is_some_and(|it| it.poll_over(context).is_ready())
    }

    pub fn take_blocked(&self) -> Option<Blocked> {
        self.mailbox.lock().blocked.take()
    }

    /// Queues a message, unless that would leave over `limit_bytes` waiting.
    pub(super) fn deliver(&self, delivery: Delivery, limit_bytes: usize) -> bool {
        let mut mailbox = self.mailbox.lock();
        mailbox.delivery_bytes += delivery.memory_bytes();
        let fits = mailbox.delivery_bytes <= limit_bytes;
        if fits {
            mailbox.deliveries.push(delivery);
            mailbox.wake();
        }
        fits
    }

    pub fn take_deliveries(&self) -> Vec<Delivery> {
        let mut mailbox = self.mailbox.lock();
        mailbox.delivery_bytes = 0;
        std::mem::take(&mut mailbox.deliveries)
    }

    /// Queues lines for a monitor, unless that would leave over `limit_bytes` waiting.
    pub(super) fn deliver_monitor_lines(&self, lines: &[u8], limit_bytes: usize) -> bool {
        let mut mailbox = self.mailbox.lock();
        let fits = mailbox.monitor_lines.len() + lines.len() <= limit_bytes;
        if fits {
            mailbox.monitor_lines.extend_from_slice(lines);
            mailbox.wake();
        }
        fits
    }

    pub fn take_monitor_lines(&self) -> Vec<u8> {
        std::mem::take(&mut self.mailbox.lock().monitor_lines)
    }

    /// How many messages wait to be sent, and their size with that of a monitor's lines.
    pub fn backlog(&self) -> (usize, usize) {
        let mailbox = self.mailbox.lock();
        (mailbox.deliveries.len(), mailbox.delivery_bytes + mailbox.monitor_lines.len())
    }

    pub fn poll_event(&self, context: &mut Context<'_>) -> Poll<ClientEvent> {
        let mut mailbox = self.mailbox.lock();
        if (mailbox.blocked.as_mut()).is_some_and(|blocked| blocked.poll_over(context).is_ready()) {
            Poll::Ready(ClientEvent::Unblocked)
        } else if self.is_stopping() {
            Poll::Ready(ClientEvent::Close)
        } else if std::mem::take(&mut mailbox.recheck) {
            Poll::Ready(ClientEvent::Recheck)
        } else if !(mailbox.deliveries.is_empty() && mailbox.monitor_lines.is_empty()) {
            Poll::Ready(ClientEvent::Messages)
        } else {
            mailbox.wake_later(context);
            Poll::Pending
        }
    }

    pub fn poll_stopping(&self, context: &Context<'_>) -> Poll<()> {
        self.mailbox.lock().wake_later(context);
        if self.is_stopping() { Poll::Ready(()) } else { Poll::Pending }
    }

    pub fn poll_killed(&self, context: &Context<'_>) -> Poll<()> {
        self.mailbox.lock().wake_later(context);
        if self.is_killed() {
            return Poll::Ready(());
        }
        Poll::Pending
    }
}
