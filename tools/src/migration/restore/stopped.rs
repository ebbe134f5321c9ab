//! A store that no daemon has open, as the destination. It runs no timers, so no policy acts.

use std::time::Duration;

use thalweg::rdb::{GroupState, is_refusal};
use thalweg::{Error, Name, StreamPolicy};

use super::destination::{Destination, Finished, Refusal};
use super::retention::removed_at_once;
use crate::migration::Result;
use crate::migration::model::draft_of;
use crate::migration::sides::{Step, Target};
use crate::migration::store::StoreTarget;

impl Destination for StoreTarget {
    fn takes_redriven_entries(&self) -> bool {
        true
    }

    fn create(&mut self, key: &Name, groups: &[GroupState]) -> Result<()> {
        self.apply(key, Step::Create(groups))
    }

    fn publish(&mut self, drafts: &[Finished]) -> Result<Vec<Refusal>> {
        drafts.iter().map(|it| as_refusal(self.atomically(|| publish(self, it)))).collect()
    }

    fn prepend(&mut self, key: &Name, count: u64, persists: bool) -> Result<Refusal> {
        let stream = self.database.stream(key);
        as_refusal(self.atomically(|| {
            stream.prepend(&draft_of(key), count, false)?;
            if persists {
                stream.update_policy(&no_retention())?;
                stream.persist()?;
            }
            Ok(())
        }))
    }

    fn is_over_limits(&mut self, key: &Name, _: u64) -> Result<bool> {
        let stream = self.database.stream(key);
        let outcome = stream.limits_without_groups().and_then(|limits| {
            // Entries count towards a limit on size only once they are in files.
            if limits.max_bytes.is_some_and(|it| it.value > 0) {
                self.batched_store.store.checkpoint()?;
            }
            removed_at_once(&stream)
        });
        match outcome {
            // It has just expired.
            Err(Error::NoSuchStream(_)) => Ok(false),
            removed => Ok(removed? > 0),
        }
    }
}

/// A transaction is not rolled back, so the rename comes after all that could be refused.
fn publish(target: &StoreTarget, finished: &Finished) -> thalweg::Result<()> {
    let (name, key) = (draft_of(finished.key), target.database.key(finished.key));
    if let Some(original) = &finished.original {
        let draft = target.database.stream(&name);
        draft.restore_groups_of(original)?;
        if finished.persists {
            draft.update_policy(&no_retention())?;
        }
    }
    // No one else writes to this store, so a key that was free still is.
    target.database.key(&name).rename(finished.key)?;
    finished.expires_at.map_or_else(|| key.persist().map(drop), |at| key.restore_expiry(at))
}

fn no_retention() -> StreamPolicy {
    StreamPolicy::new().max_age(Duration::ZERO).max_bytes(0).max_len(0)
}

fn as_refusal(outcome: thalweg::Result<()>) -> Result<Refusal> {
    match outcome {
        Err(error) if is_refusal(&error) || matches!(error, Error::NoSuchStream(_)) => {
            Ok(Some(error.to_string()))
        }
        outcome => Ok(outcome.map(|()| None)?),
    }
}
