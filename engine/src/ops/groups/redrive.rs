//! Redrives: sending dead letters back to the groups that gave up on them.
//!
//! A letter becomes a released row of its group, with a copy of its fields, in the commit that
//! deletes it. So after a crash it is in one of the two places, never both or neither.

use std::collections::{BTreeMap, BTreeSet};

use super::dead_letters::{MAX_LETTER_BYTES, MAX_LETTERS};
use super::pending::runs_of;
use crate::error::Error;
use crate::format::{Effect, Notice, PackedFields};
use crate::ops::exec::{Change, EFFECT_BYTES, Found, GroupKey, Op, Step};
use crate::state::{DbKey, MAX_REDRIVEN_BYTES, redriven_size};
use crate::storage::Entry;
use crate::types::{DeadLetterSource, Id, Name, Redrive};

/// Says whether the caller may write to a letter's source. Anyone who can append to the
/// dead-letter stream can name any source, so this is asked before the source is looked at.
pub(crate) type Permits<'a> = &'a dyn Fn(&DeadLetterSource) -> bool;

/// A letter that goes back.
struct Letter {
    entry: Entry,
    /// Its ID in its source.
    id: Id,
    /// How many of its fields it had there.
    field_count: usize,
}

impl Letter {
    fn with_fields<T>(&self, borrower: impl FnOnce(PackedFields) -> T) -> T {
        PackedFields::pack(self.entry.fields().take(self.field_count), borrower)
    }
}

#[derive(Default)]
struct Plan {
    /// By the key, number and group of their source.
    letters: BTreeMap<(DbKey, u64, Name), Vec<Letter>>,
    /// The rows that they will become.
    rows: BTreeSet<(u64, Name, Id)>,
    /// Their IDs and ordinals in the dead-letter stream.
    leaving: Vec<(Id, u64)>,
    redriven_bytes: u64,
    effect_bytes: usize,
}

impl Op<'_> {
    /// Redrives the letters with these IDs, and says what became of each.
    pub fn redrive(&mut self, key: &DbKey, ids: &[Id], permits: Permits) -> Step<Vec<Redrive>> {
        if ids.len() > MAX_LETTERS {
            return Err(Error::InvalidArgument("a redrive takes at most 10,000 IDs").into());
        }
        let mut outcomes = vec![Redrive::NotFound; ids.len()];
        let Some(stream) = self.find_stream(key)? else {
            return Ok(outcomes);
        };
        let mut seen = BTreeSet::new();
        let distinct = ids.iter().map(|id| seen.insert(*id).then_some(*id));
        let found = self.reader.locate_all(&self.state[stream], distinct)?.into_iter().enumerate();
        let (places, ordinals): (Vec<_>, Vec<_>) =
            found.filter_map(|(place, ordinal)| Some((place, ordinal?))).unzip();
        let (mut entries, mut plan) =
            (self.read_letters(stream, &ordinals)?.into_iter(), Plan::default());
        for (place, ordinal) in places.into_iter().zip(ordinals) {
            outcomes[place] = match entries.next() {
                Some(entry) => self.plan_letter(key, (entry, ordinal), permits, &mut plan)?,
                None => Redrive::Deferred,
            };
        }
        self.send_back(stream, plan).map(|()| outcomes)
    }

    /// Redrives up to `count` of the oldest letters that can go back. Returns what became of each
    /// that it looked at, and how many the stream had.
    ///
    /// If it reaches its limits first, the next call goes on from there. Otherwise enough letters
    /// that stay would hide all those behind them.
    pub fn redrive_oldest(
        &mut self,
        key: &DbKey,
        count: usize,
        permits: Permits,
    ) -> Step<(Vec<Redrive>, u64)> {
        let Some(stream) = self.find_stream(key)? else {
            return Ok((Vec::new(), 0));
        };
        let (all, len) = (self.state[stream].ordinals(), self.state[stream].len());
        let cursor = self.state.redrive_cursors.get(&stream).copied();
        let rest = cursor.filter(|it| *it > all.start).unwrap_or(all.end)..all.end;
        let has_rest = self.reader.ranks(&self.state[stream]).count(rest)? > 0;
        let cursor = cursor.filter(|_| has_rest);
        let (mut next, mut bytes) = (cursor.unwrap_or(all.start), 0);
        let (mut outcomes, mut plan) = (Vec::new(), Plan::default());
        let resume_at = loop {
            let wanted = count - plan.leaving.len();
            if wanted == 0 {
                break cursor;
            }
            // Pages double, so that a long run of letters that stay takes few attempts.
            let page = wanted.max(outcomes.len()).min(MAX_LETTERS - outcomes.len());
            if self.reader.ranks(&self.state[stream]).count(next..all.end)? == 0 {
                break None;
            } else if page == 0 || bytes >= MAX_LETTER_BYTES {
                // The letters that have gone hide nothing.
                break if plan.leaving.len() == outcomes.len() { cursor } else { Some(next) };
            }
            let runs = self.reader.ranks(&self.state[stream]).first_runs(next..all.end, page)?;
            let ordinals = Vec::from_iter(runs.into_iter().flatten());
            for (entry, ordinal) in self.read_letters(stream, &ordinals)?.into_iter().zip(ordinals)
            {
                if plan.leaving.len() == count || bytes >= MAX_LETTER_BYTES {
                    break;
                }
                (next, bytes) = (ordinal + 1, bytes + entry.packed().bytes());
                outcomes.push(self.plan_letter(key, (entry, ordinal), permits, &mut plan)?);
            }
        };
        self.send_back(stream, plan)?;
        self.state.resume_redrive_at(stream, resume_at);
        Ok((outcomes, len))
    }

    /// The entries at the first of `ordinals`: at least one, and as many more as fit the limit.
    fn read_letters(&mut self, stream: u64, mut ordinals: &[u64]) -> Step<Vec<Entry>> {
        loop {
            let runs = runs_of(ordinals.iter().copied());
            let room = if ordinals.len() > 1 { MAX_LETTER_BYTES as u64 } else { u64::MAX };
            if let Some(parts) = self.reader.blocks(&self.state[stream], &runs, room)? {
                let entries = parts.into_iter().flat_map(|(block, ordinals)| {
                    ordinals.map(move |ordinal| Entry::new(block.clone(), ordinal))
                });
                return Ok(entries.collect());
            }
            ordinals = &ordinals[..ordinals.len() / 2];
        }
    }

    fn plan_letter(
        &mut self,
        key: &DbKey,
        (entry, ordinal): (Entry, u64),
        #[allow(unused_variables, reason = "only the daemon's users have rights")] permits: Permits,
        plan: &mut Plan,
    ) -> Step<Redrive> {
        let Some((source, field_count)) =
            DeadLetterSource::latest_in(&Vec::from_iter(entry.fields()))
        else {
            return Ok(Redrive::NotADeadLetter);
        };
        #[cfg(feature = "collections")]
        if !permits(&source) {
            return Ok(Redrive::Forbidden);
        }
        let DeadLetterSource { stream: name, id, group, .. } = source;
        let key = DbKey { name, ..*key };
        let Some(Found::Stream(stream)) = self.find_key(&key)? else {
            return Ok(Redrive::GroupGone);
        };
        let Some(rows) = self.state[stream].groups.get(&group).map(|it| &it.rows) else {
            return Ok(Redrive::GroupGone);
        };
        let row = (stream, group.clone(), id);
        if rows.get(&id).is_some() || plan.rows.contains(&row) {
            return Ok(Redrive::AlreadyPending);
        }
        let letter = Letter { entry, id, field_count };
        let (bytes, size) = letter.with_fields(|fields| (fields.bytes(), redriven_size(fields)));
        if self.state.redriven_bytes() + plan.redriven_bytes + size > MAX_REDRIVEN_BYTES {
            return Ok(Redrive::NoRoom);
        }
        plan.redriven_bytes += size;
        plan.effect_bytes += bytes + 3 * group.len() + 2 * EFFECT_BYTES;
        plan.rows.insert(row);
        plan.leaving.push((letter.entry.id(), ordinal));
        plan.letters.entry((key, stream, group)).or_default().push(letter);
        Ok(Redrive::Returned)
    }

    fn send_back(&mut self, dead_letters: u64, plan: Plan) -> Step<()> {
        if plan.leaving.is_empty() {
            return Ok(());
        }
        self.prefetch_new_head(dead_letters, plan.leaving.iter().map(|(_, ordinal)| *ordinal))?;
        self.admit(Change::Append, plan.effect_bytes)?;
        for ((key, stream, name), letters) in &plan.letters {
            let (stream, group) = (*stream, &**name);
            for letter in letters {
                let id = letter.id;
                self.put_pending(GroupKey { key, stream, name }, None, 0, 0, id)?;
                letter.with_fields(|fields| {
                    self.emit(Effect::KeepEntry { stream, group, id, fields })
                })?;
            }
            let ids = letters.iter().map(|letter| letter.id).collect();
            self.emit_notice(stream, Notice::Released { group, ids })?;
        }
        self.delete_located(dead_letters, &plan.leaving)
    }
}
