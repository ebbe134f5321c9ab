//! The compiled scripts that EVALSHA can name.

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;

use parking_lot::Mutex;

use super::script::{Script, Sha};

/// As in Redis. It keeps a client that builds a new script for each call from filling the cache.
const MAX_EVALUATED: usize = 500;
/// What a script takes besides its bytecode.
const ENTRY_BYTES: usize = 256;

/// How a script came into the cache. Those that were only evaluated are evicted first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Origin {
    Evaluated,
    Loaded,
}

#[derive(Default)]
pub struct Cache(Mutex<Contents>);

/// What INFO reports.
#[derive(Clone, Copy, Default)]
pub struct Usage {
    pub scripts: usize,
    pub bytes: usize,
    pub evictions: u64,
}

#[derive(Default)]
struct Contents {
    entries: HashMap<Sha, Entry>,
    /// The order of eviction. A use does not move a script here until it reaches the front, so
    /// that EVALSHA costs one lookup.
    queue: BTreeMap<(Origin, u64), Sha>,
    uses: u64,
    evaluated: usize,
    bytes: usize,
    limit_bytes: usize,
    evictions: u64,
}

struct Entry {
    script: Arc<Script>,
    place: (Origin, u64),
    last_use: u64,
}

impl Cache {
    /// Finds a script for a use, which delays its eviction.
    pub fn get(&self, sha: Sha) -> Option<Arc<Script>> {
        let contents = &mut *self.0.lock();
        let entry = contents.entries.get_mut(&sha)?;
        contents.uses += 1;
        entry.last_use = contents.uses;
        Some(entry.script.clone())
    }

    pub fn contains(&self, sha: Sha) -> bool {
        self.0.lock().entries.contains_key(&sha)
    }

    /// Evicts others to make room. The script is kept even if it passes the limit by itself.
    pub fn insert(&self, script: Arc<Script>, origin: Origin) {
        let contents = &mut *self.0.lock();
        let origin = contents.remove(script.sha).map_or(origin, |old| old.place.0.max(origin));
        let is_evaluated = usize::from(origin == Origin::Evaluated);
        contents.make_room(size(&script), is_evaluated);
        contents.uses += 1;
        contents.evaluated += is_evaluated;
        contents.bytes += size(&script);
        let (place, last_use) = ((origin, contents.uses), contents.uses);
        contents.queue.insert(place, script.sha);
        contents.entries.insert(script.sha, Entry { script, place, last_use });
    }

    pub fn clear(&self) {
        let contents = &mut *self.0.lock();
        let Contents { limit_bytes, evictions, .. } = *contents;
        *contents = Contents { limit_bytes, evictions, ..Contents::default() };
    }

    pub fn set_limit(&self, bytes: usize) {
        let contents = &mut *self.0.lock();
        if std::mem::replace(&mut contents.limit_bytes, bytes) > bytes {
            contents.make_room(0, 0);
        }
    }

    pub fn usage(&self) -> Usage {
        let contents = self.0.lock();
        let Contents { bytes, evictions, .. } = *contents;
        Usage { scripts: contents.entries.len(), bytes, evictions }
    }

    pub fn reset_stats(&self) {
        self.0.lock().evictions = 0;
    }
}

impl Contents {
    fn make_room(&mut self, bytes: usize, evaluated: usize) {
        while (self.bytes + bytes > self.limit_bytes || self.evaluated + evaluated > MAX_EVALUATED)
            && let Some((place, sha)) = self.queue.pop_first()
        {
            match self.entries.get_mut(&sha) {
                Some(entry) if entry.last_use > place.1 => {
                    entry.place.1 = entry.last_use;
                    self.queue.insert(entry.place, sha);
                }
                _ => {
                    self.remove(sha);
                    self.evictions += 1;
                }
            }
        }
    }

    fn remove(&mut self, sha: Sha) -> Option<Entry> {
        let entry = self.entries.remove(&sha)?;
        self.queue.remove(&entry.place);
        self.evaluated -= usize::from(entry.place.0 == Origin::Evaluated);
        self.bytes -= size(&entry.script);
        Some(entry)
    }
}

fn size(script: &Script) -> usize {
    ENTRY_BYTES + script.bytecode.len()
}
