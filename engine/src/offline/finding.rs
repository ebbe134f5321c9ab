//! One instance of damage, and the entries that are lost to it.

use std::fmt;
use std::ops::{Range, RangeInclusive};
use std::path::PathBuf;

use crate::error::{Error, Result};
use crate::format::FileId;
use crate::state::Stream;
use crate::storage::Directory;
use crate::types::{Id, Name};

/// Something that is wrong with a store.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub struct Finding {
    /// The file's path inside the store.
    pub file: PathBuf,
    /// Where in the file the damage starts.
    pub offset: u64,
    /// What is wrong.
    pub problem: &'static str,
    /// The database and key of the stream concerned, if it is only one.
    pub stream: Option<(u8, Name)>,
    /// Bounds on the IDs that cannot be read, where those are known.
    pub ids: Option<RangeInclusive<Id>>,
    /// How many live entries are known to be lost.
    pub entries: u64,
    pub(super) file_id: Option<FileId>,
    /// The stream's number, and the ordinals that cannot be read.
    pub(super) lost: Option<(u64, Range<u64>)>,
}

impl Finding {
    pub(super) fn new(file: FileId, offset: u64, problem: &'static str) -> Self {
        Self { offset, file_id: Some(file), ..Self::at_path(file.path(), problem) }
    }

    /// A finding that is not tied to one of the store's files, such as a missing folder.
    pub(super) fn at_path(path: impl Into<PathBuf>, problem: &'static str) -> Self {
        Self {
            file: path.into(),
            offset: 0,
            problem,
            stream: None,
            ids: None,
            entries: 0,
            file_id: None,
            lost: None,
        }
    }

    /// The damage that `error` reports. Any other error is passed on.
    pub(super) fn from_error(directory: &Directory, error: Error) -> Result<Self> {
        let Error::Damaged(damage) = error else {
            return Err(error);
        };
        let path = damage.path.strip_prefix(&directory.root);
        let path = path.unwrap_or(&damage.path);
        Ok(Self {
            offset: damage.offset,
            ids: damage.ids,
            file_id: path.file_name().and_then(|name| FileId::from_name(name.to_str()?)),
            ..Self::at_path(path, damage.problem)
        })
    }

    pub(super) fn about(mut self, stream: &Stream) -> Self {
        self.stream = Some((stream.key().database, stream.header.name.clone()));
        self
    }

    pub(super) fn losing(mut self, stream: &Stream, ordinals: Range<u64>) -> Self {
        self.entries = stream.count(ordinals.clone());
        self.lost = Some((stream.number(), ordinals));
        self.about(stream)
    }

    /// Adds the finding to `findings`. It is merged into the last one if it reports the same
    /// problem in the same file, for the ordinals that come next.
    pub(super) fn add_to(self, findings: &mut Vec<Self>) {
        if let Some(last) = findings.last_mut()
            && (last.file_id, last.problem) == (self.file_id, self.problem)
            && let (Some((stream, before)), Some((same, after))) = (&mut last.lost, &self.lost)
            && (*stream, before.end) == (*same, after.start)
        {
            before.end = after.end;
            last.entries += self.entries;
            let both = last.ids.take().zip(self.ids);
            last.ids = both.map(|(before, after)| *before.start()..=*after.end());
        } else {
            findings.push(self);
        }
    }
}

impl fmt::Display for Finding {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (file, offset, problem) = (self.file.display(), self.offset, self.problem);
        write!(f, "{file} is damaged at offset {offset}: {problem}")?;
        match (&self.ids, &self.stream) {
            (Some(ids), Some((_, key))) => {
                write!(f, " (entries {} to {} of {key:?})", ids.start(), ids.end())
            }
            _ => Ok(()),
        }
    }
}

/// Turns damage into the inner error, a finding, after which the work can go on. Any other
/// error is returned as the outer one, and ends the work.
pub(super) fn unless_damaged<T>(
    directory: &Directory,
    outcome: Result<T>,
) -> Result<Result<T, Finding>> {
    match outcome {
        Ok(value) => Ok(Ok(value)),
        Err(error) => Finding::from_error(directory, error).map(Err),
    }
}
