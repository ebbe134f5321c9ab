//! Applies effects to a state that may lack what came before them, or may already
//! hold what came after. Where it has to guess, it keeps data rather than losing it.

use std::collections::{BTreeMap, BTreeSet};
use std::time::SystemTime;

use super::adoption::Found;
use super::fixups::{
    add_tombstones, extend_to, restore_id_order, restore_tombstones, set_counters,
};
use crate::checkpoint::Sizes;
use crate::error::Result;
use crate::format::{Counters, Effect, IdempotencyWindow, KeyRemoval, Location, runs_in_map};
use crate::offline::blocks::Blocks;
use crate::offline::history::Commit;
use crate::ops::window_of;
use crate::state::{DATABASES, DbKey, SYSTEM_DATABASE, State};
use crate::types::time::to_millis;
use crate::types::{Id, Name, Settings};

pub(super) struct Rebuilder {
    pub state: State,
    /// Every stream that has existed. One that is not in the state has been removed.
    seen: BTreeSet<u64>,
    /// Every stream up to this number is accounted for by the undamaged start of the catalog.
    /// If such a stream is not in the state, it was removed.
    known_through: u64,
    /// Streams whose real key is unknown, and which have been given a made-up one.
    unnamed: BTreeSet<u64>,
    /// Streams whose creation has been replayed from the log.
    replayed: BTreeSet<u64>,
    found: BTreeMap<u64, Found>,
}

impl Rebuilder {
    pub fn new(next_object: u64) -> Self {
        Self {
            state: State::new(next_object, Sizes::default().block),
            seen: BTreeSet::new(),
            known_through: 0,
            unnamed: BTreeSet::new(),
            replayed: BTreeSet::new(),
            found: BTreeMap::new(),
        }
    }

    fn was_known(&self, stream: u64) -> bool {
        stream <= self.known_through || self.seen.contains(&stream)
    }

    pub fn apply_catalog(&mut self, effect: &Effect, is_whole_so_far: bool) {
        match *effect {
            // This bypasses `apply`, which would take a stream below `known_through` for a
            // removed one. A compaction in format 1 lists streams in no particular order.
            Effect::CreateStream { stream, database, key, window }
                if !self.seen.contains(&stream) =>
            {
                self.create(stream, key_of(database, key), window);
                if is_whole_so_far {
                    self.known_through = self.known_through.max(stream);
                }
            }
            _ => self.apply(effect),
        }
        self.state.forget_records();
    }

    /// Gives tombstones to the gaps of the compacted segments that the catalog has placed.
    pub fn unfold(&mut self, blocks: &Blocks) -> Result<()> {
        let has_gaps = |it| matches!(it, Location::Segment { rewrite: 1.., absent: 1.., .. });
        let streams = self.state.streams().filter(|it| it.extents.bytes().segments > 0);
        let numbers = Vec::from_iter(streams.map(|it| it.number()));
        numbers
            .into_iter()
            .try_for_each(|it| restore_tombstones(&mut self.state, blocks, it, has_gaps))
    }

    /// Brackets the checkpoint when there is no manifest. Returns the last commit that the
    /// catalog provably holds, and the first that it provably lacks.
    pub fn locate_checkpoint(&self, commits: &[Commit]) -> (u64, u64) {
        let is_new = |effect: Effect| match effect {
            Effect::Append { stream, ordinal, .. } => {
                Some(ordinal >= self.state.stream(stream)?.counters.end)
            }
            // One that was created and removed may have left no trace in the catalog.
            Effect::CreateStream { stream, .. } => self.was_known(stream).then_some(false),
            _ => None,
        };
        let tell = |commit: &&Commit, new| commit.effects().any(|it| is_new(it) == Some(new));
        let held = commits.iter().rfind(|it| tell(it, false));
        let lacked = commits.iter().find(|it| tell(it, true));
        (held.map_or(0, |it| it.sequence), lacked.map_or(u64::MAX, |it| it.sequence))
    }

    /// Notes commits that the catalog is known to include. A stream that they mention and that
    /// the catalog lacks must have been removed.
    pub fn note_held(&mut self, commits: &[Commit]) {
        let effects = commits.iter().flat_map(Commit::effects);
        let streams = effects.filter_map(|effect| effect.object());
        self.known_through = streams.fold(self.known_through, u64::max);
    }

    /// Adopts the blocks that were found on disk. It creates the streams that those blocks or
    /// `commits` mention, unless the catalog knows them or `commits` will create them.
    pub fn adopt(&mut self, found: BTreeMap<u64, Found>, commits: &[Commit]) {
        let mut streams: BTreeSet<u64> = found.keys().copied().collect();
        let mut created = BTreeSet::new();
        for effect in commits.iter().flat_map(Commit::effects) {
            streams.extend(effect.object());
            if let Effect::CreateStream { stream, .. } = effect {
                created.insert(stream);
            }
        }
        // Segments are named after their stream's number, so no number that is on disk may be
        // reused.
        let after_all = streams.last().map_or(0, |last| last.saturating_add(1));
        self.state.next_object = self.state.next_object.max(after_all);
        self.found = found;
        for stream in streams {
            if self.state.stream(stream).is_some() {
                self.take_found(stream);
            } else if !created.contains(&stream) {
                self.ensure(stream);
            }
        }
    }

    fn take_found(&mut self, stream: u64) {
        let Some(found) = self.found.get(&stream) else {
            return;
        };
        found.place(&mut self.state, stream);
        if let Some(key) = found.key.clone().filter(|_| self.unnamed.contains(&stream)) {
            self.rename(stream, key);
        }
    }

    /// Replays the effects of a commit that the journals may lack. The catalog includes the
    /// commits up to `held`, and the PEL journal those up to `groups_held`. Neither includes
    /// those from `new_from` on. It is unknown whether they include the commits in between.
    pub fn replay(&mut self, commit: &Commit, held: u64, groups_held: u64, new_from: u64) {
        for effect in commit.effects() {
            let is_about_group =
                effect.group().is_some() || matches!(effect, Effect::DropFromGroups { .. });
            if commit.sequence <= if is_about_group { groups_held } else { held } {
                continue;
            }
            match effect {
                // The catalog may already include this commit. These two effects name databases
                // rather than streams, so applying them twice would affect the wrong streams. A
                // swap is skipped, and a clear removes only the streams that this replay
                // created.
                Effect::SwapDatabases { .. } if commit.sequence < new_from => {}
                Effect::ClearDatabase { database } if commit.sequence < new_from => {
                    let mut streams = self.state.keyspace(database).numbers();
                    streams.retain(|it| self.replayed.contains(it));
                    for stream in streams {
                        self.apply(&Effect::RemoveKey {
                            object: stream,
                            cause: KeyRemoval::Deleted,
                        });
                    }
                }
                Effect::CreateStream { stream, .. } => {
                    self.replayed.insert(stream);
                    self.apply(&effect);
                }
                _ => self.apply(&effect),
            }
        }
    }

    pub fn apply(&mut self, effect: &Effect) {
        match *effect {
            Effect::CreateStream { stream, database, key, window } if !self.was_known(stream) => {
                self.create(stream, key_of(database, key), window);
            }
            Effect::AddTombstoneMap { stream, first, bits } => {
                for ordinals in runs_in_map(first, bits) {
                    self.apply(&Effect::AddTombstones { stream, ordinals });
                }
            }
            // Counts hold only if no record is lost. So nothing is folded here, and the gaps get
            // their tombstones from the files.
            Effect::Fold { .. } => {}
            Effect::AdvanceHead { stream, head, .. } => {
                self.apply(&Effect::MoveHead { stream, head })
            }
            // Values are salvaged apart.
            Effect::Value { .. } => {}
            _ if effect.object().is_some_and(|it| !self.ensure(it)) => {}
            Effect::CreateStream { stream, database, key, .. }
            | Effect::Rename { object: stream, database, key } => {
                self.rename(stream, key_of(database, key))
            }
            _ => {
                if self.state.apply(effect).is_err() {
                    self.force(effect);
                }
            }
        }
    }

    /// Creates the stream under a made-up key if the record of its creation is lost. Returns
    /// false if the stream is known to have been removed.
    fn ensure(&mut self, stream: u64) -> bool {
        if !self.was_known(stream) {
            let key = self.free_key(key_of(0, format!("recovered-{stream}").as_bytes()));
            self.unnamed.insert(stream);
            self.create(stream, key, default_window());
        }
        self.state.stream(stream).is_some()
    }

    fn create(&mut self, stream: u64, key: DbKey, window: IdempotencyWindow) {
        self.seen.insert(stream);
        self.vacate(&key);
        let (database, key) = (key.database, &*key.name);
        if self.state.apply(&Effect::CreateStream { stream, database, key, window }).is_ok() {
            self.take_found(stream);
        }
    }

    fn rename(&mut self, stream: u64, key: DbKey) {
        self.unnamed.remove(&stream);
        if self.state[stream].key() != key {
            self.vacate(&key);
            let (database, key) = (key.database, &*key.name);
            let _ = self.state.apply(&Effect::Rename { object: stream, database, key });
        }
    }

    /// Frees a key for another stream or a value. A lost record either removed or renamed the
    /// stream that has it. In case it was a rename, that stream is kept under a made-up key.
    pub fn vacate(&mut self, key: &DbKey) {
        if let Some(holder) = self.state.find(key) {
            let name = [&*key.name, format!(":recovered-{holder}").as_bytes()].concat();
            self.rename(holder, self.free_key(key_of(key.database, &name)));
            self.unnamed.insert(holder);
        }
    }

    fn free_key(&self, mut key: DbKey) -> DbKey {
        while self.state.find(&key).is_some() || self.state.values.get(&key).is_some() {
            key.name = Name::new([&*key.name, b"+"].concat());
        }
        key
    }

    /// Handles an effect that the state refused. It fills in what lost records would have set
    /// up, such as ordinals or a group, and applies whatever part of the effect is new.
    fn force(&mut self, effect: &Effect) {
        let (state, Some(stream)) = (&mut self.state, effect.object()) else {
            return;
        };
        let now = state[stream].counters;
        match *effect {
            Effect::Append { ordinal, id, .. } if ordinal >= now.end => {
                extend_to(state, stream, ordinal);
                let below = id.previous().unwrap_or_default();
                set_counters(state, stream, |it| it.last_id = it.last_id.min(below));
            }
            Effect::MoveHead { head, .. } => _ = extend_to(state, stream, head),
            Effect::Place { span, .. } => _ = extend_to(state, stream, span.end),
            Effect::AddTombstones { ref ordinals, .. } => {
                extend_to(state, stream, ordinals.end);
                return add_tombstones(state, stream, ordinals.clone());
            }
            Effect::SetCounters { counters, .. } if counters.end < now.end => {
                let entries_added = counters.entries_added.saturating_add(now.end - counters.end);
                let max_deleted = counters.max_deleted.max(now.max_deleted);
                return set_counters(state, stream, |it| {
                    *it = Counters { entries_added, max_deleted, ..now };
                });
            }
            Effect::PutConsumer { group, .. } => ensure_group(state, stream, group),
            Effect::PutPending { group, owner, time, .. } => {
                ensure_group(state, stream, group);
                if let Some(consumer) = owner {
                    let (seen, active) = (time, Some(time));
                    let _ =
                        state.apply(&Effect::PutConsumer { stream, group, consumer, seen, active });
                }
            }
            _ => return,
        }
        // If the effect is still refused, the state already includes it.
        let _ = state.apply(effect);
    }

    /// The stream that must not reuse the IDs that `stream` gave out. That is `stream` itself,
    /// unless its creation was dropped and another stream now has its last key, `key`.
    pub fn successor_of(&mut self, stream: u64, key: Option<(u8, &[u8])>) -> Option<u64> {
        if let Some(key) = key.filter(|_| !self.was_known(stream)) {
            let key = key_of(key.0, key.1);
            if let Some(holder) = self.state.find(&key) {
                return Some(holder);
            }
            if self.state.values.get(&key).is_none() {
                self.create(stream, key, default_window());
            }
        }
        self.ensure(stream).then_some(stream)
    }

    /// Ends a rebuild. It makes every stream consistent, and raises its last ID to the highest
    /// one that is known to have been used.
    pub fn finish(&mut self, blocks: &Blocks, is_catalog_whole: bool) -> Result<()> {
        let now = to_millis(SystemTime::now());
        let numbers: Vec<u64> = self.state.streams().map(|it| it.number()).collect();
        for number in numbers {
            let stream = &self.state[number];
            let mut highest = self.found.get(&number).map_or(Id::MIN, |it| it.highest);
            if !is_catalog_whole {
                for group in stream.groups.values() {
                    // A cursor in the future is ignored. XGROUP SETID can set any value, so it
                    // is no evidence of an entry.
                    let cursor = Some(group.cursor).filter(|it| it.ms <= now);
                    let pending = group.rows.last().map(|row| row.id);
                    highest = highest.max(cursor.max(pending).unwrap_or_default());
                }
                // Trims remove files from the front of a stream, so the entries before its
                // first remaining file are taken to have been trimmed.
                let first = stream.extents.list().front().map(|it| it.span.first);
                let trimmed = 0..first.unwrap_or(stream.counters.end);
                add_tombstones(&mut self.state, number, trimmed);
            }
            // A compacted segment that the catalog lacks may have replaced one that was folded.
            let is_found = |it| matches!(it, Location::Segment { rewrite: 1.., absent: 0, .. });
            let is_wanted = |it| !is_catalog_whole || is_found(it);
            restore_tombstones(&mut self.state, blocks, number, is_wanted)?;
            restore_id_order(&mut self.state, blocks, number)?;
            set_counters(&mut self.state, number, |it| it.last_id = it.last_id.max(highest));
        }
        Ok(())
    }

    pub fn describe_unnamed(&self) -> impl Iterator<Item = String> {
        let unnamed = self.unnamed.iter().filter_map(|it| self.state.stream(*it));
        unnamed.map(|stream| {
            let DbKey { database, name } = stream.key();
            format!(
                "The key of stream number {} is unknown, and it may have been deleted. It is \
                 called {name:?}, in database {database}.",
                stream.number()
            )
        })
    }
}

/// An unknown database counts as the first.
fn key_of(database: u8, name: &[u8]) -> DbKey {
    let is_known = usize::from(database) < DATABASES || database == SYSTEM_DATABASE;
    DbKey { database: if is_known { database } else { 0 }, name: Name::new(name) }
}

fn default_window() -> IdempotencyWindow {
    let settings = Settings::default();
    let window = window_of(settings.idempotency_duration, settings.idempotency_keys);
    window.unwrap_or(IdempotencyWindow { seconds: 1, keys_per_producer: 1 })
}

/// Creates the group if its record is lost. Its cursor starts at the beginning, because
/// delivering entries twice is better than never delivering them.
fn ensure_group(state: &mut State, stream: u64, group: &[u8]) {
    if !state[stream].groups.contains_key(group) {
        let (cursor, entries_read, tally) = (Id::MIN, None, None);
        let _ = state.apply(&Effect::PutGroup { stream, group, cursor, entries_read, tally });
    }
}
