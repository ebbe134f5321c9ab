//! Tells the engine's sync calls apart, so that those of one place can be dropped.

/// What the simulation has asked the store to do.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub enum Phase {
    #[default]
    Commit,
    Open,
    Sync,
    Second,
    Checkpoint,
    Close,
}

/// The last call that changed a name or a file.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub enum LastChange {
    #[default]
    Other,
    Rename,
    NewFolder,
    /// A write of the bytes that were there already.
    Rewrite,
}

/// A place in the engine that syncs.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Site {
    /// The folders above the store, when it is created.
    Ancestors,
    /// The folder that holds the store, when it is created.
    Parent,
    /// The store's folder, once the manifest has been read.
    ManifestFound,
    /// The store's folder, once the folders inside it have been made.
    Subfolders,
    /// Not a sync: the writing again of the replayed tail.
    TailRewrite,
    ReplayedTail,
    /// The empty frame that starts an epoch.
    EpochMark,
    /// The leader of a batch, under `always`.
    Batch,
    LogEverySecond,
    /// `Store::sync`.
    LogOnRequest,
    LogBeforeCheckpoint,
    LogAtClose,
    NewLogFile,
    LogFolder,
    Reserve,
    Segment,
    /// The segment that a compaction is writing.
    SegmentDraft,
    Tail,
    Catalog,
    Pel,
    Values,
    /// The catalog or PEL journal that a compaction is writing.
    JournalDraft,
    ValuesDraft,
    SegmentFolder,
    JournalFolder,
    ManifestDraft,
    ManifestRename,
    /// Not in an open store: the originals that a repair keeps.
    Quarantine,
    /// The files and folders of a backup.
    Backup,
    /// What a member of a replica set keeps beside its store.
    Member,
}

impl Site {
    pub fn of_file(path: &str, is_new: bool, phase: Phase, last: LastChange) -> Self {
        match path.rsplit(['.', '/']).next().unwrap() {
            _ if path.contains("/quarantine") => Self::Quarantine,
            _ if path.contains("backup") => Self::Backup,
            _ if path.contains("member") => Self::Member,
            "log" if is_new => Self::NewLogFile,
            "log" => match phase {
                Phase::Open if last == LastChange::Rewrite => Self::ReplayedTail,
                Phase::Open => Self::EpochMark,
                Phase::Commit => Self::Batch,
                Phase::Second => Self::LogEverySecond,
                Phase::Sync => Self::LogOnRequest,
                Phase::Checkpoint => Self::LogBeforeCheckpoint,
                Phase::Close => Self::LogAtClose,
            },
            "seg" => Self::Segment,
            "tail" => Self::Tail,
            "catalog" => Self::Catalog,
            "pel" => Self::Pel,
            "values" => Self::Values,
            "new" if path.contains("/segments/") => Self::SegmentDraft,
            "new" if path.ends_with("/values.new") => Self::ValuesDraft,
            "new" if path.contains("/journals/") => Self::JournalDraft,
            "new" => Self::ManifestDraft,
            "RESERVE" => Self::Reserve,
            _ => panic!("the engine syncs {path}, which needs a site"),
        }
    }

    pub fn of_folder(path: &str, last: LastChange) -> Self {
        match (path.rsplit('/').next().unwrap(), last) {
            _ if path.contains("/quarantine") => Self::Quarantine,
            _ if path.contains("backup") => Self::Backup,
            _ if path.contains("member") => Self::Member,
            ("", _) => Self::Ancestors,
            ("data", _) => Self::Parent,
            ("store", LastChange::Rename) => Self::ManifestRename,
            ("store", LastChange::NewFolder) => Self::Subfolders,
            ("store", _) => Self::ManifestFound,
            ("log", _) => Self::LogFolder,
            ("journals", _) => Self::JournalFolder,
            ("segments", _) => Self::SegmentFolder,
            _ => panic!("the engine syncs {path}, which needs a site"),
        }
    }
}
