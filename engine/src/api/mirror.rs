//! What the daemon needs to mirror a Redis server. Any release may change it.
//!
//! A mirror's numbered databases take writes from one session only, the *applier*. Others get
//! [`Error::ReadOnly`](crate::Error::ReadOnly). No key expires and no policy acts until the mirror
//! is promoted, though readers do not see a key whose time has passed. The store knows all this
//! from a [`Record`] that it keeps, so it holds from the moment that the store opens.

use super::{Database, Group, Session, Store, Stream};
use crate::error::Result;
use crate::format::PackedFields;
pub use crate::types::mirror::{Claim, Omission, Phase, Position, Record, Status};
use crate::types::{AppendOptions, Name};

impl Store {
    /// The phase, if the store has ever followed a source. This takes no lock.
    #[inline]
    pub fn mirror_phase(&self) -> Option<Phase> {
        self.core().mirror_phase()
    }
}

impl Session {
    /// What the store knows of its source, with at most so many of its omissions.
    pub fn mirror_status(&self, most_omissions: usize) -> Result<Option<Status>> {
        self.session.run(|op| Ok(op.mirror_status(most_omissions)))
    }

    /// Makes the store a mirror of `source`, unless it has keys of its own, and says whether it
    /// did. One that is a mirror already keeps its data and its position.
    pub fn follow(&self, source: &str, configured: &str) -> Result<bool> {
        self.session.run(|op| op.follow(source, configured))
    }

    /// Lets a mirror take writes, unless it holds only part of a snapshot. Says whether the store
    /// now takes them.
    pub fn promote(&self) -> Result<bool> {
        self.session.run(|op| op.promote_mirror(false))
    }

    /// If the store holds only part of a snapshot, empties and promotes it. Says whether it did.
    pub fn give_up_load(&self) -> Result<bool> {
        self.session.run(|op| op.promote_mirror(true))
    }

    /// Makes this session the applier, in place of any other.
    pub fn become_applier(&self) -> Result<()> {
        self.session.run(|op| {
            op.become_applier();
            Ok(())
        })
    }

    /// Fails with [`Error::DiskFull`](crate::Error::DiskFull) unless there is room for about
    /// `bytes` of the source's data. Until the next checkpoint, a value counts several times over.
    pub fn check_room_for(&self, bytes: usize) -> Result<()> {
        self.session.run(|op| op.check_disk_room((bytes as u64).saturating_mul(5)))
    }

    /// Empties the mirror, which is [`Phase::Loading`] until [`commit_at`](Self::commit_at).
    pub fn begin_load(&self) -> Result<()> {
        self.session.run(|op| op.begin_load())
    }

    /// Records the position in the same commit as the open transaction, if there is one. Call
    /// [`commit`](Self::commit) next, and wait for that.
    pub fn commit_at(&self, position: &Position) -> Result<()> {
        self.session.run(|op| op.commit_at(position))
    }

    /// Records an [`Omission`], and says whether it is new. If it is a key, the key is removed.
    pub fn omit(&self, database: Option<usize>, name: &[u8], reason: &str) -> Result<bool> {
        let database = database.map(Database::check_index).transpose()?;
        self.session.run(|op| op.omit(database, name, reason.as_bytes()))
    }

    /// Whether that omission is recorded.
    pub fn is_omitted(&self, database: Option<usize>, name: &[u8]) -> Result<bool> {
        let database = database.map(Database::check_index).transpose()?;
        self.session.run(|op| Ok(op.is_omitted(database, name)))
    }

    /// Takes that omission off the record, if it is there.
    pub fn forget_omission(&self, database: Option<usize>, name: &[u8]) -> Result<()> {
        let database = database.map(Database::check_index).transpose()?;
        self.session.run(|op| op.forget_omission(database, name))
    }

    /// The names of all omissions that are not keys.
    pub fn other_omissions(&self) -> Result<Vec<Name>> {
        self.session.run(|op| Ok(op.other_omissions()))
    }
}

impl Database {
    /// As [`clear`](Self::clear), and forgets the database's omitted keys.
    pub fn clear_mirrored(&self) -> Result<()> {
        self.session.run(|op| op.clear_mirrored(self.index))
    }

    /// As [`swap`](Self::swap), and swaps the databases' omitted keys.
    pub fn swap_mirrored(&self, other: usize) -> Result<()> {
        let other = Self::check_index(other)?;
        self.session.run(|op| op.swap_mirrored(self.index, other))
    }
}

impl Stream {
    /// Repeats an append of the source's. An idempotent one with an exact ID is appended and
    /// remembered, and one without is only counted as a duplicate.
    pub fn replay_append(
        &self,
        options: &AppendOptions,
        fields: impl IntoIterator<Item = (impl AsRef<[u8]>, impl AsRef<[u8]>)>,
    ) -> Result<()> {
        PackedFields::pack(fields, |fields| {
            self.session.run(|op| op.replay_append(&self.key, options, fields))
        })
    }
}

impl Group {
    /// Repeats a delivery or a claim of the source's.
    pub fn replay_claim(&self, claim: &Claim) -> Result<()> {
        self.run(|op, group| op.replay_claim(group, claim))
    }
}
