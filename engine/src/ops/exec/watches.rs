//! The keys that sessions watch.

use std::collections::{HashMap, HashSet};

use crate::state::DbKey;
use crate::storage::NumberMap;

#[derive(Default)]
pub(crate) struct Watches {
    sessions_by_key: HashMap<DbKey, HashSet<u64>>,
    by_session: NumberMap<u64, Watch>,
}

#[derive(Default)]
struct Watch {
    keys: Vec<DbKey>,
    is_tripped: bool,
}

impl Watches {
    pub(in crate::ops) fn add(&mut self, session: u64, key: DbKey) {
        let watch = self.by_session.entry(session).or_default();
        if !watch.is_tripped && self.sessions_by_key.entry(key.clone()).or_default().insert(session)
        {
            watch.keys.push(key);
        }
    }

    pub(super) fn keys_of(&self, session: u64) -> Vec<DbKey> {
        self.by_session.get(&session).map(|watch| watch.keys.clone()).unwrap_or_default()
    }

    pub(in crate::ops) fn keys(&self) -> impl ExactSizeIterator<Item = &DbKey> {
        self.sessions_by_key.keys()
    }

    #[inline]
    pub(in crate::ops) fn is_empty(&self) -> bool {
        self.sessions_by_key.is_empty()
    }

    #[inline]
    pub(super) fn trip(&mut self, key: &DbKey) {
        if self.sessions_by_key.is_empty() {
            return;
        }
        // A watch stays tripped, so later changes to the key need not visit it again.
        for session in self.sessions_by_key.remove(key).into_iter().flatten() {
            self.by_session.entry(session).or_default().is_tripped = true;
        }
    }

    /// Ends a session's watches, and says whether one had been tripped.
    pub fn end(&mut self, session: u64) -> bool {
        let watch = self.by_session.remove(&session).unwrap_or_default();
        for key in &watch.keys {
            if self
                .sessions_by_key
                .get_mut(key)
                .is_some_and(|it| it.remove(&session) && it.is_empty())
            {
                self.sessions_by_key.remove(key);
            }
        }
        watch.is_tripped
    }
}
