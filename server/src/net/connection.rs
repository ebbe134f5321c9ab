//! One connection's loop: execute, wait for the commit, reply, wait for more.

use std::future::poll_fn;
use std::io;
use std::time::{Duration, Instant};

use tokio::task::yield_now;

use super::client_slot::ClientSlot;
use super::committer::Committer;
use super::input::{BUSY_BUFFER_BYTES, Input};
use super::pipeline::{Pause, Pipeline};
use super::threads::NetworkThreads;
use super::transport::{Socket, Transport, Wake, WriteLimits};
use super::{offload, postponed, relay};
use crate::client::ErrandOutcome;
use crate::commands::Executor;
use crate::protocol::reply::Remainder;
use crate::replication::Debt;
use crate::resp::Encoder;
use crate::state::{ClientEvent, ClientHandle, Server};

/// How much of a long reply is encoded at a time.
const CHUNK_BYTES: usize = 256 << 10;
/// Buffers over this size are freed when their connection has been idle for `IDLE_BUFFER_TIME`.
const IDLE_BUFFER_BYTES: usize = 32 << 10;
const IDLE_BUFFER_TIME: Duration = Duration::from_secs(2);

/// Serves a client until either side ends the connection. `prepare` may set its state first.
pub async fn serve(
    ClientSlot { server, handle }: &ClientSlot,
    threads: &NetworkThreads,
    committer: &'static Committer,
    socket: impl Socket,
    prepare: impl FnOnce(&mut Executor),
) {
    let mut transport = Transport::new(socket, server.clone(), handle.clone());
    let outcome = match Executor::new(server.clone(), handle.clone()) {
        Ok(mut executor) => {
            prepare(&mut executor);
            converse(&mut transport, threads, committer, Box::new(Pipeline::new(executor))).await
        }
        Err(error) => Err(io::Error::other(error)),
    };
    match outcome {
        Ok(Ending { linger }) => transport.close(linger && !handle.is_killed()).await,
        Err(error) => tracing::debug!(client = handle.peer.address, %error, "connection lost"),
    }
}

struct Ending {
    /// Whether the client may still be sending, with replies yet to read.
    linger: bool,
}

async fn converse(
    transport: &mut Transport<impl Socket>,
    threads: &NetworkThreads,
    committer: &Committer,
    mut pipeline: Box<Pipeline>,
) -> io::Result<Ending> {
    let hold = pipeline.executor.server.replica_set.as_ref().map(|set| set.hold.clone());
    let (mut debt, mut has_put_off_replies) = (None, false);
    loop {
        debt = debt.or_else(|| hold.as_ref().map(|hold| hold.owe()));
        let mut pause = pipeline.run();
        if pause == Pause::NeedsThread {
            (pipeline, pause) = run_on_blocking_thread(pipeline).await?;
        }
        // Whoever stops a writer and then looks at its data must find all that it has written.
        if std::mem::take(&mut pipeline.executor.client.has_revoked) {
            threads.finish_batches().await;
        }
        if pause == Pause::SliceOver {
            yield_now().await;
            continue;
        }
        if pause == Pause::Queued {
            pipeline.executor.wait_in_queue().await;
            continue;
        }
        if pause == Pause::Blocked && pipeline.input.has_ended {
            // Sending takes a while, and nothing may be popped for this client meanwhile.
            pipeline.executor.client.handle.unblock(None);
        }
        // A WAIT behind a write is usually over once that write is committed, and both replies
        // can then share a packet. They are put off only once, so that none waits for long.
        if std::mem::take(&mut pipeline.executor.client.awaits_copies)
            && !has_put_off_replies
            && wait_for_commit(committer, &mut pipeline.executor).await.is_ok()
            && pipeline.executor.client.handle.is_wait_over()
        {
            has_put_off_replies = true;
            continue;
        }
        has_put_off_replies = false;
        send_replies(transport, committer, &mut pipeline, debt.take()).await?;
        match pause {
            Pause::Close => {
                let executor = &pipeline.executor;
                let linger = !executor.client.is_closing || !pipeline.input.unread().is_empty();
                return Ok(Ending { linger });
            }
            Pause::NeedsInput | Pause::Blocked => {
                if !wait(transport, committer, &mut pipeline).await? {
                    return Ok(Ending { linger: false });
                }
            }
            Pause::Errand => run_errand(transport, &mut pipeline).await?,
            Pause::Held => {
                let Executor { server, client, .. } = &pipeline.executor;
                wait_out_hold(server, &client.handle).await;
            }
            Pause::Postponed => {
                if !Box::pin(postponed::wait(transport, &mut pipeline)).await? {
                    return Ok(Ending { linger: false });
                }
            }
            Pause::NeedsLeader => match Box::pin(pass_on(transport, pipeline)).await? {
                Some(kept) => pipeline = kept,
                None => return Ok(Ending { linger: true }),
            },
            _ => yield_now().await,
        }
    }
}

/// Relays the rest of the connection to the leader, or else gives the pipeline back.
async fn pass_on(
    transport: &mut Transport<impl Socket>,
    mut pipeline: Box<Pipeline>,
) -> io::Result<Option<Box<Pipeline>>> {
    let Some(set) = pipeline.executor.server.replica_set.clone() else { return Ok(Some(pipeline)) };
    let limits = write_limits(&pipeline);
    let (input, executor) = (&mut pipeline.input, &mut pipeline.executor);
    let Some(link) = relay::find_leader(&set, transport, input, executor, limits).await? else {
        return Ok(Some(pipeline));
    };
    let (input, handle) = (std::mem::replace(input, Input::new()), executor.client.handle.clone());
    drop(pipeline);
    relay::carry(&set, link, transport, input, &handle, limits).await.map(|()| None)
}

async fn run_errand(
    transport: &mut Transport<impl Socket>,
    pipeline: &mut Pipeline,
) -> io::Result<()> {
    let Some(errand) = pipeline.executor.client.errand.take() else { return Ok(()) };
    let mut reply = Encoder::default();
    match errand.await {
        ErrandOutcome::Done => reply.ok(),
        ErrandOutcome::Refused(line) => {
            pipeline.executor.server.stats.count_error(line.as_bytes());
            reply.error(line.as_bytes());
        }
        ErrandOutcome::Muted => return Ok(()),
        ErrandOutcome::Unknown => return Err(io::Error::other("the outcome is unknown")),
    }
    let limits = write_limits(pipeline);
    transport.write(reply.as_bytes(), &mut pipeline.input, limits).await
}

/// Waits until commands may start again, or the connection is told to close.
async fn wait_out_hold(server: &Server, handle: &ClientHandle) {
    let Some(set) = &server.replica_set else { return };
    tokio::select! {
        () = set.hold.ended() => {}
        () = poll_fn(|context| handle.poll_stopping(context)) => {}
    }
}

fn write_limits(pipeline: &Pipeline) -> WriteLimits {
    WriteLimits {
        stall: pipeline.executor.client.settings.limits.client_write_timeout,
        read_ahead_bytes: pipeline.limits().request_bytes,
    }
}

async fn run_on_blocking_thread(mut pipeline: Box<Pipeline>) -> io::Result<(Box<Pipeline>, Pause)> {
    let holds_transaction = pipeline.executor.client.is_in_transaction();
    let work = move || {
        pipeline.executor.set_on_network_thread(false);
        let pause = pipeline.run();
        pipeline.executor.set_on_network_thread(true);
        (pipeline, pause)
    };
    if holds_transaction { offload::run_at_once(work).await } else { offload::run(work).await }
}

/// Waits for the commit, then sends the replies. All replies and messages leave through here, so
/// none can show anything that is not durable.
async fn send_replies(
    transport: &mut Transport<impl Socket>,
    committer: &Committer,
    pipeline: &mut Pipeline,
    debt: Option<Debt>,
) -> io::Result<()> {
    let limits = write_limits(pipeline);
    let (input, executor) = (&mut pipeline.input, &mut pipeline.executor);
    let committed = match executor.server.replica_set {
        // Nothing has run on a store.
        Some(_) if executor.client.route.lacks_store => Ok(()),
        _ => wait_for_commit(committer, executor).await,
    };
    if (executor.client.handle.is_killed() && !executor.server.store.is_open())
        || (executor.has_lost_store() && (committed.is_err() || !executor.reply.is_empty()))
    {
        // An error would say that a command did not happen, and any other reply that it did.
        // Neither is known until the next store is open.
        return Err(io::Error::other("the store is being replaced"));
    }
    if let Err(failure) = committed {
        let mut refusal = Encoder::default();
        refusal.error(format!("ERR {failure}").as_bytes());
        transport.write(refusal.as_bytes(), input, limits).await?;
        return Err(io::Error::other(failure));
    }
    executor.publish_committed();

    let remainder = executor.reply.split_at_gap();
    // A handover does not wait for a client that is slow to read.
    drop(debt);
    transport.write(executor.reply.as_bytes(), input, limits).await?;
    executor.reply.truncate(0);
    if let Some(remainder) = remainder {
        stream_remainder(transport, remainder, input, limits).await?;
    }
    if pipeline.buffer_bytes() > BUSY_BUFFER_BYTES && pipeline.input.unread().is_empty() {
        pipeline.shrink_buffers();
    }
    Ok(())
}

/// Waits for everything that the replies so far could show.
async fn wait_for_commit(committer: &Committer, executor: &mut Executor) -> thalweg::Result<()> {
    let (server, commit) = (&executor.server, executor.commit());
    let began = (!commit.is_done()).then(Instant::now);
    let committed = match server.replica_set {
        // The set gathers commits into rounds itself, and keeps several of them in flight.
        Some(_) => commit.await,
        None => committer.wait(commit).await,
    };
    began.inspect(|began| server.stats.commit_waits.record(began.elapsed()));
    committed
}

/// Encodes and sends the rest of a long reply. Part of it has been sent already, so a failure
/// cannot be reported as an error and closes the connection instead.
async fn stream_remainder(
    transport: &mut Transport<impl Socket>,
    mut remainder: Remainder,
    input: &mut Input,
    limits: WriteLimits,
) -> io::Result<()> {
    let mut chunk = Encoder::default();
    loop {
        let filled;
        (remainder, chunk, filled) = offload::run(move || {
            chunk.truncate(0);
            let filled = remainder.fill(&mut chunk, CHUNK_BYTES);
            (remainder, chunk, filled)
        })
        .await?;
        let has_more = filled.map_err(|error| {
            tracing::error!(%error, "a long reply failed midway");
            io::Error::other(error)
        })?;
        transport.write(chunk.as_bytes(), input, limits).await?;
        if !has_more {
            return Ok(());
        }
    }
}

/// Waits until there is something to execute, or returns false if the
/// connection should end. A blocked client's socket is still read, so that one
/// that has gone leaves the queue of readers at once.
async fn wait(
    transport: &mut Transport<impl Socket>,
    committer: &Committer,
    pipeline: &mut Pipeline,
) -> io::Result<bool> {
    let is_signing_in = pipeline.executor.client.sign_in.is_waiting();
    let is_blocked = pipeline.executor.client.is_blocked || is_signing_in;
    loop {
        let give_up = give_up_time(&pipeline.executor);
        if pipeline.input.is_fresh && !is_blocked {
            // A stream of requests must not put off the deadline to authenticate.
            return Ok(give_up.is_none_or(|time| pipeline.executor.clock() < time));
        }
        if pipeline.input.has_ended {
            return Ok(false);
        }
        if pipeline.input.unread().len() > pipeline.limits().request_bytes && is_blocked {
            pipeline.executor.server.stats.input_overflows.add(1);
            return Err(io::Error::other("over client-query-buffer-limit while blocked"));
        }
        update_profile(transport, pipeline);
        let shrink = (pipeline.buffer_bytes()
            > IDLE_BUFFER_BYTES + 2 * pipeline.input.unread().len())
        .then(|| Instant::now() + IDLE_BUFFER_TIME);
        let deadline = give_up.into_iter().chain(shrink).min();
        let wake = tokio::select! {
            biased;
            () = pipeline.executor.client.sign_in.wait(), if is_signing_in => return Ok(true),
            wake = transport.wait(&mut pipeline.input, deadline) => wake?,
        };
        match wake {
            Wake::Input => {}
            Wake::Deadline if deadline == give_up => return Ok(is_blocked),
            Wake::Deadline => pipeline.shrink_buffers(),
            Wake::Event(ClientEvent::Unblocked) => return Ok(true),
            Wake::Event(ClientEvent::Close) => return Ok(false),
            Wake::Event(ClientEvent::Recheck) => pipeline.recheck_access(),
            Wake::Event(ClientEvent::Messages) => {
                pipeline.executor.write_messages();
                send_replies(transport, committer, pipeline, None).await?;
            }
        }
    }
}

/// When a blocked read times out, or else when the connection does.
fn give_up_time(executor: &Executor) -> Option<Instant> {
    let client = &executor.client;
    let after =
        |start: Instant, limit: Duration| start.checked_add(limit).filter(|_| !limit.is_zero());
    if client.is_blocked {
        client.handle.blocked_until().flatten()
    } else if client.sign_in.is_waiting() {
        // A delayed sign-in never times out. If it did, guessers ahead of it in the throttle's
        // queue could lock a user out.
        None
    } else if !client.login.is_authenticated() {
        after(client.anonymous_since, client.settings.limits.auth_timeout)
    } else if !client.is_listening() {
        after(executor.clock(), client.settings.limits.timeout)
    } else {
        None
    }
}

fn update_profile(transport: &Transport<impl Socket>, pipeline: &Pipeline) {
    let mut profile = pipeline.executor.client.handle.profile();
    profile.received_bytes = transport.received_bytes;
    profile.sent_bytes = transport.sent_bytes;
    profile.input_bytes = pipeline.input.unread().len();
    profile.input_capacity = pipeline.input.capacity();
    profile.reply_capacity = pipeline.executor.reply.capacity();
    profile.reply_bytes = pipeline.executor.reply.len();
}
