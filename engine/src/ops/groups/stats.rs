//! A group's counts, and the ages of the entries that wait for it.

use std::time::Duration;

use crate::error::Error;
use crate::format::{Effect, Tally};
use crate::ops::exec::{GroupKey, Op, Reader, Step, Stop};
use crate::state::{DbKey, Group, Least, PendingRow, Stream};
use crate::types::time::{EARLIEST_PLAUSIBLE, Millis, elapsed};
use crate::types::{GroupStats, Id, Name};

impl Op<'_> {
    pub fn group_stats(&mut self, key: GroupKey) -> Step<GroupStats> {
        self.place_group(key)?;
        let (stream, reader, now) = (&self.state[key.stream], &mut self.reader, self.now);
        let group = &stream.groups[key.name];
        let unread = reader.unread_from(stream, group.tally.position)?;
        let next = next_live(reader, stream, group.tally.position)?;
        let undelivered = (next < stream.counters.end).then(|| appended(reader, stream, next));
        let mut age = |row: PendingRow| pending_age(reader, stream, row.id, now);
        let (unacked, released) =
            (group.rows.first().map(&mut age), first_released(group).map(age));
        // An entry is at least as old as its delivery, even if the clock was ahead at its append.
        let longest_idle = group.rows.first_delivery_from(0).map(|time| elapsed(time, now));
        Ok(GroupStats {
            delivered: group.tally.delivered,
            redelivered: group.tally.redelivered,
            acked: group.tally.acked,
            dead_lettered: group.tally.dead_lettered,
            removed_undelivered: stream.removed_undelivered(&group.tally, unread),
            oldest_undelivered: undelivered.transpose()?.map(|time| elapsed(time, now)),
            oldest_unacked: unacked.transpose()?.max(longest_idle),
            oldest_released: released.transpose()?,
        })
    }

    pub fn first_groups(&mut self, key: &DbKey, count: usize) -> Step<Vec<Name>> {
        let stream = self.require_stream(key)?;
        Ok(self.state[stream].groups.keys().take(count).cloned().collect())
    }

    /// The tally of a group, which may be new, once its cursor is at `cursor`. Where that takes a
    /// block that cannot be read, the group is left unplaced, so that a cursor can be set past
    /// damage.
    pub(in crate::ops) fn tally_at(
        &mut self,
        stream: u64,
        group: &[u8],
        cursor: Id,
    ) -> Step<Tally> {
        let stream = &self.state[stream];
        let position = match self.reader.seek_after(stream, cursor) {
            Err(Stop::Refused(_)) => None,
            found => Some(found?),
        };
        self.reader.moved_tally(stream, group, cursor, position)
    }

    /// Places a group that has had no delivery since format 1, so that its losses count from now
    /// on. This is not logged, because a follower must be able to do it. The next checkpoint
    /// stores it.
    fn place_group(&mut self, key: GroupKey) -> Step<()> {
        let &Group { cursor, entries_read, tally, .. } = self.group(key);
        if tally.is_placed() {
            return Ok(());
        }
        let (stream, group) = (key.stream, &**key.name);
        let tally = Some(self.tally_at(stream, group, cursor)?).filter(Tally::is_placed);
        if tally.is_some() {
            let effect = Effect::PutGroup { stream, group, cursor, entries_read, tally };
            self.state.apply(&effect).map_err(|problem| Stop::Poisoned(problem.0))?;
        }
        Ok(())
    }
}

fn first_released(group: &Group) -> Option<PendingRow> {
    if group.released == 0 {
        return None;
    }
    group.rows.select(Id::MIN..=Id::MAX, Least::has_released).next()
}

/// The time since a pending entry was appended. If the entry is gone, its ID tells. If that is no
/// time, the entry is at least as old as the one after it.
fn pending_age(reader: &mut Reader, stream: &Stream, id: Id, now: Millis) -> Step<Duration> {
    let ordinal = match reader.locate(stream, id) {
        Err(Stop::Refused(Error::Damaged(_))) => None,
        found => found?,
    };
    let time = match ordinal {
        Some(ordinal) => appended(reader, stream, ordinal)?,
        None if (EARLIEST_PLAUSIBLE..=now).contains(&id.ms) => id.ms,
        None => {
            let next = match reader.seek(stream, id) {
                Err(Stop::Refused(Error::Damaged(_))) => stream.counters.end,
                found => next_live(reader, stream, found?)?,
            };
            appended(reader, stream, next)?
        }
    };
    Ok(elapsed(time, now))
}

/// The first live entry from `ordinal` on. If damage hides that, `ordinal` stands for it.
fn next_live(reader: &mut Reader, stream: &Stream, ordinal: u64) -> Step<u64> {
    match reader.ranks(stream).skip(ordinal, 0) {
        Err(Stop::Refused(Error::Damaged(_))) => Ok(ordinal.max(stream.counters.head)),
        found => found,
    }
}

/// When the live entry at `ordinal` was appended, or for the stream's end, when its last one was.
/// Damage is what makes a group stuck, so it must not hide the age: an entry in a damaged block
/// counts as no older than the last of its extent.
fn appended(reader: &mut Reader, stream: &Stream, ordinal: u64) -> Step<Millis> {
    let second = match stream.extents.holding(ordinal) {
        None => stream.counters.last_second,
        Some(extent) => match reader.second_at(stream, ordinal) {
            Err(Stop::Refused(Error::Damaged(_))) => extent.span.last_second,
            found => found?,
        },
    };
    Ok(second.saturating_mul(1000))
}
