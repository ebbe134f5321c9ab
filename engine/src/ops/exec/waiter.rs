//! One waiting reader: what it asked for, and where its result goes.

use std::collections::HashMap;
use std::sync::Arc;
use std::task::{Poll, Waker};
use std::time::Duration;

#[cfg(feature = "collections")]
use smallvec::SmallVec;

use super::deferred::Deferred;
use crate::error::{Error, Result};
use crate::ops::results::Deliveries;
use crate::state::DbKey;
use crate::storage::Entries;
use crate::sync::{Notify, Signal};
#[cfg(feature = "collections")]
use crate::types::pop::{Pop, Popped};
use crate::types::{GroupReadFrom, GroupReadOptions, Id, KeyType, Name, ReadFrom, Wait};

#[derive(Clone)]
pub(crate) struct PlainRead {
    pub streams: Vec<(DbKey, ReadFrom)>,
    pub count: usize,
}

#[derive(Clone)]
pub(crate) struct GroupRead {
    pub group: Name,
    pub consumer: Name,
    pub streams: Vec<(DbKey, GroupReadFrom)>,
    pub options: GroupReadOptions,
}

#[derive(Clone)]
#[cfg(feature = "collections")]
pub(crate) struct PopRequest {
    pub keys: SmallVec<[DbKey; 1]>,
    pub pop: Pop,
}

pub(crate) enum Outcome<T> {
    Ready(T),
    Queued(Ticket<T>),
}

/// What a waiting reader holds: its number in the order of arrival, and the slot where its
/// result will be put.
pub(crate) struct Ticket<T> {
    pub arrival: u64,
    pub slot: Arc<Slot<T>>,
}

pub(crate) struct Served<T> {
    pub outcome: Result<T>,
    /// The newest commit that the outcome may reflect. The reader waits for that commit before
    /// it returns the outcome.
    pub sequence: u64,
}

pub(crate) struct Slot<T>(Signal<Option<Served<T>>>);

impl<T: Send> Notify for Slot<T> {
    fn notify(&self) {
        self.0.notify();
    }
}

impl<T> Slot<T> {
    pub(in crate::ops) fn new() -> Arc<Self> {
        Arc::new(Self(Signal::default()))
    }

    pub(in crate::ops) fn fill(
        self: &Arc<Self>,
        outcome: Result<T>,
        sequence: u64,
        deferred: &mut Deferred,
    ) where
        T: Send + 'static,
    {
        self.0.update(|slot| *slot = Some(Served { outcome, sequence }));
        deferred.wake(self.clone());
    }

    pub fn wait(&self, wait: Wait) {
        self.0.wait(wait, |slot| slot.as_ref().map(drop));
    }

    pub fn take(&self) -> Option<Served<T>> {
        self.0.wait(Wait::No, Option::take)
    }

    pub fn poll(&self, waker: &Waker) -> Poll<Served<T>> {
        self.0.poll(waker, Option::take)
    }
}

pub(in crate::ops) enum Waiter {
    Plain(PlainRead, LowestIds, Arc<Slot<Vec<(usize, Entries)>>>),
    Group(GroupRead, Arc<Slot<Vec<(usize, Deliveries)>>>),
    #[cfg(feature = "collections")]
    Pop(PopRequest, Arc<Slot<Option<Popped>>>),
}

impl Waiter {
    pub fn keys(&self) -> Vec<DbKey> {
        match self {
            Self::Plain(read, ..) => read.streams.iter().map(|(key, _)| key.clone()).collect(),
            Self::Group(read, _) => read.streams.iter().map(|(key, _)| key.clone()).collect(),
            #[cfg(feature = "collections")]
            Self::Pop(request, _) => request.keys.to_vec(),
        }
    }

    /// The type that a key must hold to end the wait. A group reader has none, because it is told
    /// when its stream goes.
    pub fn awaited_type(&self) -> Option<KeyType> {
        match self {
            Self::Plain(..) => Some(KeyType::Stream),
            Self::Group(..) => None,
            #[cfg(feature = "collections")]
            Self::Pop(request, _) => Some(request.pop.key_type()),
        }
    }

    pub fn queue(&self) -> WaitQueue {
        match self {
            Self::Plain(..) => WaitQueue::Plain,
            Self::Group(read, _) => {
                WaitQueue::Group { name: read.group.clone(), claim: read.options.claim }
            }
            #[cfg(feature = "collections")]
            Self::Pop(PopRequest { pop: Pop::SortedSet { .. }, .. }, _) => WaitQueue::SortedSet,
            #[cfg(feature = "collections")]
            Self::Pop(..) => WaitQueue::List,
        }
    }

    pub(super) fn fail(&self, error: Error, deferred: &mut Deferred) {
        match self {
            Self::Plain(.., slot) => slot.fill(Err(error), 0, deferred),
            Self::Group(_, slot) => slot.fill(Err(error), 0, deferred),
            #[cfg(feature = "collections")]
            Self::Pop(_, slot) => slot.fill(Err(error), 0, deferred),
        }
    }
}

/// Identifies one of a key's queues of waiting readers.
///
/// Except in the queue of plain readers, all in a queue want the same entries or elements. If there
/// is nothing for the first, there is nothing for the rest, so they are not tried.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub(in crate::ops) enum WaitQueue {
    Plain,
    List,
    SortedSet,
    Group { name: Name, claim: Option<Duration> },
}

impl WaitQueue {
    pub(super) fn is_group(&self) -> bool {
        matches!(self, Self::Group { .. })
    }
}

/// If a reader waits on more keys than this, the key that changed is checked alone before the
/// whole read is run again.
pub(in crate::ops) const FEW_KEYS: usize = 16;

/// For each key of a waiting read, the lowest ID after which the read wants entries. It is
/// empty unless the read has more than [`FEW_KEYS`] keys.
#[derive(Default)]
pub(in crate::ops) struct LowestIds(pub HashMap<DbKey, Id>);

impl LowestIds {
    pub fn of(request: &PlainRead) -> Self {
        let mut lowest = HashMap::new();
        if request.streams.len() > FEW_KEYS {
            for (key, from) in &request.streams {
                let id = if let ReadFrom::After(id) = *from { id } else { Id::MIN };
                lowest.entry(key.clone()).and_modify(|it: &mut Id| *it = id.min(*it)).or_insert(id);
            }
        }
        Self(lowest)
    }
}
