//! Writes streams to a store that no daemon has open.

use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime, UNIX_EPOCH};

use thalweg::{
    AppendOptions, ClaimOptions, CursorOptions, Error, ExpireIf, Id, LastIdOptions, NewId, Release,
    ReleaseOptions, Start, Store, Stream, Trim,
};

use super::Result;
use super::model::{Key, Pending, Source, Step, Target, UNFINISHED};
use super::store_source::StoreSource;
use crate::batched_store::BatchedStore;

/// What each step counts towards a batch, beside its fields.
const STEP_BYTES: usize = 32;
/// The start of the year 2000. A lower ID is a counter, not a time.
const EARLIEST_PLAUSIBLE_MS: u64 = 946_684_800_000;

pub struct StoreTarget {
    dir: PathBuf,
    batched_store: BatchedStore,
}

impl StoreTarget {
    pub fn open(dir: &Path) -> Result<Self> {
        Ok(Self { dir: dir.to_owned(), batched_store: BatchedStore::open(dir)? })
    }

    pub fn close(self) -> Result<()> {
        Ok(self.batched_store.store.close()?)
    }

    fn stream(&self, key: &Key) -> Result<Stream> {
        let database = self.batched_store.session.database(key.database as usize)?;
        Ok(database.stream(&key.name))
    }
}

impl Target for StoreTarget {
    fn has_database(&mut self, database: u64) -> Result<bool> {
        Ok(database < Store::DATABASES as u64)
    }

    fn can_release(&self) -> bool {
        true
    }

    fn has(&mut self, key: &Key) -> Result<bool> {
        let database = self.batched_store.session.database(key.database as usize)?;
        Ok(database.key(&key.name).exists()?)
    }

    fn is_unfinished(&mut self, key: &Key) -> Result<bool> {
        match self.stream(key)?.group(UNFINISHED).check() {
            Err(Error::NoSuchStream(_) | Error::NoSuchGroup { .. } | Error::WrongType { .. }) => {
                Ok(false)
            }
            checked => Ok(checked.map(|()| true)?),
        }
    }

    fn apply(&mut self, key: &Key, step: Step) -> Result<()> {
        let field_bytes = match step {
            Step::Append(_, fields) => fields.iter().map(|it| it.0.len() + it.1.len()).sum(),
            _ => 0,
        };
        apply(&self.stream(key)?, step)?;
        self.batched_store.wrote(STEP_BYTES + field_bytes)?;
        Ok(())
    }

    fn publish(&mut self, key: &Key, expires_at: Option<u64>) -> Result<bool> {
        let (draft, published) = (self.stream(&key.draft())?, self.stream(key)?);
        self.batched_store.session.begin()?;
        // A transaction has no rollback, so the group that marks a draft is destroyed only after
        // the rename has succeeded.
        let outcome = draft.rename_if_free(&key.name).and_then(|was_free| {
            if was_free {
                published.group(UNFINISHED).destroy()?;
                if let Some(ms) = expires_at {
                    published.expire_at(time(ms), ExpireIf::Always)?;
                }
            }
            draft.remove().map(|_| was_free)
        });
        // The commit is not waited for: a crash before the next wait only leaves the stream
        // unfinished.
        drop(self.batched_store.session.commit());
        Ok(outcome?)
    }

    fn remove(&mut self, key: &Key) -> Result<()> {
        self.stream(key)?.remove()?;
        Ok(self.batched_store.flush()?)
    }

    fn reader(&mut self) -> Result<Box<dyn Source>> {
        // A checkpoint comes first, so that the comparison reads the entries from their final
        // files.
        self.batched_store.flush()?;
        self.batched_store.store.checkpoint()?;
        Ok(Box::new(StoreSource::open(&self.dir)?))
    }
}

fn apply(stream: &Stream, step: Step) -> thalweg::Result<()> {
    let at = |id| AppendOptions::new().id(NewId::Exact(id));
    match step {
        Step::CreateGroup(name) => stream.create_group(name, Start::Beginning).map(drop),
        Step::CreateConsumer(group, name) => stream.group(group).consumer(name).create().map(drop),
        // A stream's append times never decrease. A placeholder gets the earliest time, so that the
        // real entries can keep their own.
        Step::AppendPlaceholder(id) => {
            let options = at(id).appended_at(UNIX_EPOCH);
            stream.append_with(&options, [("", "")]).map(drop)
        }
        Step::MakePending(group, id, row) => make_pending(&stream.group(group), id, row),
        Step::Rewind => {
            stream.trim(Trim::max_len(0))?;
            stream.set_last_id(Id::MIN, &LastIdOptions::new())
        }
        Step::Append(id, fields) => {
            // The engine takes a time in the future as now.
            let options = match id.ms {
                ms @ EARLIEST_PLAUSIBLE_MS.. => at(id).appended_at(time(ms)),
                _ => at(id),
            };
            stream.append_with(&options, fields.iter().copied()).map(drop)
        }
        Step::SetCounters(metadata) => {
            let counters = LastIdOptions::new()
                .entries_added(metadata.entries_added)
                .max_deleted(metadata.max_deleted);
            stream.set_last_id(metadata.last_id, &counters)
        }
        Step::SetCursor(name, group) => {
            let options = group
                .entries_read
                .into_iter()
                .fold(CursorOptions::new(), CursorOptions::entries_read);
            (stream.group(name)).set_cursor_with(Start::After(group.cursor), &options)
        }
    }
}

fn make_pending(group: &thalweg::Group, id: Id, row: &Pending) -> thalweg::Result<()> {
    let Some(owner) = &row.owner else {
        let release = ReleaseOptions::new(Release::Fail).deliveries(row.deliveries);
        return group.release_with([id], &release.force()).map(drop);
    };
    let claim = ClaimOptions::new(Duration::ZERO)
        .delivered_at(time(row.delivered_at))
        .deliveries(row.deliveries);
    (group.consumer(owner).claim([id], &claim.force().ids_only())).map(drop)
}

fn time(ms: u64) -> SystemTime {
    UNIX_EPOCH + Duration::from_millis(ms)
}
