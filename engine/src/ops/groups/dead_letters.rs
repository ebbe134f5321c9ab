//! Dead letters: entries that a group has delivered as often as it may.
//!
//! A pending entry that has reached the group's limit of deliveries is *spent*. The next
//! operation that would deliver it moves it to the dead-letter stream, the *target*, instead.
//!
//! An operation plans its dead letters before its first effect. It appends them to the target
//! and removes their pending rows in one commit, so after a crash each entry is either still
//! pending or in the target, never both or neither.

use std::collections::{BTreeMap, BTreeSet};

use super::pending_entries::locate;
use crate::error::Error;
use crate::format::{MAX_ENTRY_BYTES, PackedFields, PendingRemoval};
use crate::ops::exec::{Change, EFFECT_BYTES, Found, GroupKey, Op, Shortage, Step, Stop};
use crate::state::DbKey;
use crate::storage::Entry;
use crate::types::{AppendOptions, DeadLetterSource, Id, Name};

/// One operation sends at most this many dead letters, and also stops once they total
/// `MAX_LETTER_BYTES`. The rest stay pending for a later operation.
pub(super) const MAX_LETTERS: usize = 10_000;
pub(super) const MAX_LETTER_BYTES: usize = 64 << 20;
/// An attempt requests at most this many cold entries, because it cannot know their sizes
/// before they are read.
const MAX_COLD_ENTRIES: usize = 256;
/// An upper bound on the size of the field names and numbers that record a dead letter's
/// source.
const SOURCE_BYTES: usize = 192;

/// The spent entries that an operation has met.
#[derive(Default)]
pub(in crate::ops) struct DeadLetters {
    /// The IDs of all the spent entries. None may be delivered, even if it cannot be sent to
    /// the target.
    pub ids: BTreeSet<Id>,
    /// The size of the effects that will send them.
    pub bytes: usize,
    /// Those whose entries cannot be read, each with the reason.
    pub unreadable: BTreeMap<Id, Error>,
    /// `None` if there is no target, or no space for what is `ready`.
    target: Option<DbKey>,
    ready: Vec<(Entry, DeadLetterSource)>,
}

/// What became of some spent rows.
#[derive(Default)]
pub(in crate::ops) struct Retired {
    /// How many went.
    pub count: usize,
    /// How many at their start stay because their entries cannot be read.
    pub unreadable: usize,
}

impl Op<'_> {
    #[inline]
    pub(in crate::ops) fn spent_at(&self, group: GroupKey) -> u64 {
        if self.is_applier() { u64::MAX } else { self.state[group.stream].spent_at(group.name) }
    }

    /// Sends these spent rows' entries to the target, and drops the rows whose entries are gone.
    /// It does nothing while the target takes no letters.
    pub(in crate::ops) fn retire_spent_rows(
        &mut self,
        group: GroupKey,
        ids: &[Id],
    ) -> Step<Retired> {
        if ids.is_empty() || self.open_target(group)?.is_none() {
            return Ok(Retired::default());
        }
        let (mut letters, gone) = self.plan_spent_rows(group, ids)?;
        self.admit(Change::Small, letters.bytes + group.name.len() + size_of_val(&gone[..]))?;
        let sent = self.send_dead_letters(group, &mut letters)?;
        self.remove_pending(group, &gone, PendingRemoval::Dropped)?;
        Ok(Retired {
            count: sent.len() + gone.len(),
            unreadable: ids.iter().take_while(|id| letters.unreadable.contains_key(id)).count(),
        })
    }

    /// Plans the letters of spent rows, and lists the rows whose entries are gone. This is for work
    /// on no client's behalf, so an entry that cannot be read is no error: it stays pending until a
    /// repair, and a claim reports it.
    pub(in crate::ops) fn plan_spent_rows(
        &mut self,
        group: GroupKey,
        ids: &[Id],
    ) -> Step<(DeadLetters, Vec<Id>)> {
        let stream = &self.state[group.stream];
        let (mut spent, mut gone, mut unreadable) = (Vec::new(), Vec::new(), Vec::new());
        for &id in ids {
            match locate(&mut self.reader, stream, &stream.groups[group.name], id) {
                Ok(Some(ordinal)) => spent.push((id, ordinal)),
                Ok(None) => gone.push(id),
                Err(Stop::Refused(error)) => unreadable.push((id, error)),
                Err(Stop::Cold) => {}
                Err(stop) => return Err(stop),
            }
        }
        self.reader.check_all_fetched()?;
        let mut letters = self.plan_readable_letters(group, &spent)?;
        letters.unreadable.extend(unreadable);
        Ok((letters, gone))
    }

    /// Reads the spent entries and prepares their dead letters, if the target can take them.
    /// `spent` pairs each ID with its ordinal. It fails if an entry cannot be read.
    pub(super) fn plan_dead_letters(
        &mut self,
        group: GroupKey,
        spent: &[(Id, u64)],
    ) -> Step<DeadLetters> {
        let mut letters = self.plan_readable_letters(group, spent)?;
        letters.unreadable.pop_first().map_or(Ok(letters), |(_, error)| Err(error.into()))
    }

    fn plan_readable_letters(&mut self, group: GroupKey, spent: &[(Id, u64)]) -> Step<DeadLetters> {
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
        // Fetching is not allowed after the first effect. It also stops at a limit in bytes,
        // because each scattered entry brings in a whole block. In both cases, the entries that
        // are not in memory are left for a later operation.
        let may_fetch =
            !self.reader.has_effects && self.reader.fetched.whole_bytes() < MAX_LETTER_BYTES;
        let (mut bytes, mut cold) = (0, 0);
        for (id, ordinal) in spent.into_iter().take(MAX_LETTERS) {
            if bytes >= MAX_LETTER_BYTES || cold == MAX_COLD_ENTRIES {
                break;
            }
            let entry = match self.pending_entry(group, id, ordinal) {
                Ok(entry) => entry,
                Err(stop) if matches!(stop, Stop::Cold) || self.reader.has_effects => {
                    cold += 1;
                    continue;
                }
                Err(Stop::Refused(error)) => {
                    letters.unreadable.insert(id, error);
                    continue;
                }
                Err(stop) => return Err(stop),
            };
            let source = self.source_of(group, id);
            let names = source.stream.len() + source.group.len() + source.consumer.len();
            let size = entry.packed().bytes() + names + SOURCE_BYTES;
            // Only the format's limit on size applies here. The original entry has already
            // passed the configured limit.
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
            // There is no disk space for the dead letters. Leave them pending, because the rest
            // of the operation may still fit.
            Err(Stop::NoSpace(Shortage::Disk(_) | Shortage::Overwrite(_))) => {}
            admitted => {
                (letters.bytes, letters.target) = admitted.map(|()| (bytes, Some(target)))?
            }
        }
        Ok(letters)
    }

    /// Looks up and locks the key of the group's dead-letter stream. Returns `None` if the
    /// group has no usable target, or the target is at its quota or holds a value.
    pub(super) fn open_target(&mut self, group: GroupKey) -> Step<Option<DbKey>> {
        let limit = self.state[group.stream].dead_letter(group.name);
        // A rename can make a stream its own target.
        let Some((_, name)) = limit.filter(|(_, name)| *name != group.key.name) else {
            return Ok(None);
        };
        let target = DbKey { name, ..*group.key };
        let has_room = match self.find_key(&target)? {
            None => true,
            Some(Found::Stream(stream)) => self.check_quota(&self.state[stream]).is_ok(),
            Some(Found::Value(_)) => false,
        };
        Ok(has_room.then_some(target))
    }

    fn source_of(&self, key: GroupKey, id: Id) -> DeadLetterSource {
        let group = self.group(key);
        let row = group.rows.get(&id);
        let owner = row.and_then(|row| group.owner(&row));
        DeadLetterSource {
            stream: key.key.name.clone(),
            id,
            group: key.name.clone(),
            consumer: owner.map_or(Name::new(""), |owner| owner.name.clone()),
            deliveries: row.map_or(0, |row| row.deliveries),
        }
    }

    /// Appends the dead letters to their target and removes their pending rows. Returns the IDs
    /// that were sent, and leaves the others in `letters.ids`.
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
                    // A follower refuses the whole operation, and not just this target.
                    Err(Stop::Refused(error)) if !matches!(error, Error::ReadOnly) => break,
                    Err(stop) => return Err(stop),
                }
                letters.ids.remove(&source.id);
            }
            self.remove_pending(
                group,
                &sent,
                PendingRemoval::DeadLettered { target: &target.name },
            )?;
        }
        #[cfg(feature = "unstable")]
        if let Some(tap) = &mut self.volatile.tapped_holds {
            tap.extend(letters.ready.drain(..).map(|(_, source)| source));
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
}
