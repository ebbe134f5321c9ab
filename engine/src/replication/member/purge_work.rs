//! The I/O of a member's purge.

use std::io::ErrorKind;
use std::time::Duration;

use super::folder::Folder;
use super::format::PurgeOutcome;
use super::node::PurgeJob;
use super::shared::Shared;
use crate::env::Clock;
use crate::error::{Error, Result};
use crate::replication::PurgeFault;

/// Between two steps of erasing, the log's writer gets this long to take its locks.
const PAUSE: Duration = Duration::from_millis(1);

impl Shared {
    /// Does the next job of the purge that is under way, if there is one.
    pub fn keep_purging(&self, folder: &Folder, clock: &dyn Clock) {
        let released = self.log.released();
        let Some(Some((token, job))) = self.with(|node| node.take_purge_job(released)) else {
            return;
        };
        let outcome = match &job {
            PurgeJob::PurgeStore(store) => outcome_of(store.core().purge_files()),
            PurgeJob::Checkpoint(store) => outcome_of(store.checkpoint()),
            PurgeJob::EraseLog => match self.erase_log(clock).and_then(|()| other_files(folder)) {
                Ok(Some(fault)) => Some(Err(fault)),
                erased => outcome_of(erased.map(drop)),
            },
        };
        self.with(|node| node.finish_purge_job(token, &job, outcome));
    }

    fn erase_log(&self, clock: &dyn Clock) -> Result<()> {
        let erased = self.log.erase_released(|| {
            clock.sleep(PAUSE);
            if self.is_running() { Ok(()) } else { Err(Error::Closed) }
        });
        if let Err(failure @ Error::Failed(_)) = &erased {
            self.stop(failure.clone());
        }
        erased
    }
}

/// The fault, if the member has part of a copy on its disk, which could be from before the purge.
fn other_files(folder: &Folder) -> Result<Option<PurgeFault>> {
    let has_copy = folder.has(&folder.incoming())? || folder.has(&folder.installing())?;
    let fault = has_copy.then_some(PurgeFault::Behind);
    // Otherwise a power cut could bring back one that has just been deleted.
    folder.sync(&folder.member()).map(|()| fault)
}

fn outcome_of(done: Result<()>) -> Option<PurgeOutcome> {
    let error = match done {
        Ok(()) => return Some(Ok(())),
        Err(Error::Closed | Error::WouldBlock) => return None,
        Err(error) => error,
    };
    tracing::error!("a purge has failed: {error}");
    Some(Err(match error {
        Error::Damaged(_) => PurgeFault::Damaged,
        _ if error.is_out_of_space() => PurgeFault::DiskFull,
        Error::Io { cause, .. } if cause.kind() == ErrorKind::ResourceBusy => PurgeFault::InUse,
        _ => PurgeFault::Failed,
    }))
}
