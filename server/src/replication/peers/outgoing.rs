//! Connecting to a peer, and connecting again.

use std::future::poll_fn;
use std::io;
use std::net::SocketAddr;
use std::sync::Arc;
use std::time::Duration;

use thalweg::replication::Lane;
use tokio::net::{TcpStream, lookup_host};
use tokio::time::{sleep, timeout};

use super::handshake::{self, Failure};
use super::outbox::Outbox;
use super::{HANDSHAKE_TIME, Peers, SILENCE, Stream};
use crate::config::Address;

/// The kernel would wait ever longer between its own attempts, and so be late to notice that a
/// partition has healed.
const CONNECT_TIME: Duration = Duration::from_secs(1);
const RETRY_PAUSE: Duration = Duration::from_millis(50);

/// Connects whenever `outbox` has messages and no connection, until it falls out of use.
pub(super) async fn keep_connected(
    peers: Arc<Peers>,
    address: String,
    lane: Lane,
    outbox: Arc<Outbox>,
) {
    // The other lanes would only repeat the news.
    let is_reported = lane == Lane::Control;
    while !peers.retire(&address, lane, &outbox) {
        if timeout(SILENCE, poll_fn(|context| outbox.poll_has_messages(context))).await.is_err() {
            continue;
        }
        let ended = match connect(&peers, &address).await {
            Ok((stream, target)) => {
                if outbox.connect(stream, target).is_some() && is_reported {
                    tracing::info!("connected to the peer {address}");
                }
                carry(&outbox).await
            }
            Err(failure) => Err(failure),
        };
        outbox.disconnect(ended.as_ref().err().map(Failure::to_string));
        if let Err(failure) = ended {
            if is_reported {
                peers.complaints.warn(format!("cannot reach the peer {address}: {failure}"));
            }
            sleep(RETRY_PAUSE).await;
        }
    }
}

async fn carry(outbox: &Outbox) -> Result<(), Failure> {
    while !outbox.is_unused() {
        let pulse = timeout(SILENCE, poll_fn(|context| outbox.poll_pulse(context)));
        pulse.await.or(Err(Failure::TimedOut))??;
    }
    Ok(())
}

/// Goes where the control lane is connected. A failover needs new connections, for the new leader's
/// entries and for relayed clients, and one query that a name server drops would delay them by 5 s.
///
/// Otherwise the name is resolved, since a member that is started again may have moved. The
/// resolver has its own time limits, and may need them all to get past a dead name server.
pub(super) async fn connect(
    peers: &Peers,
    address: &str,
) -> Result<(Box<dyn Stream>, SocketAddr), Failure> {
    let Address { host, port } = Address::parse(address).ok_or(Failure::NotAPeer)?;
    let targets = match peers.target_of(address) {
        Some(target) => vec![target],
        None => lookup_host((host.as_str(), port)).await?.collect(),
    };
    let credentials = peers.credentials();
    let mut failure = Failure::Io(io::Error::other("its name has no address"));
    for target in targets {
        if !credentials.are_protective && !target.ip().to_canonical().is_loopback() {
            failure = Failure::Unprotected;
            continue;
        }
        match timeout(CONNECT_TIME, TcpStream::connect(target)).await {
            Ok(Ok(socket)) => {
                let proven = timeout(HANDSHAKE_TIME, async {
                    socket.set_nodelay(true)?;
                    let mut stream: Box<dyn Stream> = match &credentials.tls {
                        Some(tls) => Box::new(tls.connect(&host, socket).await?),
                        None => Box::new(socket),
                    };
                    handshake::call(&mut stream, &credentials.key, address).await?;
                    Ok((stream, target))
                });
                return proven.await.unwrap_or(Err(Failure::TimedOut));
            }
            Ok(Err(error)) => failure = error.into(),
            Err(_) => failure = Failure::TimedOut,
        }
    }
    Err(failure)
}

#[cfg(test)]
mod tests {
    use std::net::TcpListener;

    use tokio::io::duplex;

    use super::*;
    use crate::replication::peers::Credentials;

    #[tokio::test]
    async fn a_name_is_resolved_only_while_the_control_lane_is_down() {
        // One peer answers at two ports, and its name leads to the first.
        let listeners = [(); 2].map(|()| TcpListener::bind("127.0.0.1:0").unwrap());
        let [named, connected] = listeners.each_ref().map(|it| it.local_addr().unwrap());
        let name = named.to_string();
        let start = || Peers::start(&Address::parse(&name).unwrap(), Credentials::new(None, None));
        let (caller, peer) = (start().unwrap(), start().unwrap());
        for listener in listeners {
            listener.set_nonblocking(true).unwrap();
            peer.listen(listener).unwrap();
        }
        let control = Arc::new(Outbox::new(Lane::Control));
        caller.outboxes.lock().insert(Lane::Control, [(name.clone(), control.clone())].into());

        control.connect(Box::new(duplex(1).0), connected);
        assert_eq!(connect(&caller, &name).await.unwrap().1, connected);
        control.disconnect(None);
        assert_eq!(connect(&caller, &name).await.unwrap().1, named);
    }
}
