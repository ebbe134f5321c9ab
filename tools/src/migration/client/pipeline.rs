//! Keeps many requests in flight, within a bound on the bytes that the server has to buffer.

use std::collections::VecDeque;

use super::wire::Wire;
use crate::migration::Result;

/// The replies in flight are expected to take about this much.
const WINDOW_BYTES: usize = 8 << 20;
/// What any reply is taken to need, since an estimate can be far too low.
const MIN_REPLY_BYTES: usize = 16 << 10;
/// A request counts this many times its size, which keeps those in flight within 64 KiB. They then
/// fit the sockets' buffers, so a server that stops reading until its replies are read cannot cause
/// a deadlock.
const REQUEST_WEIGHT: usize = 128;

/// Numbered jobs, each of which needs the reply to one request before it can make the next.
pub trait Paged {
    /// Queues the job's next request, and estimates the bytes of its reply.
    fn ask(&mut self, job: usize, wire: &mut Wire) -> usize;

    /// Reads that reply, and says whether the job has more to ask.
    fn read(&mut self, job: usize, wire: &mut Wire) -> Result<bool>;

    /// Uses what was just read. The next request has been sent by now, so the server works too.
    fn digest(&mut self, _job: usize) -> Result<()> {
        Ok(())
    }
}

pub fn run_paged(wire: &mut Wire, jobs: usize, paged: &mut impl Paged) -> Result<()> {
    let mut window = Window { waiting: (0..jobs).collect(), in_flight: VecDeque::new(), bytes: 0 };
    window.refill(wire, paged)?;
    while let Some((job, bytes)) = window.in_flight.pop_front() {
        window.bytes -= bytes;
        if paged.read(job, wire)? {
            window.waiting.push_front(job);
        }
        window.refill(wire, paged)?;
        paged.digest(job)?;
    }
    Ok(())
}

/// Asks once about each item, and collects the results in order.
pub fn pipeline<T, R>(
    wire: &mut Wire,
    items: &[T],
    ask: impl Fn(&mut Wire, &T),
    mut read: impl FnMut(&mut Wire, &T) -> Result<R>,
) -> Result<Vec<R>> {
    struct Once<A, R>(A, R);

    impl<A: Fn(usize, &mut Wire), R: FnMut(usize, &mut Wire) -> Result<()>> Paged for Once<A, R> {
        fn ask(&mut self, job: usize, wire: &mut Wire) -> usize {
            self.0(job, wire);
            0
        }

        fn read(&mut self, job: usize, wire: &mut Wire) -> Result<bool> {
            self.1(job, wire).map(|()| false)
        }
    }

    let mut results = Vec::with_capacity(items.len());
    let mut once = Once(
        |job: usize, wire: &mut Wire| ask(wire, &items[job]),
        |job: usize, wire: &mut Wire| read(wire, &items[job]).map(|it| results.push(it)),
    );
    run_paged(wire, items.len(), &mut once)?;
    Ok(results)
}

struct Window {
    waiting: VecDeque<usize>,
    /// Jobs in the order of their replies, with what each counts towards `bytes`.
    in_flight: VecDeque<(usize, usize)>,
    bytes: usize,
}

impl Window {
    /// Waits until the window is half empty, so that each write carries many requests.
    fn refill(&mut self, wire: &mut Wire, paged: &mut impl Paged) -> Result<()> {
        if self.bytes > WINDOW_BYTES / 2 || self.waiting.is_empty() {
            return Ok(());
        }
        while self.bytes < WINDOW_BYTES
            && let Some(job) = self.waiting.pop_front()
        {
            let before = wire.queued_bytes();
            let reply = paged.ask(job, wire).clamp(MIN_REPLY_BYTES, WINDOW_BYTES);
            let bytes = reply.max((wire.queued_bytes() - before) * REQUEST_WEIGHT);
            self.in_flight.push_back((job, bytes));
            self.bytes += bytes;
        }
        wire.flush()
    }
}
