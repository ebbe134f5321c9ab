//! The steps of a mirror's life. Each is one operation, which waits for any open transaction, so
//! that no other commit can come between a change of phase and its own.

use crate::error::Error;
use crate::format::{Expiry, ValueChange, Verb};
use crate::ops::exec::{Change, EFFECT_BYTES, MIRROR_KEY, Op, Step, mirror_record};
use crate::state::{DATABASES, DbKey, SYSTEM_DATABASE};
use crate::types::mirror::{Phase, Position, Record};

/// Enough for the record, and for clearing every database and its omissions.
const STEP_BYTES: usize = 1024 + 2 * (DATABASES + 1) * EFFECT_BYTES;

impl Op<'_> {
    /// Says whether the store now follows `source`. It does not if it has keys of its own.
    pub fn follow(&mut self, source: &str, configured: &str) -> Step<bool> {
        if source.contains('\n') || configured.contains('\n') {
            return Err(Error::InvalidArgument("an address has no line breaks").into());
        }
        self.lock_all_keys()?;
        let (source, configured) = (source.to_owned(), configured.to_owned());
        let record = match mirror_record(self.state).filter(|it| it.phase.is_following()) {
            // The new source may share the old one's history, as after its failover.
            Some(record) => Record { source, configured, ..record },
            None if self.has_live_keys() => return Ok(false),
            None => {
                Record { phase: Phase::Waiting, source, configured, position: Position::default() }
            }
        };
        self.admit(Change::Small, STEP_BYTES)?;
        if record.phase == Phase::Waiting {
            self.clear_all()?;
            self.clear_all_omissions()?;
        }
        self.put_record(&record).map(|()| true)
    }

    fn has_live_keys(&self) -> bool {
        (0..DATABASES as u8).any(|it| self.stored_keys(it) > self.expired_keys(it))
    }

    /// Discards the source's data, to make way for its snapshot.
    pub fn begin_load(&mut self) -> Step<()> {
        let record = self.applied_record()?;
        self.lock_all_keys()?;
        self.admit(Change::Freeing, STEP_BYTES)?;
        self.put_record(&Record {
            phase: Phase::Loading,
            position: Position::default(),
            ..record
        })?;
        self.clear_all()?;
        self.clear_all_omissions()
    }

    /// Records that the store holds what its source did at `position`, and commits that with the
    /// open transaction, if there is one.
    pub fn commit_at(&mut self, position: &Position) -> Step<()> {
        let record = Record { phase: Phase::Streaming, ..self.applied_record()? };
        self.reach_key(&record_key())?;
        self.admit(Change::Freeing, STEP_BYTES)?;
        self.put_record(&Record { position: position.clone(), ..record })?;
        self.end_transaction();
        Ok(())
    }

    /// Ends following, and says whether it did. Part of a snapshot is never promoted: it is
    /// either discarded, or the reason for a refusal.
    pub fn promote_mirror(&mut self, discards_part: bool) -> Step<bool> {
        self.lock_all_keys()?;
        let Some(record) = mirror_record(self.state).filter(|it| it.phase.is_following()) else {
            return Ok(!discards_part);
        };
        if discards_part != (record.phase == Phase::Loading) {
            return Ok(false);
        }
        self.admit(Change::Freeing, STEP_BYTES)?;
        self.put_record(&Record { phase: Phase::Promoted, ..record })?;
        if discards_part {
            self.clear_all()?;
            self.clear_all_omissions()?;
        }
        Ok(true)
    }

    fn applied_record(&self) -> Step<Record> {
        let refusal = Error::InvalidArgument("the session is not the applier of a mirror");
        mirror_record(self.state).filter(|_| self.is_applier()).ok_or(refusal.into())
    }

    fn put_record(&mut self, record: &Record) -> Step<()> {
        let text = record.encode();
        let change = ValueChange::SetString { string: text.as_bytes(), expiry: Expiry::Never };
        self.emit_change(&record_key(), Verb::Set, change)
    }
}

fn record_key() -> DbKey {
    DbKey::new(SYSTEM_DATABASE, MIRROR_KEY)
}
