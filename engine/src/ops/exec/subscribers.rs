//! Hands events to subscribers.

use std::collections::VecDeque;
use std::sync::{Arc, Weak};
use std::task::{Poll, Waker};

use super::deferred::Deferred;
use crate::error::{Error, Result};
use crate::sync::{Notify, Signal};
use crate::types::{Event, Wait};

#[derive(Default)]
pub(crate) struct Subscribers(Vec<Weak<Inbox>>);

impl Subscribers {
    pub fn add(&mut self, capacity: usize, stopped: Option<Error>) -> Arc<Inbox> {
        let inbox = Arc::new(Inbox { capacity: capacity.max(1), queue: Signal::default() });
        inbox.queue.update(|queue| queue.end = stopped);
        self.0.push(Arc::downgrade(&inbox));
        inbox
    }

    #[inline]
    pub(in crate::ops) fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// Queues the events of commit `sequence`. That commit may not be durable yet, so each
    /// receiver waits for it before returning an event.
    pub(super) fn publish(&mut self, sequence: u64, events: &[Event], deferred: &mut Deferred) {
        self.0.retain(|inbox| {
            let inbox = inbox.upgrade().inspect(|inbox| inbox.push(sequence, events));
            inbox.map(|inbox| deferred.wake(inbox)).is_some()
        });
    }

    pub(super) fn end_all(&mut self, reason: &Error, deferred: &mut Deferred) {
        for inbox in self.0.drain(..).filter_map(|inbox| inbox.upgrade()) {
            inbox.queue.update(|queue| queue.end = Some(reason.clone()));
            deferred.wake(inbox);
        }
    }
}

/// One subscriber's events.
pub(crate) struct Inbox {
    capacity: usize,
    queue: Signal<EventQueue>,
}

#[derive(Default)]
struct EventQueue {
    /// Each event with the sequence number of its commit. An `Err` stands for that many events
    /// that were dropped because the queue was full.
    items: VecDeque<(u64, Result<Event, u64>)>,
    end: Option<Error>,
}

impl EventQueue {
    fn next_sequence(&mut self) -> Option<Result<u64>> {
        self.items.front().map(|(sequence, _)| Ok(*sequence)).or_else(|| self.end.clone().map(Err))
    }
}

impl Notify for Inbox {
    fn notify(&self) {
        self.queue.notify();
    }
}

impl Inbox {
    fn push(&self, sequence: u64, events: &[Event]) {
        self.queue.update(|queue| {
            for event in events {
                let has_room = queue.items.len() < self.capacity;
                match queue.items.back_mut() {
                    _ if has_room => queue.items.push_back((sequence, Ok(event.clone()))),
                    Some((_, Err(missed))) => *missed += 1,
                    _ => queue.items.push_back((sequence, Err(1))),
                }
            }
        });
    }

    /// Waits for an event, and returns the sequence number of its commit without taking it.
    pub fn wait_for_next(&self, wait: Wait) -> Result<Option<u64>> {
        self.queue.wait(wait, EventQueue::next_sequence).transpose()
    }

    pub fn poll_next(&self, waker: &Waker) -> Poll<Result<u64>> {
        self.queue.poll(waker, EventQueue::next_sequence)
    }

    /// Takes the next event, which is known to be there.
    pub fn pop(&self) -> Result<Event> {
        let item = self.queue.wait(Wait::No, |queue| queue.items.pop_front());
        item.ok_or(Error::Internal("a subscriber has no event"))?.1.map_err(Error::Lagged)
    }
}
