//! Copies a whole store into a folder of its own, so that a crash leaves all of it or no store.
//!
//! The copy is made and verified in the folder `restore.partial` inside the new one, which may be
//! a mount point. A daemon refuses a folder that has this in it and no manifest. The files then
//! move up, the manifest last. The copy is never opened, so it keeps its format.

use std::fs::{self, DirBuilder, File, OpenOptions, TryLockError};
use std::io::{self, ErrorKind, Read};
use std::os::unix::fs::{DirBuilderExt, OpenOptionsExt};
use std::path::{Path, PathBuf};

use thalweg::Options;
use thalweg::replication::{detach, is_member};
use thalweg::unstable::Snapshot;

use crate::outcome::Failure;
use crate::output::Progress;

type Result<T> = std::result::Result<T, Failure>;

pub const DRAFT: &str = "restore.partial";
const MANIFEST: &str = "MANIFEST";
const LOCK: &str = "LOCK";
const MEMBER_LOG: &str = "member/raft";
/// The progress bar moves after each step.
const STEP_BYTES: u64 = 16 << 20;

/// Whether the store in `dir` has never been opened for writing, nor been restored there.
pub fn is_backup(dir: &Path) -> bool {
    let has_log = dir.join("log").read_dir().is_ok_and(|mut it| it.next().is_some());
    !(has_log || dir.join(LOCK).exists() || is_member(dir))
}

/// A copy that is not a store yet. Dropping it removes its files.
pub struct StoreCopy {
    root: PathBuf,
    pub draft: PathBuf,
    _lock: File,
}

impl StoreCopy {
    /// Takes the folder `root`, which must be missing, empty or that of an interrupted copy.
    pub fn begin(root: &Path) -> Result<Self> {
        create_folders(root)?;
        let lock = File::open(root).map_err(failed("open", root))?;
        lock.try_lock().map_err(|error| match error {
            TryLockError::WouldBlock => Failure::Held(root.to_owned()),
            TryLockError::Error(cause) => failed("lock", root)(cause),
        })?;
        let draft = root.join(DRAFT);
        let is_leftover =
            |path: &Path| draft.is_dir() && moved_names().any(|it| path.ends_with(it));
        let is_harmless = |path: &Path| {
            let name = path.file_name().unwrap_or_default();
            name == DRAFT || name == "lost+found" || name.as_encoded_bytes().starts_with(b".")
        };
        let paths = list(root)?;
        if !paths.iter().all(|it| is_leftover(it) || is_harmless(it)) {
            return Err(Failure::Usage(format!(
                "{} is not empty: a whole store is restored into a new folder. To add keys to a \
                 store, choose them with --match",
                root.display()
            )));
        }
        // The draft goes last, since it is what shows the others to be leftovers.
        paths.iter().filter(|it| is_leftover(it)).try_for_each(|it| remove(it))?;
        sync(root)?;
        if draft.exists() {
            list(&draft)?.iter().try_for_each(|it| remove(it))?;
        }
        create_folders(&draft)?;
        sync(root)?;
        Ok(Self { root: root.to_owned(), draft, _lock: lock })
    }

    /// Copies the bytes of the store in `source`, which the caller has locked. A member of a
    /// replica set becomes a standalone store.
    pub fn fill(&self, source: &Path) -> Result<()> {
        let mut files = Snapshot::open(source)?.needed_files();
        let mut folders = Vec::from(Snapshot::FOLDERS.map(PathBuf::from));
        let mut whole_files = vec![PathBuf::from(MANIFEST)];
        if source.join(MEMBER_LOG).exists() {
            let logs = Path::new(MEMBER_LOG).join(Snapshot::FOLDERS[0]);
            let paths = list(&source.join(&logs))?;
            whole_files.extend(paths.iter().filter_map(|it| Some(logs.join(it.file_name()?))));
            whole_files.push(Path::new(MEMBER_LOG).join(MANIFEST));
            folders.push(logs);
        }
        for file in whole_files {
            let path = source.join(&file);
            files.push((file, path.metadata().map_err(failed("read", &path))?.len()));
        }

        folders.iter().try_for_each(|it| create_folders(&self.draft.join(it)))?;
        let (mut progress, mut done) = (Progress::bytes("copying"), 0);
        let total = files.iter().map(|it| it.1).sum();
        for (file, len) in files {
            copy_file(&source.join(&file), &self.draft.join(&file), len, |bytes| {
                done += bytes;
                progress.set(done, total);
            })?;
        }
        // Without this file it would be taken for a backup.
        create_file(&self.draft.join(LOCK))?;
        if is_member(&self.draft) {
            detach(&self.draft, &Options::new().without_housekeeping(), false)?;
        }
        Ok(())
    }

    /// Makes the copy the folder's store, durably.
    pub fn finish(self) -> Result<()> {
        let move_up = |name: &str| {
            let path = self.root.join(name);
            fs::rename(self.draft.join(name), &path).map_err(failed("create", &path))
        };
        Snapshot::FOLDERS.iter().try_for_each(|it| sync(&self.draft.join(it)))?;
        moved_names().try_for_each(&move_up)?;
        // Otherwise a power cut could keep the manifest, and lose files that it lists.
        sync(&self.root)?;
        move_up(MANIFEST)?;
        sync(&self.root)?;
        // It may hold a member's log, which no purge would find.
        remove(&self.draft)?;
        sync(&self.root)
    }
}

impl Drop for StoreCopy {
    fn drop(&mut self) {
        // If the files have moved only in part, the draft must stay to mark them as leftovers.
        if self.root.join(MANIFEST).exists() || !moved_names().any(|it| self.root.join(it).exists())
        {
            // What stays behind takes space, and does no other harm.
            let _ = fs::remove_dir_all(&self.draft);
        }
    }
}

/// What moves out of the draft before the manifest.
fn moved_names() -> impl Iterator<Item = &'static str> {
    Snapshot::FOLDERS.into_iter().chain([LOCK])
}

/// Copies at most `len` bytes. A file that is missing or short is left for verification to report.
fn copy_file(from: &Path, to: &Path, len: u64, mut copied: impl FnMut(u64)) -> Result<()> {
    let mut original = match File::open(from) {
        Err(cause) if cause.kind() == ErrorKind::NotFound => return Ok(()),
        opened => opened.map_err(failed("read", from))?.take(len),
    };
    let mut copy = create_file(to)?;
    loop {
        let step = io::copy(&mut original.by_ref().take(STEP_BYTES), &mut copy);
        match step.map_err(failed("copy", from))? {
            0 => return copy.sync_all().map_err(failed("sync", to)),
            bytes => copied(bytes),
        }
    }
}

fn create_file(path: &Path) -> Result<File> {
    let created = OpenOptions::new().write(true).create_new(true).mode(0o600).open(path);
    created.map_err(failed("create", path))
}

/// Creates the folders that are missing, durably, and private to their owner as a store's are.
fn create_folders(path: &Path) -> Result<()> {
    if path.is_dir() {
        return Ok(());
    }
    let parent = path.parent().filter(|it| *it != "").unwrap_or(Path::new("."));
    create_folders(parent)?;
    DirBuilder::new().mode(0o700).create(path).map_err(failed("create", path))?;
    sync(parent)
}

fn list(folder: &Path) -> Result<Vec<PathBuf>> {
    let paths = folder.read_dir().and_then(|all| all.map(|it| Ok(it?.path())).collect());
    paths.map_err(failed("read", folder))
}

fn remove(path: &Path) -> Result<()> {
    let removed = if path.is_dir() { fs::remove_dir_all(path) } else { fs::remove_file(path) };
    removed.map_err(failed("remove", path))
}

fn sync(folder: &Path) -> Result<()> {
    File::open(folder).and_then(|it| it.sync_all()).map_err(failed("sync", folder))
}

fn failed(action: &'static str, path: &Path) -> impl FnOnce(io::Error) -> Failure {
    move |cause| Failure::File { action, path: path.to_owned(), cause }
}
