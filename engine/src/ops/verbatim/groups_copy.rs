//! Carries a stream's groups and policies from one store to another, as the records that a copy
//! within a store is made of. Those have what Redis's model lacks, such as redriven entries.

use crate::error::Error;
use crate::format::{CommitDecoder, Effect};
use crate::ops::exec::{Change, Op, Step, Stop};
use crate::state::{DbKey, MAX_REDRIVEN_BYTES};

pub(crate) struct GroupsCopy {
    records: Vec<u8>,
    redriven_bytes: u64,
}

impl Op<'_> {
    /// The number of the stream at `key`, and the ordinal of its first entry.
    pub fn number_and_head(&mut self, key: &DbKey) -> Step<(u64, u64)> {
        let number = self.require_stream(key)?;
        Ok((number, self.state[number].counters.head))
    }

    /// Describes them for another store's stream, which has the same live entries.
    pub fn copy_groups(&mut self, key: &DbKey, (number, head): (u64, u64)) -> Step<GroupsCopy> {
        let source = self.require_stream(key)?;
        let source = &self.state[source];
        let records = self.reader.describe_as(source, number, head)?;
        Ok(GroupsCopy { records, redriven_bytes: source.redriven_bytes })
    }

    pub fn restore_groups(&mut self, key: &DbKey, number: u64, copy: &GroupsCopy) -> Step<()> {
        if self.require_stream(key)? != number {
            return Err(Error::NoSuchStream(key.name.clone()).into());
        }
        if copy.redriven_bytes > MAX_REDRIVEN_BYTES.saturating_sub(self.state.redriven_bytes()) {
            return Err(Error::TOO_MUCH_REDRIVEN.into());
        }
        self.admit(Change::Append, copy.records.len())?;
        for effect in CommitDecoder::new(&copy.records) {
            match effect.map_err(|problem| Stop::Poisoned(problem.0))? {
                Effect::SetExpiry { .. } | Effect::PutIdempotencyKey { .. } => {}
                effect => self.emit(effect)?,
            }
        }
        self.count_changes(1);
        Ok(())
    }

    pub fn has_redriven_entries(&mut self, key: &DbKey) -> Step<bool> {
        let number = self.require_stream(key)?;
        Ok(self.state[number].redriven_bytes > 0)
    }
}
