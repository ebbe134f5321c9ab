//! Accepting peers, and passing their messages to the member.

use std::collections::VecDeque;
use std::io;
use std::net::IpAddr;
use std::sync::Arc;
use std::time::Duration;

use thalweg::replication::{BadMessage, MAX_MESSAGE_BYTES};
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::{TcpListener, TcpStream};
use tokio::task::{JoinHandle, spawn_blocking, yield_now};
use tokio::time::{Instant, MissedTickBehavior, interval, sleep, timeout};

use super::handshake::{self, Failure};
use super::{HANDSHAKE_TIME, PULSE, Peers, SILENCE, Stream, relay};

/// Beyond this many, a new caller displaces the one that has been proving itself for longest. So
/// connections that say nothing can neither use up descriptors nor keep the members out.
const MAX_HANDSHAKES: usize = 64;
const RETRY_PAUSE: Duration = Duration::from_millis(50);
const READ_BYTES: usize = 64 << 10;
/// A larger message is decoded on another thread, so that it does not delay heartbeats. Its
/// buffer is not kept either.
const LARGE_BYTES: usize = 4 << 20;

pub(super) async fn accept_loop(peers: Arc<Peers>, listener: TcpListener) {
    let mut handshakes = VecDeque::<JoinHandle<()>>::new();
    loop {
        match listener.accept().await {
            Ok((socket, from)) => {
                handshakes.retain(|it| !it.is_finished());
                if handshakes.len() >= MAX_HANDSHAKES {
                    handshakes.pop_front().inspect(JoinHandle::abort);
                }
                handshakes.push_back(tokio::spawn(admit(peers.clone(), socket, from.ip())));
            }
            Err(error) => {
                peers.complaints.warn(format!("cannot accept peers: {error}"));
                sleep(RETRY_PAUSE).await;
            }
        }
    }
}

async fn admit(peers: Arc<Peers>, socket: TcpStream, from: IpAddr) {
    let credentials = peers.credentials();
    let proven = timeout(HANDSHAKE_TIME, async {
        socket.set_nodelay(true)?;
        relay::probe_when_silent(&socket)?;
        let mut stream: Box<dyn Stream> = match &credentials.tls {
            Some(tls) => Box::new(tls.accept(socket).await?),
            None => Box::new(socket),
        };
        handshake::answer(&mut stream, &credentials.key, &peers.own_address).await.map(|()| stream)
    });
    match proven.await.unwrap_or(Err(Failure::TimedOut)) {
        Ok(stream) => drop(tokio::spawn(async move {
            if let Err(error) = receive(&peers, stream, from).await {
                tracing::debug!(%from, %error, "a peer's connection ended");
            }
        })),
        // A health check connects and leaves.
        Err(Failure::Closed) => {}
        Err(failure) => peers.complaints.warn(format!("refused a peer at {from}: {failure}")),
    }
}

async fn receive(peers: &Arc<Peers>, mut stream: Box<dyn Stream>, from: IpAddr) -> io::Result<()> {
    // A member connects only when it has something to send, so these bytes come at once.
    let mut first = [0; 4];
    timeout(SILENCE, stream.read_exact(&mut first)).await??;
    if first == relay::MARK {
        return relay::receive(peers, stream).await;
    }
    let mut input = deliver_whole_messages(peers, first.to_vec(), from).await?;
    let mut pulses = interval(PULSE);
    pulses.set_missed_tick_behavior(MissedTickBehavior::Delay);
    let mut heard_at = Instant::now();
    loop {
        // The buffer grows with the bytes that arrive, never by the length that is claimed.
        input.reserve(READ_BYTES);
        tokio::select! {
            biased;
            _ = pulses.tick() => {
                let pulse = async { stream.write_u8(0).await.and(stream.flush().await) };
                timeout(SILENCE, pulse).await??;
                if heard_at.elapsed() > SILENCE {
                    return Err(io::ErrorKind::TimedOut.into());
                }
            }
            read = stream.read_buf(&mut input) => {
                if read? == 0 {
                    return Ok(());
                }
                input = deliver_whole_messages(peers, input, from).await?;
                heard_at = Instant::now();
                if input.len() > LARGE_BYTES {
                    yield_now().await;
                }
            }
        }
    }
}

/// Returns the buffer with the bytes that are left.
async fn deliver_whole_messages(
    peers: &Arc<Peers>,
    mut input: Vec<u8>,
    from: IpAddr,
) -> io::Result<Vec<u8>> {
    let mut start = 0;
    while let Some((length, rest)) = input[start..].split_first_chunk() {
        let length = u32::from_le_bytes(*length) as usize;
        if length > MAX_MESSAGE_BYTES {
            return Err(refuse(peers, from, &BadMessage::Malformed("it is too large")));
        }
        if length > rest.len() {
            break;
        }
        let message = start + 4..start + 4 + length;
        start = message.end;
        if length > LARGE_BYTES {
            let (peers, rest) = (peers.clone(), input[start..].to_vec());
            spawn_blocking(move || deliver(&peers, &input[message], from)).await??;
            (input, start) = (rest, 0);
        } else if length > 0 {
            deliver(peers, &input[message], from)?;
        }
    }
    input.drain(..start);
    Ok(input)
}

fn deliver(peers: &Peers, message: &[u8], from: IpAddr) -> io::Result<()> {
    let member = peers.member.read().upgrade();
    match member.map_or(Ok(()), |member| member.receive(message)) {
        Ok(()) => Ok(()),
        // The member has ignored it. It still hears such a node's greetings, so that it can tell
        // an operator why that node cannot be added.
        Err(bad @ BadMessage::OtherSet(_)) => {
            peers.complaints.warn(format!("ignoring a peer: {bad}"));
            Ok(())
        }
        Err(bad) => Err(refuse(peers, from, &bad)),
    }
}

fn refuse(peers: &Peers, from: IpAddr, bad: &BadMessage) -> io::Error {
    peers.complaints.warn(format!("dropped the peer at {from}: {bad}"));
    io::ErrorKind::InvalidData.into()
}
