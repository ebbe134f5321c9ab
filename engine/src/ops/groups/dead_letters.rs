//! Dead letters: entries that a group has delivered as often as it may.
//!
//! An operation plans its letters before its first effect and sends them in its
//! own commit, so a crash finds each either pending or in the target.

use std::collections::BTreeSet;

use crate::format::{Effect, MAX_ENTRY_BYTES, PackedFields, PendingRemoval};
use crate::ops::exec::{Change, EFFECT_BYTES, GroupKey, Op, Shortage, Step, Stop};
use crate::state::DbKey;
use crate::storage::Entry;
use crate::types::{AppendOptions, DeadLetterSource, Id, Name};

/// One operation sends at most this many letters, and stops once they have this
/// many bytes. The rest stay pending for the next.
pub(super) const MAX_LETTERS: usize = 10_000;
const MAX_LETTER_BYTES: usize = 64 << 20;
/// An attempt asks for at most this many cold entries, whose sizes it cannot know.
const MAX_COLD_ENTRIES: usize = 256;
/// The names and numbers in the fields that say where a letter came from, at most.
const SOURCE_BYTES: usize = 192;

/// The spent entries that an operation has met.
#[derive(Default)]
pub(in crate::ops) struct DeadLetters {
    /// All of them. None may be delivered, whether or not it can be sent.
    pub ids: BTreeSet<Id>,
    /// The size of the effects that will send them.
    pub bytes: usize,
    target: Option<DbKey>,
    ready: Vec<(Entry, DeadLetterSource)>,
}

impl Op<'_> {
    /// A row with this many deliveries is spent. Without a policy, none can have so many.
    #[inline]
    pub(super) fn spent_at(&self, group: GroupKey) -> u64 {
        let limit = self.state[group.stream].dead_letter(group.name);
        // A count that marks a fatal failure is spent under any limit.
        limit.map_or(u64::MAX, |(most, _)| most.min(i64::MAX as u64))
    }

    /// Fetches the spent entries, each given with its ordinal, as far as the target has room.
    pub(super) fn plan_dead_letters(
        &mut self,
        group: GroupKey,
        spent: &[(Id, u64)],
    ) -> Step<DeadLetters> {
        let mut letters = DeadLetters::default();
        let mut spent = spent.to_vec();
        spent.retain(|(id, _)| letters.ids.insert(*id));
        if spent.is_empty() {
            return Ok(letters);
        }
        let Some(target) = self.open_target(group)? else {
            return Ok(letters);
        };
        self.reader.check_all_fetched()?;
        // After the first effect it is too late to fetch, and scattered entries each bring
        // a whole block. Either way, the entries that are not at hand wait for the next operation.
        let may_fetch =
            !self.reader.has_effects && self.reader.fetched.whole_bytes() < MAX_LETTER_BYTES;
        let (mut bytes, mut cold) = (0, 0);
        for (id, ordinal) in spent.into_iter().take(MAX_LETTERS) {
            if bytes >= MAX_LETTER_BYTES || cold == MAX_COLD_ENTRIES {
                break;
            }
            let entry = match self.reader.entry(&self.state[group.stream], ordinal) {
                Ok(entry) => entry,
                Err(stop) if matches!(stop, Stop::Cold) || self.reader.has_effects => {
                    cold += 1;
                    continue;
                }
                Err(stop) => return Err(stop),
            };
            let source = self.source_of(group, id);
            let names = source.stream.len() + source.group.len() + source.consumer.len();
            let size = entry.packed().bytes() + names + SOURCE_BYTES;
            // The configured limit is not applied, since the entry itself has passed it.
            if size <= MAX_ENTRY_BYTES {
                bytes += size + EFFECT_BYTES;
                letters.ready.push((entry, source));
            }
        }
        if !may_fetch {
            self.reader.fetched.forget_wants();
        }
        self.reader.check_all_fetched()?;
        bytes += target.name.len() + group.name.len() + EFFECT_BYTES;
        match self.admit(Change::Append, bytes) {
            // The rest of the operation may still have room.
            Err(Stop::NoSpace(Shortage::Disk(_) | Shortage::Overwrite(_))) => letters.ready.clear(),
            admitted => {
                (letters.bytes, letters.target) = admitted.map(|()| (bytes, Some(target)))?
            }
        }
        Ok(letters)
    }

    /// The group's dead-letter key, unless it is known to refuse appends.
    pub(super) fn open_target(&mut self, group: GroupKey) -> Step<Option<DbKey>> {
        let limit = self.state[group.stream].dead_letter(group.name);
        // A rename can make a stream its own target.
        let Some((_, name)) = limit.filter(|(_, name)| *name != group.key.name) else {
            return Ok(None);
        };
        let target = DbKey { name, ..*group.key };
        let found = self.find_stream(&target)?;
        let has_room = found.is_none_or(|stream| self.check_quota(&self.state[stream]).is_ok());
        Ok(has_room.then_some(target))
    }

    fn source_of(&self, key: GroupKey, id: Id) -> DeadLetterSource {
        let group = self.group(key);
        let row = group.rows.get(&id);
        let owner = row.and_then(|row| group.owner(row));
        DeadLetterSource {
            stream: key.key.name.clone(),
            id,
            group: key.name.clone(),
            consumer: owner.map_or(Name::new(""), |owner| owner.name.clone()),
            deliveries: row.map_or(0, |row| row.deliveries),
        }
    }

    /// Appends the letters to their target and acknowledges them. Returns the IDs
    /// that went, and leaves in `letters.ids` those that did not.
    pub(super) fn send_dead_letters(
        &mut self,
        group: GroupKey,
        letters: &mut DeadLetters,
    ) -> Step<Vec<Id>> {
        let mut sent = Vec::new();
        if let Some(target) = letters.target.take() {
            for (entry, source) in letters.ready.drain(..) {
                match self.append_dead_letter(&target, &entry, &source) {
                    Ok(()) => sent.push(source.id),
                    Err(Stop::Refused(_)) => break,
                    Err(stop) => return Err(stop),
                }
                letters.ids.remove(&source.id);
            }
            self.acknowledge_dead_letters(group, target.name, &sent)?;
        }
        self.volatile.dead_letters_held += letters.ids.len() as u64;
        Ok(sent)
    }

    fn append_dead_letter(
        &mut self,
        target: &DbKey,
        entry: &Entry,
        source: &DeadLetterSource,
    ) -> Step<()> {
        let source: Vec<_> = source.to_fields().collect();
        let fields = entry.fields().chain(source.iter().map(|(name, value)| (*name, &**value)));
        PackedFields::pack(fields, |fields| {
            self.append_checked(target, &AppendOptions::new(), fields).map(drop)
        })
    }

    fn acknowledge_dead_letters(&mut self, group: GroupKey, target: Name, ids: &[Id]) -> Step<()> {
        if ids.is_empty() {
            return Ok(());
        }
        self.count_changes(ids.len());
        let (ids, cause) = (ids.into(), PendingRemoval::DeadLettered { target: &target });
        self.emit(Effect::RemovePending { stream: group.stream, group: group.name, ids, cause })
    }
}
