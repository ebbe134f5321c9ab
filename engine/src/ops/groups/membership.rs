//! Creating and removing groups and consumers, and moving cursors.

use crate::error::Error;
use crate::format::{Effect, Notice, Tally};
use crate::ops::exec::{Change, EFFECT_BYTES, GroupKey, Op, Step, Stop};
use crate::state::DbKey;
use crate::types::{GroupOptions, GroupPolicy, Id, Name, Start};

/// The longest name of a group or consumer that can come from Redis.
pub const MAX_NAME_BYTES: usize = 64 << 10;

impl Op<'_> {
    /// Limits the length of a name, because names are logged with every pending row that changes.
    /// Only new names are checked, since those that come from Redis may be longer.
    fn check_name(&self, name: &[u8]) -> Step<()> {
        let problem = match name.len() {
            ..=1024 => return Ok(()),
            _ if !self.is_applier() => "a group or consumer name is at most 1,024 bytes",
            len if len <= MAX_NAME_BYTES => return Ok(()),
            _ => "a group or consumer name is over the limit of 64 KiB",
        };
        Err(Error::InvalidArgument(problem).into())
    }

    pub fn create_group(
        &mut self,
        key: &DbKey,
        name: &[u8],
        start: Start,
        options: &GroupOptions,
    ) -> Step<()> {
        let existing = if options.existing_only {
            Some(self.require_stream(key)?)
        } else {
            self.find_stream(key)?
        };
        if existing.is_some_and(|stream| self.state[stream].groups.contains_key(name)) {
            return Err(Error::GroupExists.into());
        }
        self.check_name(name)?;
        self.admit(Change::Small, key.name.len() + name.len() + EFFECT_BYTES)?;
        let stream = existing.map_or_else(|| self.create_stream(key), Ok)?;
        self.put_cursor(stream, name, start, options.entries_read)?;
        self.count_changes(1);
        Ok(())
    }

    pub fn set_cursor(
        &mut self,
        group: GroupKey,
        start: Start,
        entries_read: Option<u64>,
    ) -> Step<()> {
        self.admit(Change::Small, group.name.len())?;
        self.put_cursor(group.stream, group.name, start, entries_read)?;
        self.count_changes(1);
        self.emit_notice(group.stream, Notice::CursorSet { group: group.name })
    }

    fn put_cursor(
        &mut self,
        stream: u64,
        group: &[u8],
        start: Start,
        entries_read: Option<u64>,
    ) -> Step<()> {
        let counters = self.state[stream].counters;
        let cursor = match start {
            Start::Beginning => Id::MIN,
            Start::End => counters.last_id,
            Start::After(id) => id,
        };
        let entries_read = entries_read.map(|read| read.min(counters.entries_added));
        // This may stop for a block, but not after an effect: a stream that was just made has none.
        let tally = self.tally_at(stream, group, cursor)?;
        self.put_group(stream, group, cursor, entries_read, tally)
    }

    /// Creates a group or moves its cursor. `tally` must be its tally at that cursor.
    pub(super) fn put_group(
        &mut self,
        stream: u64,
        group: &[u8],
        cursor: Id,
        entries_read: Option<u64>,
        tally: Tally,
    ) -> Step<()> {
        self.emit(Effect::PutGroup { stream, group, cursor, entries_read, tally: Some(tally) })
    }

    pub fn destroy_group(&mut self, group: GroupKey) -> Step<()> {
        self.admit(Change::Freeing, 2 * group.name.len())?;
        self.emit(Effect::RemoveGroup { stream: group.stream, group: group.name })?;
        self.count_changes(1);
        self.drop_group_policy(group)
    }

    /// Clears a destroyed group's policy. The policy is stored in the catalog, while the
    /// group's removal is recorded in the PEL journal, so the catalog needs an effect of its
    /// own.
    fn drop_group_policy(&mut self, group: GroupKey) -> Step<()> {
        let policies = self.state[group.stream].policies.as_ref();
        if !policies.is_some_and(|it| it.own_by_group.contains_key(group.name)) {
            return Ok(());
        }
        self.emit(Effect::SetGroupPolicy {
            stream: group.stream,
            group: group.name,
            policy: GroupPolicy::new(),
        })
    }

    pub fn create_consumer(&mut self, group: GroupKey, consumer: &Name) -> Step<bool> {
        let is_new = self.group(group).consumer(consumer).is_none();
        if is_new {
            self.check_name(consumer)?;
            self.admit(Change::Small, group.name.len() + consumer.len())?;
            self.touch_consumer(group, consumer, false)?;
        }
        Ok(is_new)
    }

    pub fn remove_consumer(&mut self, group: GroupKey, consumer: &Name) -> Step<u64> {
        let known = self.group(group);
        let Some(pending) = known.consumer(consumer).map(|it| known.row_count_of(it)) else {
            return Ok(0);
        };
        self.admit(Change::Small, group.name.len() + consumer.len())?;
        self.emit(Effect::RemoveConsumer { stream: group.stream, group: group.name, consumer })?;
        self.count_changes(1);
        Ok(pending)
    }

    /// Stops unless there is room for a read or claim that logs about `bytes` and has `effects`
    /// effects on rows and cursors. A known consumer's read that finds nothing needs no room.
    pub(super) fn admit_delivery(
        &mut self,
        group: GroupKey,
        consumer: &Name,
        effects: usize,
        bytes: usize,
    ) -> Step<()> {
        let is_known = || self.group(group).consumer(consumer).is_some();
        self.check_name(consumer).or_else(|long| if is_known() { Ok(()) } else { Err(long) })?;
        match effects {
            0 if is_known() => Ok(()),
            0 => self.admit(Change::Small, bytes),
            _ => self.admit(Change::Delivery, bytes),
        }
    }

    /// Notes that a consumer tried to read or claim, and whether it took an entry.
    pub(super) fn touch_consumer(
        &mut self,
        group: GroupKey,
        consumer: &Name,
        is_active: bool,
    ) -> Step<()> {
        let known = self.group(group).consumer(consumer).map(|it| it.active);
        let active = if is_active { Some(self.now) } else { known.flatten() };
        let effect = Effect::PutConsumer {
            stream: group.stream,
            group: group.name,
            consumer,
            seen: self.now,
            active,
        };
        if known.is_some() && !is_active {
            // Only the time at which the consumer was last seen changes. Apply that without
            // logging it, so that an empty poll costs no sync. The next checkpoint stores it,
            // and a crash before then loses only that time.
            return self.state.apply(&effect).map_err(|problem| Stop::Poisoned(problem.0));
        }
        self.count_changes(known.is_none().into());
        self.emit(effect)
    }
}

/// About how much a read or claim with `effects` effects logs for one stream, without its IDs and
/// dead letters.
pub(super) fn delivery_bytes(group: GroupKey, consumer: &Name, effects: usize) -> usize {
    // However many rows change, only the first of them repeats the names.
    const MOST_EFFECTS_WITH_NAMES: usize = 7;
    let effects = effects + 2;
    effects * (EFFECT_BYTES / 2)
        + effects.min(MOST_EFFECTS_WITH_NAMES) * (group.name.len() + consumer.len())
}
