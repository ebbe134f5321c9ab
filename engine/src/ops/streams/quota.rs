//! The quota on a stream's bytes.

use crate::error::Error;
use crate::ops::exec::{Op, Shortage, Step, Stop};
use crate::state::{DbKey, Stream};

impl Op<'_> {
    /// Fails if the stream is at its quota.
    #[inline]
    pub(in crate::ops) fn check_quota(&self, stream: &Stream) -> Step<()> {
        match stream.limit(|it| it.quota) {
            Some(quota) if stream.extents.bytes().stored() >= quota && !self.is_applier() => {
                self.check_charge(stream, quota, 0)
            }
            _ => Ok(()),
        }
    }

    /// Fails if the key's stream would be at its quota with `added` more bytes. `stream` is
    /// `None` if the stream has yet to be created.
    pub(super) fn check_quota_after(
        &self,
        key: &DbKey,
        stream: Option<&Stream>,
        added: u64,
    ) -> Step<()> {
        let Some(stream) = stream else {
            return match self.state.quota_of_new_stream(key).filter(|quota| added >= *quota) {
                Some(quota) => Err(Error::QuotaReached { key: key.name.clone(), quota }.into()),
                None => Ok(()),
            };
        };
        match stream.limit(|it| it.quota) {
            Some(quota) if stream.extents.bytes().stored() + added >= quota => {
                self.check_charge(stream, quota, added)
            }
            _ => Ok(()),
        }
    }

    /// A fast queue can fill its quota with deleted entries that are still in memory. Its append
    /// then waits for a checkpoint to drop them. An append that cannot wait is let in, since those
    /// entries will never reach the stream's files. Their bytes are an estimate, so live entries
    /// may pass the quota until that checkpoint.
    fn check_charge(&self, stream: &Stream, quota: u64, added: u64) -> Step<()> {
        let charge = self.charge(stream, quota);
        let may_wait = !(self.in_transaction || self.reader.has_effects);
        match (charge.bytes + added).checked_sub(quota) {
            None => Ok(()),
            Some(excess) if excess < charge.fleeting_bytes => match may_wait {
                true => Err(Stop::NoSpace(Shortage::Quota)),
                false => Ok(()),
            },
            Some(_) => Err(Error::QuotaReached { key: stream.header.name.clone(), quota }.into()),
        }
    }
}
