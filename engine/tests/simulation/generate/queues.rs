//! Operations that lead to retries, dead letters and redrives, which chance alone seldom reaches.

use rand::seq::IteratorRandom;
use thalweg::{Release, Start};

use super::{Generator, KEYS};
use crate::Chance;
use crate::model::{Stream, on};
use crate::op::{GroupOp, GroupPolicy, Letters, Op, StreamOp};

fn has_letters(stream: &Stream) -> bool {
    stream.entries.values().any(|entry| entry.letter.is_some())
}

impl Generator<'_> {
    /// The next step on an entry's way to its group, to the dead letters, and back.
    pub(super) fn work_queue(&mut self) -> Op {
        let Some((stream, group)) =
            self.stream.and_then(|it| Some((it, it.groups.get(self.group)?)))
        else {
            let (name, start) = (self.group, Start::Beginning);
            let create =
                StreamOp::CreateGroup { name, start, entries_read: None, existing_only: false };
            return Op::Stream(self.key, create);
        };
        if on(group.policy.dead_letter.map(|(most, _)| most)).is_none() {
            let dead_letter = Some((self.random.pick(&[1, 2, 3]), self.random.pick(&KEYS)));
            let ack_wait = self.sometimes(2, &[1, 15]);
            let policy =
                GroupPolicy { dead_letter, ack_wait, ..self.group_policy().unwrap_or_default() };
            return Op::Group(self.key, self.group, GroupOp::SetPolicy(Some(policy)));
        }
        let ids = group.pending.keys().copied().choose_multiple(self.random, 2);
        let has_unread = stream.entries.keys().next_back() > Some(&group.cursor);
        if self.model.streams.values().any(|it| has_letters(it)) && self.random.one_in(2) {
            self.redrive()
        } else if !ids.is_empty() && self.random.one_in(2) {
            let reason = self.random.pick(&[Release::Fail, Release::Fatal]);
            Op::Group(
                self.key,
                self.group,
                GroupOp::Release { ids, reason, deliveries: None, force: false },
            )
        } else if has_unread || !ids.is_empty() {
            Op::ReadGroup(self.group_read())
        } else {
            self.on_stream(|it| StreamOp::Append(it.append()))
        }
    }

    /// Mostly from a stream that has dead letters.
    pub(super) fn redrive(&mut self) -> Op {
        let dead = self.model.streams.iter().filter(|(_, it)| has_letters(it)).choose(self.random);
        if let Some((key, stream)) = dead.filter(|_| !self.random.one_in(10)) {
            (self.key, self.stream) = (*key, Some(&**stream));
        }
        let letters = if self.random.one_in(2) {
            Letters::Listed(self.ids())
        } else {
            Letters::Oldest(self.count())
        };
        Op::Redrive(self.key, letters)
    }
}
