//! Breaks one file down into its parts. The file may be inside its store or on its own.

mod parts;

use std::fmt;
use std::ops::Range;
use std::path::Path;
use std::sync::Arc;

use super::finding::Finding;
use super::log_copy::Copied;
use super::scan;
use super::snapshot::Snapshot;
use crate::env::{Access, FileSystem, Mapping, OsFileSystem};
use crate::error::{Error, Result};
use crate::format::{FILE_HEADER_BYTES, FileHeader, FileId};
use crate::log::MAX_FILE_BYTES;
use crate::storage::{Directory, StoreFile};
use crate::types::Id;

/// One of a store's files.
pub struct FileView {
    directory: Directory,
    header: FileHeader,
    header_fault: Option<&'static str>,
    size: u64,
    /// Up to the valid length, where that is known.
    map: Box<dyn Mapping>,
    role: Role,
}

/// Whether the file is inside a store, and whether that store needs it.
enum Role {
    Alone,
    /// A leftover, or a file that a checkpoint is writing.
    Unneeded,
    Needed {
        len: u64,
        findings: Vec<Finding>,
    },
}

/// Whether some bytes pass their checks.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum PartState {
    /// They pass their checks.
    Sound,
    /// They fail their checks.
    Damaged,
    /// The store does not need them.
    Unused,
}

/// A header, block, frame or record.
#[derive(Debug, Clone)]
#[non_exhaustive]
pub struct Part {
    /// Where it lies in the file.
    pub bytes: Range<u64>,
    /// What it is.
    pub kind: &'static str,
    /// Whether it passes its checks.
    pub state: PartState,
    /// The number of the stream that it is about.
    pub stream: Option<u64>,
    /// The first and last IDs that it names.
    pub ids: Option<(Id, Id)>,
    /// What it holds, or what is wrong with it.
    pub detail: String,
}

/// A row of a sealed segment's sparse index.
#[derive(Debug, Clone)]
#[non_exhaustive]
pub struct IndexEntry {
    /// Where the block lies.
    pub bytes: Range<u64>,
    /// Its entries' positions in append order.
    pub ordinals: Range<u64>,
    /// Its first and last IDs.
    pub ids: (Id, Id),
    /// When its last entry was appended, in Unix seconds.
    pub last_second: u64,
}

impl FileView {
    /// `None` if neither its header nor its name is that of a store's file.
    pub fn open(path: &Path) -> Result<Option<Self>> {
        let file_system: Arc<dyn FileSystem> = Arc::new(OsFileSystem);
        let unreadable = |cause| Error::io("read", path, cause);
        let path = &*path.canonicalize().map_err(unreadable)?;
        let name = path.file_name().and_then(|it| it.to_str());
        let named = name.and_then(FileId::from_name);
        // The store is loaded before the file is read. A running daemon can then only have
        // appended to the file, so it cannot seem shorter than its valid length.
        let store = named.and_then(|id| {
            let root = path.ancestors().find(|it| it.join(id.path()) == path)?;
            root.join(FileId::Manifest.path()).exists().then(|| Snapshot::open(root).ok())?
        });

        let file = StoreFile::open(&*file_system, path.to_owned(), Access::Read)?;
        let (size, mut start) = (file.size()?, Vec::new());
        file.read(0, size.min(FILE_HEADER_BYTES), &mut start)?;
        let expected = store.as_ref().zip(named).map(|(it, id)| it.directory.header(id));
        let (header, header_fault) = match (file.header(), expected) {
            (Ok(header), Some(expected)) if header != expected => {
                (header, Some("the header is that of another store or file"))
            }
            (Ok(header), _) => (header, None),
            (Err(Error::Damaged(damage)), _) => {
                match expected.or_else(|| FileHeader::guess(&start, named)) {
                    Some(header) => (header, Some(damage.problem)),
                    None => return Ok(None),
                }
            }
            (Err(error), _) => return Err(error),
        };

        let role = match (&store, named) {
            (None, _) | (_, None | Some(FileId::Manifest)) => Role::Alone,
            (Some(store), Some(id)) => {
                let mut findings = store.findings.clone();
                findings.retain(|it| it.file_id == named);
                let needed = store.files().find(|(file, _)| *file == id);
                needed.map_or(Role::Unneeded, |(_, len)| Role::Needed { len, findings })
            }
        };
        let len = if let Role::Needed { len, .. } = role { len } else { size };
        let map = if let FileId::Log(_) = header.file {
            let mut bytes = Vec::new();
            file.read(0, size.min(len).min(MAX_FILE_BYTES), &mut bytes)?;
            Box::new(Copied(bytes))
        } else {
            file_system.map(path, len).map_err(unreadable)?
        };
        Ok(Some(Self {
            map,
            directory: Directory { file_system, root: path.to_owned(), store: header.store },
            header,
            header_fault,
            size,
            role,
        }))
    }

    /// What kind of file it is.
    pub fn kind(&self) -> &'static str {
        match self.header.file {
            FileId::Manifest => "manifest",
            FileId::Reserve => "reserve",
            FileId::Log(_) => "commit log",
            FileId::Catalog(_) => "catalog",
            FileId::Pel(_) => "PEL journal",
            FileId::Values(_) => "value journal",
            FileId::Tail(_) => "tail journal",
            FileId::Segment { .. } | FileId::Compacted { .. } => "segment",
        }
    }

    /// The path inside the store that its header gives it.
    pub fn proper_path(&self) -> std::path::PathBuf {
        self.header.file.path()
    }

    /// The identity of its store, in hexadecimal.
    pub fn store(&self) -> String {
        format!("{:032x}", u128::from_be_bytes(self.header.store.0))
    }

    /// The file's length.
    pub fn size(&self) -> u64 {
        self.size
    }

    /// A sealed segment's index, if it is sound.
    pub fn index(&self) -> Vec<IndexEntry> {
        let index = scan::index(&self.header, &*self.map, self.map.size());
        let rows = index.and_then(|(_, rows)| rows).unwrap_or_default();
        let entries = rows.into_iter().map(|row| IndexEntry {
            bytes: row.offset..row.offset + row.len,
            ordinals: row.span.ordinals(),
            ids: (row.span.first_id, row.span.last_id),
            last_second: row.span.last_second,
        });
        entries.collect()
    }
}

impl fmt::Debug for FileView {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("FileView").field("path", &self.directory.root).finish_non_exhaustive()
    }
}
