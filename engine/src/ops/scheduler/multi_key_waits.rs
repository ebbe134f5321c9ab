//! Readers that wait on many keys at once.
//!
//! A change to a key need not end the wait: the reader may want later IDs, or its group may be
//! at its limit of pending entries. Running the whole read after each change would make the
//! cost of an append grow with the number of keys that the reader waits on.

use crate::ops::exec::{FEW_KEYS, GroupRead, Op, Step, Stop, Waiter};
use crate::state::DbKey;
use crate::types::{GroupReadFrom, IdRange};

impl Op<'_> {
    /// Returns false if the change to `key` certainly gives this waiting reader nothing to
    /// read.
    pub(super) fn may_serve(&mut self, waiter: &Waiter, key: &DbKey) -> Step<bool> {
        let has_news = match waiter {
            Waiter::Plain(_, lowest, _) => match lowest.0.get(key) {
                Some(after) => self.count(key, IdRange::after(*after)).map(|count| count > 0),
                None => Ok(true),
            },
            Waiter::Group(request, _) if request.streams.len() > FEW_KEYS => {
                let narrowed = GroupRead {
                    group: request.group.clone(),
                    consumer: request.consumer.clone(),
                    // Only reads of new entries ever wait.
                    streams: vec![(key.clone(), GroupReadFrom::New)],
                    options: request.options.clone(),
                };
                self.schedule_redelivery(&narrowed);
                self.would_deliver(&narrowed)
            }
            _ => Ok(true),
        };
        match has_news {
            // Let the whole read run. It will meet the same error and return it to the reader.
            Err(Stop::Refused(_)) => Ok(true),
            step => step,
        }
    }
}
