//! The messages that wait for one peer in one lane, and the connection that takes them.

use std::collections::VecDeque;
use std::io::{self, IoSlice};
use std::net::SocketAddr;
use std::pin::Pin;
use std::task::{Context, Poll, Waker, ready};
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use thalweg::replication::Lane;
use tokio::io::{AsyncRead, AsyncWrite, ReadBuf};

use super::Stream;

/// A peer to which nothing has been sent for this long has left the set, or this member no longer
/// leads it.
const UNUSED_TIME: Duration = Duration::from_secs(60);
/// A larger message is left to the peer thread, since the sender holds the member's lock.
const DIRECT_BYTES: usize = 256 << 10;
/// What a message costs in the queue, besides its bytes.
const OVERHEAD_BYTES: usize = 64;
/// After writing this much, the peer thread gives the other lanes a turn.
const TURN_BYTES: usize = 1 << 20;
const FRAMES_PER_WRITE: usize = 32;

pub(super) struct Outbox(Mutex<Queue>);

struct Queue {
    frames: VecDeque<Frame>,
    /// How much of the first frame has been written.
    written: usize,
    bytes: usize,
    limit: usize,
    last_push: Instant,
    stream: Option<Box<dyn Stream>>,
    /// Where that connection leads.
    target: Option<SocketAddr>,
    /// Wakes the task that looks after the connection.
    keeper: Waker,
    problem: Option<String>,
}

struct Frame {
    length: [u8; 4],
    message: Vec<u8>,
}

impl Outbox {
    pub fn new(lane: Lane) -> Self {
        let limit = match lane {
            Lane::Control => 1 << 20,
            Lane::Entries => 32 << 20,
            Lane::Files => 16 << 20,
        };
        Self(Mutex::new(Queue {
            frames: VecDeque::new(),
            written: 0,
            bytes: 0,
            limit,
            last_push: Instant::now(),
            stream: None,
            target: None,
            keeper: Waker::noop().clone(),
            problem: None,
        }))
    }

    /// Drops `message` if the queue is full. One with any room takes a message of any size, or a
    /// large commit could never pass.
    pub fn push(&self, message: Vec<u8>) {
        let mut queue = self.0.lock();
        queue.last_push = Instant::now();
        let (was_empty, is_small) = (queue.frames.is_empty(), message.len() <= DIRECT_BYTES);
        if queue.bytes >= queue.limit {
            return;
        }
        queue.add(message);
        if was_empty {
            // If the socket is full, it wakes the keeper once it has room.
            let keeper = queue.keeper.clone();
            let written = (is_small && queue.stream.is_some())
                .then(|| queue.poll_write(&mut Context::from_waker(&keeper)));
            if matches!(written, None | Some(Poll::Ready(Err(_)))) {
                keeper.wake();
            }
        }
    }

    pub fn poll_has_messages(&self, context: &Context<'_>) -> Poll<()> {
        let mut queue = self.0.lock();
        queue.keeper.clone_from(context.waker());
        if queue.frames.is_empty() { Poll::Pending } else { Poll::Ready(()) }
    }

    /// Returns the problem that this ends, if there was one.
    pub fn connect(&self, stream: Box<dyn Stream>, target: SocketAddr) -> Option<String> {
        let mut queue = self.0.lock();
        (queue.stream, queue.target) = (Some(stream), Some(target));
        queue.problem.take()
    }

    /// Drops the connection and the messages. The member sends again what still matters.
    pub fn disconnect(&self, problem: Option<String>) {
        let mut queue = self.0.lock();
        (queue.stream, queue.target, queue.problem) = (None, None, problem);
        (queue.frames, queue.written, queue.bytes) = (VecDeque::new(), 0, 0);
    }

    /// Writes what waits, until the peer's next pulse arrives.
    pub fn poll_pulse(&self, context: &mut Context<'_>) -> Poll<io::Result<()>> {
        let mut queue = self.0.lock();
        queue.keeper.clone_from(context.waker());
        let _is_drained = queue.poll_write(context)?;
        let stream = queue.stream.as_mut().ok_or(io::ErrorKind::NotConnected)?;
        let mut pulses = [0; 64];
        let mut pulses = ReadBuf::new(&mut pulses);
        ready!(Pin::new(stream).poll_read(context, &mut pulses))?;
        if pulses.filled().is_empty() {
            return Poll::Ready(Err(io::ErrorKind::UnexpectedEof.into()));
        }
        if queue.frames.is_empty() {
            queue.add(Vec::new());
        }
        Poll::Ready(Ok(()))
    }

    pub fn is_unused(&self) -> bool {
        let queue = self.0.lock();
        queue.last_push.elapsed() > UNUSED_TIME
            && queue.frames.iter().all(|it| it.message.is_empty())
    }

    pub fn target(&self) -> Option<SocketAddr> {
        self.0.lock().target
    }

    pub fn problem(&self) -> Option<String> {
        self.0.lock().problem.clone()
    }
}

impl Queue {
    fn add(&mut self, message: Vec<u8>) {
        if let Ok(length) = u32::try_from(message.len()) {
            self.bytes += message.len() + OVERHEAD_BYTES;
            self.frames.push_back(Frame { length: length.to_le_bytes(), message });
        }
    }

    fn poll_write(&mut self, context: &mut Context<'_>) -> Poll<io::Result<()>> {
        let mut stream = Pin::new(self.stream.as_mut().ok_or(io::ErrorKind::NotConnected)?);
        let mut moved = 0;
        while !self.frames.is_empty() {
            if moved >= TURN_BYTES {
                context.waker().wake_by_ref();
                return Poll::Pending;
            }
            let mut slices = [IoSlice::new(&[]); 2 * FRAMES_PER_WRITE];
            let parts = self.frames.iter().flat_map(|it| [&it.length[..], &it.message]);
            let count =
                slices.iter_mut().zip(parts).map(|(it, part)| *it = IoSlice::new(part)).count();
            let mut unwritten = &mut slices[..count];
            IoSlice::advance_slices(&mut unwritten, self.written);
            match ready!(stream.as_mut().poll_write_vectored(context, unwritten))? {
                0 => return Poll::Ready(Err(io::ErrorKind::WriteZero.into())),
                written => (self.written, moved) = (self.written + written, moved + written),
            }
            let size = |frame: &Frame| frame.length.len() + frame.message.len();
            while let Some(frame) = self.frames.pop_front_if(|it| size(it) <= self.written) {
                self.written -= size(&frame);
                self.bytes -= frame.message.len() + OVERHEAD_BYTES;
            }
        }
        stream.poll_flush(context)
    }
}

#[cfg(test)]
mod tests {
    use std::future::poll_fn;

    use tokio::io::{AsyncReadExt, duplex};

    use super::*;

    #[tokio::test]
    async fn a_slow_peer_gets_whole_messages_in_order_and_loses_those_past_the_limit() {
        let (outbox, (near, mut far)) = (Outbox::new(Lane::Control), duplex(1001));
        outbox.connect(Box::new(near), ([127, 0, 0, 1], 0).into());
        (0..100).for_each(|number| outbox.push(vec![number; 100_000]));
        assert_eq!(outbox.0.lock().frames.len(), 11);
        let read = async {
            for number in 0..11 {
                let mut message = vec![0; far.read_u32_le().await.unwrap() as usize];
                far.read_exact(&mut message).await.unwrap();
                assert!(message == vec![number; 100_000]);
            }
        };
        tokio::select! {
            () = read => {}
            ended = poll_fn(|context| outbox.poll_pulse(context)) => panic!("{ended:?}"),
        }
        assert_eq!(outbox.0.lock().bytes, 0);
    }
}
