//! A read or a pop that waits for a key to have something.

use std::pin::Pin;
use std::task::{Context, Poll, ready};
use std::time::{Duration, Instant};

use thalweg::Waiting;

use crate::protocol::error::{CommandError, CommandResult};
use crate::protocol::reply::Reply;

/// Fails once the client may no longer make the read that it waits in.
pub type AccessCheck = Box<dyn Fn() -> CommandResult + Send>;

/// A blocked read: its place in the engine's queue of readers, and the function that encodes its
/// result.
pub struct Blocked {
    read: Box<dyn Read>,
    pub deadline: Option<Instant>,
    /// The error to send if the wait was ended early. Without one, the reply is a null array.
    refusal: Option<CommandError>,
    pub(super) guard: Option<AccessCheck>,
}

impl Blocked {
    pub fn new<T: Send + 'static>(
        waiting: Waiting<T>,
        timeout: Option<Duration>,
        respond: impl FnOnce(thalweg::Result<T>, &mut Reply) -> CommandResult + Send + 'static,
    ) -> Self {
        Self::of(Box::new(TypedRead { waiting: Some(waiting), served: None, respond }), timeout)
    }

    /// A wait for something other than a key. `respond` answers however it ends.
    pub fn until(
        event: impl Future<Output = ()> + Send + 'static,
        timeout: Option<Duration>,
        respond: impl FnOnce(&mut Reply) + Send + 'static,
    ) -> Self {
        Self::of(Box::new(EventWait { event: Some(Box::pin(event)), respond }), timeout)
    }

    fn of(read: Box<dyn Read>, timeout: Option<Duration>) -> Self {
        let deadline = timeout.and_then(|timeout| Instant::now().checked_add(timeout));
        Self { read, deadline, refusal: None, guard: None }
    }

    pub fn poll_over(&mut self, context: &mut Context<'_>) -> Poll<()> {
        self.read.poll_over(context)
    }

    /// Leaves the queue. Returns false if the wait was already over: what was
    /// delivered or popped must still reach the client.
    pub fn cancel(&mut self, refusal: Option<CommandError>) -> bool {
        let was_waiting = self.read.cancel();
        if was_waiting {
            self.refusal = refusal;
        }
        was_waiting
    }

    /// Leaves the queue if the read is no longer allowed.
    pub(super) fn recheck(&mut self) {
        if let Some(Err(refusal)) = self.guard.as_ref().map(|guard| guard()) {
            self.cancel(Some(refusal));
        }
    }

    /// Leaves the queue, and says whether the engine had served the read.
    pub fn was_served(&mut self) -> bool {
        self.read.cancel();
        self.read.is_served()
    }

    pub fn respond(mut self, reply: &mut Reply) -> CommandResult {
        self.read.cancel();
        self.refusal.map_or_else(|| self.read.respond(reply), Err)
    }
}

/// Erases the result's type, which differs between commands.
trait Read: Send {
    fn poll_over(&mut self, context: &mut Context<'_>) -> Poll<()>;
    fn cancel(&mut self) -> bool;
    fn is_served(&self) -> bool;
    fn respond(self: Box<Self>, reply: &mut Reply) -> CommandResult;
}

struct TypedRead<T, F> {
    waiting: Option<Waiting<T>>,
    served: Option<thalweg::Result<T>>,
    respond: F,
}

impl<T: Send, F> Read for TypedRead<T, F>
where
    F: FnOnce(thalweg::Result<T>, &mut Reply) -> CommandResult + Send,
{
    fn poll_over(&mut self, context: &mut Context<'_>) -> Poll<()> {
        if let Some(waiting) = &mut self.waiting {
            self.served = Some(ready!(Pin::new(waiting).poll(context)));
            self.waiting = None;
        }
        Poll::Ready(())
    }

    fn cancel(&mut self) -> bool {
        self.waiting.take().is_some_and(|waiting| {
            self.served = waiting.cancel();
            self.served.is_none()
        })
    }

    fn is_served(&self) -> bool {
        self.served.is_some()
    }

    fn respond(self: Box<Self>, reply: &mut Reply) -> CommandResult {
        match self.served {
            Some(served) => (self.respond)(served, reply),
            None => {
                reply.null_array();
                Ok(())
            }
        }
    }
}

struct EventWait<F> {
    event: Option<Pin<Box<dyn Future<Output = ()> + Send>>>,
    respond: F,
}

impl<F: FnOnce(&mut Reply) + Send> Read for EventWait<F> {
    fn poll_over(&mut self, context: &mut Context<'_>) -> Poll<()> {
        if let Some(event) = &mut self.event {
            ready!(event.as_mut().poll(context));
            self.event = None;
        }
        Poll::Ready(())
    }

    fn cancel(&mut self) -> bool {
        self.event.take().is_some()
    }

    fn is_served(&self) -> bool {
        false
    }

    fn respond(self: Box<Self>, reply: &mut Reply) -> CommandResult {
        (self.respond)(reply);
        Ok(())
    }
}
