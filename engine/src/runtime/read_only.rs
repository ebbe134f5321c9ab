//! Opens a store without changing a byte of it.
//!
//! Recovery runs as usual, but only in memory. The store then has no log files and no threads,
//! and refuses every effect, as a follower does. Nothing expires and no policy acts, so a reader
//! sees all that the files hold, however old they are.

use std::io::{self, ErrorKind};
use std::path::Path;
use std::sync::Arc;

use super::config::Config;
use super::core::Core;
use super::manifest_check::check_manifest_against;
use super::open_store::OpenStore;
use super::recovery::{load_checkpoint, missing_files, replay_log};
use crate::env::{FileSystem, ReadOnlyFileSystem};
use crate::error::{Error, Result};
use crate::format::{CommitDecoder, Decoded, Decoder, FOLDERS, FileId, MEMBER_FOLDER, Malformed};
use crate::log::{CommitLog, Ring};
use crate::state::State;
use crate::storage::{ManifestFile, StoreLock};

/// A store that has been locked and read, and is not open yet.
pub(crate) struct ReadStore {
    lock: StoreLock,
    pub manifest: ManifestFile,
    files: Vec<FileId>,
    is_member: bool,
    state: State,
    /// The last commit in `state`.
    sequence: u64,
}

impl ReadStore {
    pub fn read(root: &Path, config: &Config) -> Result<Self> {
        let file_system: Arc<dyn FileSystem> =
            Arc::new(ReadOnlyFileSystem(config.file_system.clone()));
        let list = || file_system.list(root).map_err(|cause| Error::io("read", root, cause));
        // A wrong path is reported as one that cannot be read, before it fails to be locked.
        list()?;
        let (lock, names) = (StoreLock::share(&file_system, root)?, list()?);
        let has = |wanted: &str| names.iter().any(|name| name == wanted);
        // Archivers and object stores often drop empty folders.
        let folders = Vec::from_iter(FOLDERS.into_iter().filter(|it| has(it)));
        if !(has(&FileId::Manifest.name()) || has(FOLDERS[1]) && has(FOLDERS[2])) {
            let cause = io::Error::new(ErrorKind::NotFound, "it holds no Thalweg store");
            return Err(Error::io("read", root, cause));
        }

        let manifest = ManifestFile::read(file_system.clone(), root)?;
        let (directory, current) = (manifest.directory(), manifest.current());
        let files = directory.list_in(&folders)?;
        check_manifest_against(directory, current, files.clone())?;
        let mut state = load_checkpoint(directory, current, config.sizes.block)?;
        let ring = Ring::open(directory.clone(), current, config.sizes.log_file)?;
        let sequence = replay_log(&ring, current, &mut state)?.sequence;
        Ok(Self { lock, files, is_member: has(MEMBER_FOLDER), state, sequence, manifest })
    }

    /// Applies those of these encoded commits that the state lacks.
    pub fn apply(&mut self, commits: &[u8]) -> Decoded<()> {
        let mut commits = Decoder::new(commits);
        while !commits.is_empty() {
            let (sequence, effects) = commits.commit()?;
            if sequence > self.sequence + 1 {
                return Err(Malformed("a commit is out of sequence"));
            }
            if sequence > self.sequence {
                for effect in CommitDecoder::new(effects) {
                    let effect = effect?;
                    self.state.tally(&effect);
                    self.state.apply(&effect)?;
                }
                self.sequence = sequence;
            }
        }
        Ok(())
    }

    /// As [`open`](Self::open), for a caller that cannot read the log of a replica set. Without
    /// that, a member's store lacks acknowledged writes.
    pub(super) fn open_alone(self, config: &Config) -> Result<OpenStore> {
        if self.is_member {
            return Err(Error::InReplicaSet(self.manifest.directory().root.clone()));
        }
        Ok(self.open(config))
    }

    pub fn open(self, config: &Config) -> OpenStore {
        let Self { lock, manifest, files, mut state, sequence, .. } = self;
        // These wait for a checkpoint, and there will be none.
        state.forget_records();
        let (directory, current) = (manifest.directory().clone(), manifest.current().clone());
        let missing = missing_files(&state, &files);
        for path in missing.iter().map(|file| directory.path(*file)) {
            tracing::error!("{} is missing: reads that need it will fail", path.display());
        }
        let log = CommitLog::of_reader(manifest, sequence, config.sizes.log_max);
        let services = config.services(directory, &current, log);
        services.blocks.set_has_met_damage(!missing.is_empty());
        let config = Config { is_read_only: true, ..config.clone() };
        OpenStore::without_workers(Core::new(config, services, state, sequence), lock)
    }
}

impl Core {
    #[inline]
    pub fn is_read_only(&self) -> bool {
        self.config.is_read_only
    }

    /// Call this before any work on files that does not go through an effect.
    pub(super) fn check_writable(&self) -> Result<()> {
        if self.is_read_only() { Err(Error::ReadOnly) } else { Ok(()) }
    }
}
