//! Readers that wait on many keys at once.
//!
//! A change to a key need not end the wait: the reader may want later IDs, or its group may
//! be full. Running its whole read each time would make every append pay for all its keys.

use std::collections::HashMap;

use super::op::Op;
use super::step::{Step, Stop};
use super::waiters::{GroupRead, PlainRead, Waiter};
use crate::state::Key;
use crate::types::{GroupReadFrom, Id, IdRange, ReadFrom};

/// A reader that names more keys than this is first tried on the one that has changed.
const FEW_KEYS: usize = 16;

/// For each key of a waiting read, the lowest ID that the read wants entries after.
/// It is empty for a read of few keys.
#[derive(Default)]
pub(super) struct LowestIds(HashMap<Key, Id>);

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

impl Op<'_> {
    /// False if a change to `key` has surely brought nothing for a waiting reader.
    pub(super) fn may_serve(&mut self, arrival: u64, key: &Key) -> Step<bool> {
        let has_news = match self.live.waiters.get(arrival).as_deref() {
            Some(Waiter::Plain(_, lowest, _)) => match lowest.0.get(key) {
                Some(after) => self.count(key, IdRange::after(*after)).map(|count| count > 0),
                None => Ok(true),
            },
            Some(Waiter::Group(request, _)) if request.streams.len() > FEW_KEYS => {
                let narrowed = GroupRead {
                    group: request.group.clone(),
                    consumer: request.consumer.clone(),
                    // Only reads of new entries ever wait.
                    streams: vec![(key.clone(), GroupReadFrom::New)],
                    options: request.options.clone(),
                };
                self.schedule_claims(&narrowed);
                self.would_deliver(&narrowed)
            }
            _ => Ok(true),
        };
        match has_news {
            // The whole read meets the same error, and answers with it.
            Err(Stop::Refused(_)) => Ok(true),
            step => step,
        }
    }
}
