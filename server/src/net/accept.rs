//! Takes new connections, within the limits on clients and descriptors.

use std::fs::File;
use std::future::poll_fn;
use std::io;
use std::os::fd::{AsFd, AsRawFd};
use std::sync::Arc;
use std::time::Duration;

use rustix::io::Errno;
use socket2::{SockRef, TcpKeepalive};
use tokio::net::{TcpListener, TcpStream, UnixListener, UnixStream};
use tokio::time::{sleep, timeout};

use super::client_slot::ClientSlot;
use super::committer::Committer;
use super::connection;
use super::threads::NetworkThreads;
use super::transport::Socket;
use crate::acl::Source;
use crate::state::{ConnectionSettings, Peer, Server};

pub(super) const RETRY_PAUSE: Duration = Duration::from_millis(50);

/// A bound TCP or Unix socket.
pub trait Listener: Send + Sync + 'static {
    type Stream: AsFd + Send + 'static;

    fn next(&self) -> impl Future<Output = io::Result<Self::Stream>> + Send;

    /// Moves `stream` from the event loop that accepted it to the current one.
    fn register(stream: Self::Stream) -> io::Result<Self::Stream>;

    /// Sets a new connection's socket options, and describes it.
    fn prepare(stream: &Self::Stream, settings: &ConnectionSettings) -> io::Result<Peer>;
}

impl Listener for TcpListener {
    type Stream = TcpStream;

    async fn next(&self) -> io::Result<TcpStream> {
        Ok(self.accept().await?.0)
    }

    fn register(stream: TcpStream) -> io::Result<TcpStream> {
        TcpStream::from_std(stream.into_std()?)
    }

    fn prepare(stream: &TcpStream, settings: &ConnectionSettings) -> io::Result<Peer> {
        stream.set_nodelay(true)?;
        if !settings.tcp_keepalive.is_zero() {
            probe_when_silent(stream, settings.tcp_keepalive)?;
        }
        let address = stream.peer_addr()?;
        Ok(Peer {
            address: address.to_string(),
            local_address: stream.local_addr()?.to_string(),
            descriptor: stream.as_raw_fd(),
            is_unix: false,
            source: address.ip().into(),
        })
    }
}

/// As in Redis, a peer that has vanished is dropped after twice `silence`, in whole seconds.
fn probe_when_silent(socket: &impl AsFd, silence: Duration) -> io::Result<()> {
    const PROBES: u32 = 3;
    let interval = Duration::from_secs((silence / PROBES).as_secs().max(1));
    let probes = TcpKeepalive::new().with_time(silence).with_interval(interval);
    SockRef::from(socket).set_tcp_keepalive(&probes.with_retries(PROBES))
}

impl Listener for UnixListener {
    type Stream = UnixStream;

    async fn next(&self) -> io::Result<UnixStream> {
        Ok(self.accept().await?.0)
    }

    fn register(stream: UnixStream) -> io::Result<UnixStream> {
        UnixStream::from_std(stream.into_std()?)
    }

    fn prepare(stream: &UnixStream, _: &ConnectionSettings) -> io::Result<Peer> {
        let local = stream.local_addr()?;
        let address = format!("{}:0", local.as_pathname().unwrap_or("".as_ref()).display());
        Ok(Peer {
            local_address: address.clone(),
            address,
            descriptor: stream.as_raw_fd(),
            is_unix: true,
            source: Source::UnixSocket,
        })
    }
}

/// Serves the clients of `listener` until shutdown. `upgrade` makes any
/// handshake, such as TLS, and has `auth-timeout` to do it in.
pub async fn accept_loop<L, F, S>(
    server: Arc<Server>,
    threads: &'static NetworkThreads,
    listener: L,
    upgrade: impl Fn(L::Stream) -> F,
) where
    L: Listener,
    F: Future<Output = io::Result<S>> + Send + 'static,
    S: Socket,
{
    // With no descriptor to accept on, clients would hang in the backlog. This spare descriptor is
    // closed for a moment, so that a client can be accepted and told why it is refused.
    let mut spare = File::open("/dev/null").ok();
    let mut is_failing = false;
    loop {
        let accepted = tokio::select! {
            biased;
            () = server.shutdown.requested() => return,
            accepted = listener.next() => accepted,
        };
        match accepted {
            Ok(stream) => {
                is_failing = false;
                // While a standalone daemon replaces its store this client waits here, and later
                // ones wait in the listener's backlog.
                tokio::select! {
                    biased;
                    () = server.store.filled() => {}
                    () = server.shutdown.requested() => return,
                }
                // Clients are listed on the thread that replaces stores and stops the daemon, so
                // that neither can miss one.
                let Some(slot) = admit::<L>(&server, &stream) else { continue };
                let seat = threads.seat();
                match seat.enter(|| L::register(stream)) {
                    Ok(stream) => {
                        let task = serve(slot, threads, seat.committer(), upgrade(stream));
                        seat.spawn(task);
                    }
                    Err(error) => tracing::warn!(%error, "cannot watch a new connection"),
                }
            }
            Err(error) if error.kind() == io::ErrorKind::ConnectionAborted => {}
            Err(error) => {
                if !std::mem::replace(&mut is_failing, true) {
                    tracing::warn!(%error, "cannot accept connections");
                }
                let errno = Errno::from_io_error(&error);
                if !matches!(errno, Some(Errno::MFILE | Errno::NFILE)) || spare.take().is_none() {
                    sleep(RETRY_PAUSE).await;
                } else if let Ok(Ok(stream)) = timeout(Duration::ZERO, listener.next()).await {
                    turn_away(&server, &stream);
                }
                spare = spare.or_else(|| File::open("/dev/null").ok());
            }
        }
    }
}

fn admit<L: Listener>(server: &Arc<Server>, stream: &L::Stream) -> Option<ClientSlot> {
    // This fails only if the client has already gone.
    let peer = L::prepare(stream, &server.settings()).ok()?;
    let Some(handle) = server.clients.admit(peer) else {
        turn_away(server, stream);
        return None;
    };
    server.stats.connections.add(1);
    let server = server.clone();
    Some(ClientSlot { server, handle })
}

pub(super) fn turn_away(server: &Server, stream: &impl AsFd) {
    server.stats.rejected_connections.add(1);
    // This is best effort: the connection closes whether or not the message arrives.
    let _ = SockRef::from(stream).send(b"-ERR max number of clients reached\r\n");
}

async fn serve(
    slot: ClientSlot,
    threads: &NetworkThreads,
    committer: &'static Committer,
    handshake: impl Future<Output = io::Result<impl Socket>>,
) {
    let limit = slot.server.settings().limits.auth_timeout;
    let upgraded = tokio::select! {
        biased;
        upgraded = handshake => upgraded,
        () = sleep(limit), if !limit.is_zero() => Err(io::ErrorKind::TimedOut.into()),
        () = slot.server.shutdown.requested() => return,
        () = poll_fn(|context| slot.handle.poll_killed(context)) => return,
    };
    match upgraded {
        Ok(socket) => connection::serve(&slot, threads, committer, socket, |_| {}).await,
        Err(error) => {
            tracing::debug!(client = slot.handle.peer.address, %error, "no handshake")
        }
    }
}

#[cfg(test)]
mod tests {
    use socket2::{Domain, Socket, Type};

    use super::*;

    #[test]
    fn a_vanished_peer_is_dropped_after_twice_the_keepalive_time() {
        for (seconds, dropped_after) in [(300, 600), (100, 199), (1, 4), (32_767, 65_533)] {
            let socket = Socket::new(Domain::IPV4, Type::STREAM, None).unwrap();
            probe_when_silent(&socket, Duration::from_secs(seconds)).unwrap();
            let probing =
                socket.tcp_keepalive_interval().unwrap() * socket.tcp_keepalive_retries().unwrap();
            assert!(socket.keepalive().unwrap());
            assert_eq!((socket.tcp_keepalive_time().unwrap() + probing).as_secs(), dropped_after);
        }
    }
}
