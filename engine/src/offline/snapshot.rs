//! A store's state at one commit, loaded without writing or locking anything.
//!
//! A running daemon may replace the manifest, reuse log files and unlink journals while they
//! are being read. Each of those can look like damage, but not twice in the same place. So
//! damage is believed only when a second attempt finds the same damage.

use std::fmt;
use std::ops::Range;
use std::path::Path;
use std::sync::Arc;

use super::blocks::Blocks;
use super::doubts::Doubts;
use super::finding::{Finding, unless_damaged};
use super::log_copy::LogCopy;
use super::salvage::{Salvaged, check_manifest_if_possible, salvage};
use super::survey::Listing;
use super::unfolding::unfold;
use crate::checkpoint::Sizes;
use crate::env::{FileSystem, OsFileSystem};
use crate::error::{Error, Result};
use crate::format::{FileId, Manifest};
use crate::log::{LogEnd, replay};
use crate::runtime::load_checkpoint;
use crate::state::State;
use crate::storage::{Directory, ManifestFile};

const MAX_ATTEMPTS: usize = 1000;

/// A read-only view of a store, which includes what is only in its commit log.
///
/// ```
/// # fn main() -> thalweg::Result<()> {
/// # let folder = tempfile::tempdir().unwrap();
/// let store = thalweg::Store::open(&folder)?;
/// store.stream("ticks").append([("price", "9530")])?;
///
/// let snapshot = thalweg::unstable::Snapshot::open(folder.path())?;
/// assert_eq!(snapshot.stream(0, b"ticks").map(|it| it.length()), Some(1));
/// # Ok(())
/// # }
/// ```
pub struct Snapshot {
    pub(super) directory: Arc<Directory>,
    /// Rebuilt from the files, if the one on disk cannot be used.
    pub(super) manifest: Manifest,
    pub(super) state: State,
    pub(super) doubts: Doubts,
    pub(super) blocks: Blocks,
    pub(super) end: LogEnd,
    pub(super) findings: Vec<Finding>,
    pub(super) consequences: Vec<String>,
}

impl Snapshot {
    /// Loads the store in `root`. Damage does not make this fail: see [`Self::findings`].
    pub fn open(root: &Path) -> Result<Self> {
        Self::open_on(Arc::new(OsFileSystem), root)
    }

    /// Like [`Self::open`], on another file system.
    pub fn open_on(file_system: Arc<dyn FileSystem>, root: &Path) -> Result<Self> {
        let names = file_system.list(root);
        names.map_err(|cause| Error::io("read", root, cause))?;
        let mut suspected = None;
        for _ in 0..MAX_ATTEMPTS {
            match Self::recover(&file_system, root) {
                Ok(Some(snapshot)) => return Ok(snapshot),
                Ok(None) => {}
                Err(Error::Damaged(damage)) if suspected.as_ref() == Some(&damage) => {
                    return salvage(&file_system, root, Error::Damaged(damage)).map(Self::from);
                }
                Err(Error::Damaged(damage)) => suspected = Some(damage),
                Err(error) => return Err(error),
            }
        }
        let cause = std::io::Error::other("the store changes faster than it can be read");
        Err(Error::io("read", root, cause))
    }

    /// Loads the state as recovery would. Returns `None` if a concurrent checkpoint released
    /// log files during the copy, and the caller should try again.
    fn recover(file_system: &Arc<dyn FileSystem>, root: &Path) -> Result<Option<Self>> {
        let read_manifest = || ManifestFile::read(file_system.clone(), root);
        let file = read_manifest()?;
        let (directory, manifest) = (file.directory().clone(), file.current().clone());
        let log = LogCopy::take(&directory, &manifest)?;
        // A frame is overwritten, erased or unlinked only after a new manifest has moved past it.
        // If none has, the copy is therefore intact.
        let start = |it: &Manifest| (it.log_start, it.replay_from);
        if start(read_manifest()?.current()) != start(&manifest) {
            return Ok(None);
        }
        match check_manifest_if_possible(&directory, &manifest) {
            // The check can fail just because a daemon has replaced the manifest since it was
            // read. That is not damage.
            Err(_) if *read_manifest()?.current() != manifest => {}
            checked => checked?,
        }
        if let Some((fault, _)) = log.faults.first() {
            return Err(Error::damaged(&root.join(&fault.file), fault.offset, fault.problem));
        }
        let mut state = load_checkpoint(&directory, &manifest, Sizes::default().block)?;
        let end = replay(&log.ring, &manifest, |effect| {
            state.tally(effect);
            state.apply(effect)
        })?;
        unfold(&mut state, &Blocks::new(&directory, &manifest))?;

        Ok(Some(Self::from(Salvaged {
            directory,
            manifest,
            state,
            doubts: Doubts::default(),
            end,
            findings: Vec::new(),
            consequences: Vec::new(),
        })))
    }

    /// The damage that would stop the store from opening. Blocks have not been read.
    pub fn findings(&self) -> &[Finding] {
        &self.findings
    }

    /// How the view may differ from the store as it was, because of those findings.
    pub fn consequences(&self) -> &[String] {
        &self.consequences
    }

    /// Drops the findings about missing files that the store no longer needs. A running daemon
    /// has unlinked those since the snapshot was taken.
    pub fn confirm(&self, mut findings: Vec<Finding>) -> Result<Vec<Finding>> {
        if findings.is_empty() {
            return Ok(findings);
        }
        // The folders are listed before the reload. The newer snapshot then includes every
        // change that led to the unlinking of a file that the listing lacks.
        let listing = self.listing()?;
        let missing = |finding: &Finding| finding.file_id.filter(|file| !listing.has(*file));
        if findings.iter().any(|it| missing(it).is_some()) {
            let newer = self.reload()?;
            findings.retain(|finding| match (missing(finding), &finding.lost) {
                (Some(file), Some((stream, ordinals))) => newer.needs(file, *stream, ordinals),
                (
                    Some(
                        file @ (FileId::Segment { stream, .. } | FileId::Compacted { stream, .. }),
                    ),
                    None,
                ) => newer.needs(file, stream, &(0..u64::MAX)),
                (Some(file), None) => newer.manifest.files().any(|it| it.0 == file),
                (None, _) => true,
            });
        }
        Ok(findings)
    }

    pub(super) fn reload(&self) -> Result<Self> {
        Self::open_on(self.directory.file_system.clone(), &self.directory.root)
    }

    pub(super) fn listing(&self) -> Result<Listing> {
        Listing::read(&*self.directory.file_system, &self.directory.root)
    }

    /// Whether some of these entries are to be read from `file`.
    pub(super) fn needs(&self, file: FileId, stream: u64, ordinals: &Range<u64>) -> bool {
        self.state.stream(stream).is_some_and(|it| {
            let extents = it.extents.from(ordinals.start);
            extents
                .take_while(|extent| extent.span.first < ordinals.end)
                .any(|extent| extent.source(stream).file() == Some(file))
        })
    }

    pub(super) fn unless_damaged<T>(&self, outcome: Result<T>) -> Result<Result<T, Finding>> {
        unless_damaged(&self.directory, outcome)
    }
}

impl From<Salvaged> for Snapshot {
    fn from(mut loaded: Salvaged) -> Self {
        // A snapshot never makes a checkpoint, so the records that wait for one are dropped.
        loaded.state.forget_records();
        Self {
            blocks: Blocks::new(&loaded.directory, &loaded.manifest),
            directory: loaded.directory,
            manifest: loaded.manifest,
            state: loaded.state,
            doubts: loaded.doubts,
            end: loaded.end,
            findings: loaded.findings,
            consequences: loaded.consequences,
        }
    }
}

impl fmt::Debug for Snapshot {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Snapshot").field("root", &self.directory.root).finish_non_exhaustive()
    }
}
