//! A follower's side of a relayed connection.
//!
//! Each client has a connection of its own to the leader, and its bytes pass through unread. So no
//! reply can reach another client, and the follower never has to answer for a command that it has
//! passed on: when the leader is gone, it closes the connection.

use std::future::poll_fn;
use std::io;
use std::pin::{Pin, pin};
use std::task::{Context, Poll, ready};
use std::time::Duration;

use tokio::io::{AsyncWrite, AsyncWriteExt};
use tokio::time::sleep;

use super::input::{BUSY_BUFFER_BYTES, Input};
use super::transport::{Socket, Transport, WriteLimits};
use crate::client::replies::ReplyMode;
use crate::commands::Executor;
use crate::replication::{Introduction, LeaderLink, ReplicaSet, Stream};
use crate::state::ClientHandle;

/// How long a leader that has handed over gets to deliver its last replies.
const PARTING_TIME: Duration = Duration::from_millis(300);

/// Holds the client's next request until there is a leader for it, or the store that it needs.
/// Without a link, the request must be tried again here, where it is then either run or refused.
pub async fn find_leader(
    set: &ReplicaSet,
    transport: &mut Transport<impl Socket>,
    input: &mut Input,
    executor: &mut Executor,
    limits: WriteLimits,
) -> io::Result<Option<LeaderLink>> {
    let introduction = introduce(set, executor);
    let (handle, awaits_store) =
        (executor.client.handle.clone(), executor.client.route.awaits_store);
    let linked = async {
        match awaits_store {
            true => set.wait_for_store().await.map(|()| None),
            false => set.link_to_leader(&introduction).await,
        }
    };
    let stopped = poll_fn(|context| {
        // What arrives meanwhile has waited too, and shares this request's fate.
        while !input.has_ended && input.unread().len() < limits.read_ahead_bytes {
            if transport.poll_read(input, context)?.is_pending() {
                break;
            }
        }
        handle.poll_stopping(context).map(io::Result::Ok)
    });
    tokio::select! {
        biased;
        stopped = stopped => stopped.map(|()| None),
        linked = linked => Ok(linked.unwrap_or_else(|problem| {
            executor.client.route.refusal = Some(problem.to_string());
            None
        })),
    }
}

fn introduce(set: &ReplicaSet, executor: &Executor) -> Introduction {
    let client = &executor.client;
    let (peer, profile) = (&client.handle.peer, client.handle.profile());
    let password = client.route.password.as_ref();
    let signed_in = password.map_or(client.anonymous_since, |(_, time)| *time);
    Introduction {
        id: client.handle.id,
        address: peer.address.clone(),
        local_address: peer.local_address.clone(),
        user: client.login.user_name().to_vec(),
        password: password.map(|(hash, _)| set.peers.seal(hash)),
        signed_in_ms: signed_in.elapsed().as_millis().try_into().unwrap_or(u64::MAX),
        is_resp3: executor.reply.is_resp3(),
        database: client.database,
        is_muted: client.replies.is_muted,
        has_replies_off: client.replies.mode == ReplyMode::Off,
        no_evict: profile.no_evict,
        no_touch: profile.no_touch,
        name: profile.name.clone(),
        library_name: profile.library_name.clone(),
        library_version: profile.library_version.clone(),
    }
}

/// Passes `input` and all that follows it to the leader, and the replies back, until the leader
/// closes the connection or is gone.
pub async fn carry(
    set: &ReplicaSet,
    link: LeaderLink,
    transport: &mut Transport<impl Socket>,
    input: Input,
    handle: &ClientHandle,
    limits: WriteLimits,
) -> io::Result<()> {
    handle.profile().is_relayed = true;
    let mut relay =
        Relay { leader: link.stream, requests: input, replies: Input::new(), is_sending: true };
    let parted = async {
        set.link_is_lost(&link.leader, link.term).await;
        sleep(PARTING_TIME).await;
    };
    tokio::select! {
        biased;
        ended = relay.run(transport, handle, limits) => ended,
        () = parted => Ok(()),
    }
}

struct Relay {
    leader: Box<dyn Stream>,
    requests: Input,
    replies: Input,
    /// False once the leader has been told that no more will come, or has stopped listening.
    is_sending: bool,
}

impl Relay {
    /// Each side is read only when the other has taken what came before.
    async fn run(
        &mut self,
        transport: &mut Transport<impl Socket>,
        handle: &ClientHandle,
        limits: WriteLimits,
    ) -> io::Result<()> {
        loop {
            let received = poll_fn(|context| {
                if handle.poll_killed(context).is_ready() {
                    return Poll::Ready(Err(io::ErrorKind::ConnectionAborted.into()));
                }
                // Replies come first, or a flood of requests could use up every turn of this task.
                let received = self.replies.poll_read(&mut self.leader, context);
                if self.is_sending {
                    self.is_sending = self.poll_send(transport, handle, context)?.is_pending();
                }
                received
            });
            let received = received.await?;
            if received == 0 {
                return Ok(());
            }
            transport.write(self.replies.unread(), &mut self.requests, limits).await?;
            self.replies.consume(received);
        }
    }

    /// Passes requests on, and is ready when it never will again. Only the client's failure is an
    /// error: a leader that has stopped listening may have sent replies that are still to be read.
    fn poll_send(
        &mut self,
        transport: &mut Transport<impl Socket>,
        handle: &ClientHandle,
        context: &mut Context<'_>,
    ) -> Poll<io::Result<()>> {
        loop {
            if ready!(self.poll_write_requests(context)).is_err() {
                return Poll::Ready(Ok(()));
            }
            // When this daemon stops, the leader answers what it has, and then closes.
            if self.requests.has_ended || handle.is_stopping() {
                return pin!(self.leader.shutdown()).poll(context).map(|_| Ok(()));
            }
            ready!(transport.poll_read(&mut self.requests, context))?;
        }
    }

    fn poll_write_requests(&mut self, context: &mut Context<'_>) -> Poll<io::Result<()>> {
        let mut leader = Pin::new(&mut self.leader);
        while !self.requests.unread().is_empty() {
            match ready!(leader.as_mut().poll_write(context, self.requests.unread()))? {
                0 => return Poll::Ready(Err(io::ErrorKind::WriteZero.into())),
                sent => self.requests.consume(sent),
            }
        }
        if self.requests.capacity() > BUSY_BUFFER_BYTES {
            self.requests.shrink();
        }
        leader.poll_flush(context)
    }
}
