//! Connections that each carry one client from a follower to the leader.
//!
//! They go to the peer port, so they need no password or certificate of a client's. After the
//! handshake:
//!
//! | From | Bytes |
//! |---|---|
//! | follower | [`MARK`], the length of the introduction in four bytes, and the introduction in JSON |
//! | leader | its verdict, in one byte |
//! | both | the client's requests and the leader's replies, as they are |

use std::io;
use std::time::Duration;

use ring::hmac;
use serde::{Deserialize, Serialize};
use socket2::{SockRef, TcpKeepalive};
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::TcpStream;
use tokio::sync::{Semaphore, mpsc};
use tokio::time::timeout;

use super::handshake::Failure;
use super::{HANDSHAKE_TIME, Peers, Stream, outgoing};
use crate::acl::PasswordHash;

/// It stands where a member's first message has its length, and is too large for one.
pub(super) const MARK: [u8; 4] = *b"RLY\xff";
const MAX_INTRODUCTION_BYTES: u32 = 1 << 20;
/// The clients that may wait to be admitted.
const BACKLOG: usize = 256;

/// A peer port makes room for new handshakes by dropping old ones, so after a failover the clients
/// take turns.
static CALLS: Semaphore = Semaphore::const_new(8);

/// What the leader must know of a connection to carry on with it.
#[derive(Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Introduction {
    pub id: u64,
    pub address: String,
    pub local_address: String,
    pub user: Vec<u8>,
    /// The [sealed](Peers::seal) password, if the client has signed in.
    pub password: Option<Vec<u8>>,
    /// How long ago the client signed in, or else connected.
    pub signed_in_ms: u64,
    pub is_resp3: bool,
    pub database: usize,
    /// Whether CLIENT REPLY has muted the first request, and whether also those after it.
    pub is_muted: bool,
    pub has_replies_off: bool,
    pub no_evict: bool,
    pub no_touch: bool,
    pub name: String,
    pub library_name: String,
    pub library_version: String,
}

/// Why a member does not take a client. None of the client's commands has reached it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Rejection {
    #[error("it does not lead")]
    NotLeader = 1,
    #[error("it has too many clients")]
    Full = 2,
    #[error("it does not accept the user or the password")]
    Stranger = 3,
}

const ACCEPTED: u8 = 0;

#[derive(Debug, thiserror::Error)]
pub enum RelayError {
    #[error(transparent)]
    Rejected(Rejection),
    #[error("{0}")]
    Unreachable(String),
}

/// A client that a follower has brought, and that waits for the verdict.
pub struct Arrival {
    pub introduction: Introduction,
    stream: Box<dyn Stream>,
}

impl Arrival {
    pub async fn accept(mut self) -> io::Result<Box<dyn Stream>> {
        self.answer(ACCEPTED).await.map(|()| self.stream)
    }

    pub async fn reject(mut self, rejection: Rejection) {
        // The follower takes a closed connection for a refusal too.
        let _ = self.answer(rejection as u8).await;
    }

    async fn answer(&mut self, verdict: u8) -> io::Result<()> {
        self.stream.write_u8(verdict).await?;
        self.stream.flush().await
    }
}

impl Peers {
    /// Opens a connection on which the member at `address` serves the client.
    pub async fn relay(
        &self,
        address: &str,
        introduction: &Introduction,
    ) -> Result<Box<dyn Stream>, RelayError> {
        let called = async {
            let _turn = CALLS.acquire().await;
            let (mut stream, _) = outgoing::connect(self, address).await?;
            let text = serde_json::to_vec(introduction).map_err(io::Error::other)?;
            let length = u32::try_from(text.len()).map_err(io::Error::other)?;
            stream.write_all(&[&MARK[..], &length.to_le_bytes(), &text].concat()).await?;
            stream.flush().await?;
            Ok::<_, Failure>((stream.read_u8().await?, stream))
        };
        let (verdict, stream) =
            called.await.map_err(|failure| RelayError::Unreachable(failure.to_string()))?;
        if verdict == ACCEPTED {
            return Ok(stream);
        }
        let known =
            [Rejection::Full, Rejection::Stranger].into_iter().find(|it| *it as u8 == verdict);
        Err(RelayError::Rejected(known.unwrap_or(Rejection::NotLeader)))
    }

    /// The clients that followers bring. Only the first caller gets any.
    pub fn arrivals(&self) -> mpsc::Receiver<Arrival> {
        let (sender, receiver) = mpsc::channel(BACKLOG);
        self.arrivals.get_or_init(|| sender);
        receiver
    }

    /// Stands for a password between members. The key keeps someone who reads their traffic from
    /// testing guesses against it.
    pub fn seal(&self, password: &PasswordHash) -> Vec<u8> {
        let text = format!("password {password}");
        hmac::sign(&self.credentials().key, text.as_bytes()).as_ref().to_vec()
    }
}

/// Reads the introduction that follows the mark, and passes the client on.
pub(super) async fn receive(peers: &Peers, mut stream: Box<dyn Stream>) -> io::Result<()> {
    let read = async {
        let length = stream.read_u32_le().await?;
        if length > MAX_INTRODUCTION_BYTES {
            return Err(io::Error::other("an introduction is too large"));
        }
        let mut text = vec![0; length as usize];
        stream.read_exact(&mut text).await?;
        Ok(serde_json::from_slice(&text)?)
    };
    let introduction = timeout(HANDSHAKE_TIME, read).await??;
    let arrivals = peers.arrivals.get().ok_or(io::ErrorKind::NotConnected)?;
    let sent = arrivals.send(Arrival { introduction, stream }).await;
    sent.or(Err(io::ErrorKind::NotConnected.into()))
}

/// A relayed connection has no pulse. Without probes, the blocked reads of a follower that has
/// vanished would go on taking entries.
pub(super) fn probe_when_silent(socket: &TcpStream) -> io::Result<()> {
    let probes = TcpKeepalive::new().with_time(Duration::from_secs(5));
    let probes = probes.with_interval(Duration::from_secs(2)).with_retries(3);
    SockRef::from(socket).set_tcp_keepalive(&probes)
}
