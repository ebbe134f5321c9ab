//! A connection's socket: reads and writes, with their counts and deadlines.

use std::future::poll_fn;
use std::io;
use std::pin::{Pin, pin};
use std::sync::Arc;
use std::task::{Context, Poll, ready};
use std::time::{Duration, Instant};

use tokio::io::{AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt};
use tokio::time::{sleep, sleep_until, timeout};

use super::input::Input;
use crate::state::{ClientEvent, ClientHandle, Server};

/// A client must move this much within `client-write-timeout`, so that a
/// trickle cannot hold a reply's memory and files for ever.
const PROGRESS_BYTES: usize = 16 << 10;
/// A closing connection discards input until it pauses this long...
const LINGER_PAUSE: Duration = Duration::from_millis(200);
/// ...or for this long in all.
const LINGER_TIME: Duration = Duration::from_secs(5);

pub trait Socket: AsyncRead + AsyncWrite + Unpin + Send + 'static {}

impl<S: AsyncRead + AsyncWrite + Unpin + Send + 'static> Socket for S {}

/// What ended a wait.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Wake {
    Input,
    Deadline,
    Event(ClientEvent),
}

/// The limits on a write to a client that is not reading.
#[derive(Clone, Copy, Debug)]
pub struct WriteLimits {
    pub stall: Duration,
    /// Clients may send a whole pipeline before they read any of it. Taking
    /// their input meanwhile, up to this much, keeps both sides from waiting.
    pub read_ahead_bytes: usize,
}

pub struct Transport<S> {
    socket: S,
    server: Arc<Server>,
    handle: Arc<ClientHandle>,
    pub received_bytes: u64,
    pub sent_bytes: u64,
}

impl<S: Socket> Transport<S> {
    pub fn new(socket: S, server: Arc<Server>, handle: Arc<ClientHandle>) -> Self {
        Self { socket, server, handle, received_bytes: 0, sent_bytes: 0 }
    }

    /// Waits for input, the end of it, a signal or `deadline`.
    pub async fn wait(&mut self, input: &mut Input, deadline: Option<Instant>) -> io::Result<Wake> {
        let mut timer = pin!(deadline.map(|deadline| sleep_until(deadline.into())));
        poll_fn(|context| {
            if let Poll::Ready(event) = self.handle.poll_event(context) {
                return Poll::Ready(Ok(Wake::Event(event)));
            }
            if (timer.as_mut().as_pin_mut()).is_some_and(|timer| timer.poll(context).is_ready()) {
                return Poll::Ready(Ok(Wake::Deadline));
            }
            self.poll_read(input, context).map_ok(|_| Wake::Input)
        })
        .await
    }

    /// Sends all of `bytes`, unless the client stalls or is killed.
    pub async fn write(
        &mut self,
        mut bytes: &[u8],
        input: &mut Input,
        limits: WriteLimits,
    ) -> io::Result<()> {
        let mut timer = pin!(None);
        let mut moved = 0;
        poll_fn(|context| {
            let unsent = bytes.len();
            if let Poll::Ready(outcome) = self.poll_write_all(&mut bytes, context) {
                return Poll::Ready(outcome);
            }
            moved += unsent - bytes.len();
            while !input.has_ended
                && input.unread().len() < limits.read_ahead_bytes
                && let Poll::Ready(received) = self.poll_read(input, context)
            {
                // Only reading counts as progress, or a trickle of requests could pin files.
                received?;
            }
            if self.handle.poll_killed(context).is_ready() {
                return Poll::Ready(Err(io::ErrorKind::ConnectionAborted.into()));
            }
            if !limits.stall.is_zero() && (timer.is_none() || moved >= PROGRESS_BYTES) {
                timer.set(Some(sleep(limits.stall)));
                moved = 0;
            }
            ready!(
                (timer.as_mut().as_pin_mut()).map_or(Poll::Pending, |timer| timer.poll(context))
            );
            self.server.stats.write_timeouts.add(1);
            let client = &self.handle.peer.address;
            tracing::warn!(client, "dropping a client that is not reading its replies");
            Poll::Ready(Err(io::ErrorKind::TimedOut.into()))
        })
        .await
    }

    /// Ends the connection. Closing a socket that has unread input resets it,
    /// which can destroy the last replies; so input is discarded for as long as
    /// it keeps coming. `expects_input` says that some may still be on its way.
    pub async fn close(mut self, expects_input: bool) {
        let farewell = async {
            self.socket.shutdown().await?;
            let mut discarded = vec![0; 16 << 10];
            let mut is_sending = expects_input
                || tokio::select! {
                    biased;
                    received = self.socket.read(&mut discarded) => received? > 0,
                    () = std::future::ready(()) => false,
                };
            while is_sending {
                is_sending = timeout(LINGER_PAUSE, self.socket.read(&mut discarded)).await?? > 0;
            }
            io::Result::Ok(())
        };
        // The socket closes next, however that went.
        let _ = timeout(LINGER_TIME, farewell).await;
    }

    pub fn poll_read(
        &mut self,
        input: &mut Input,
        context: &mut Context<'_>,
    ) -> Poll<io::Result<usize>> {
        let received = ready!(input.poll_read(&mut self.socket, context))?;
        if received == 0 {
            // The connection may still have replies to send, but must leave the queue at once.
            self.handle.unblock(None);
        }
        self.received_bytes += received as u64;
        self.server.stats.received_bytes.add(received as u64);
        Poll::Ready(Ok(received))
    }

    fn poll_write_all(
        &mut self,
        bytes: &mut &[u8],
        context: &mut Context<'_>,
    ) -> Poll<io::Result<()>> {
        while !bytes.is_empty() {
            let sent = ready!(Pin::new(&mut self.socket).poll_write(context, bytes))?;
            if sent == 0 {
                return Poll::Ready(Err(io::ErrorKind::WriteZero.into()));
            }
            *bytes = &bytes[sent..];
            self.sent_bytes += sent as u64;
            self.server.stats.sent_bytes.add(sent as u64);
        }
        Pin::new(&mut self.socket).poll_flush(context)
    }
}
