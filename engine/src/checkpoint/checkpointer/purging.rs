//! What checkpoints do for a purge: they replace the shared files that hold anything dead.
//!
//! Such a file is *condemned*. The ordinary compactions then treat it as if it were mostly dead,
//! so each checkpoint still does a bounded amount of work, and a crash costs only the copying.
//! Scrubbing has a damaged journal replaced in the same way.

use std::collections::BTreeSet;

use super::Checkpointer;
use crate::checkpoint::turns::{Turn, Turns};
use crate::error::{Error, Result};
use crate::format::{FILE_HEADER_BYTES, FileId};
use crate::state::State;
use crate::storage::Source;

#[derive(Default)]
pub(super) struct Condemned {
    /// The files that the manifest still lists, and must not.
    pub files: BTreeSet<FileId>,
    failure: Option<Error>,
}

impl Condemned {
    /// Gives up. Trying again and again could keep every checkpoint failing, as on a full disk.
    pub fn fail(&mut self, error: &Error) {
        if !self.files.is_empty() {
            *self = Self { files: BTreeSet::new(), failure: Some(error.clone()) };
        }
    }
}

/// How much the store needs of a file in its folders.
#[derive(Clone, Copy)]
pub(crate) enum Need {
    /// It is needed, and has never been written past its valid length.
    Sealed,
    /// It is needed up to this length.
    UpTo(u64),
    /// Only the last checkpoint needs it.
    Dying,
    Unneeded,
}

impl Checkpointer {
    /// Has the next checkpoints write this journal anew, from memory.
    pub fn condemn(&mut self, journal: FileId) {
        self.condemned.files.insert(journal);
    }

    /// Condemns the journals, and the tail files that have dead bytes. Call it right after a
    /// checkpoint, or records that wait for the next one would reach a new journal.
    pub fn condemn_all(&mut self, turns: &mut impl Turns) -> Result<()> {
        let live_bytes = turns.take(|Turn { state, .. }| state.files.tail_bytes.clone())?;
        // A draft has been given every change since it began, deleted data included.
        let directory = self.log.ring.directory();
        self.capture.catalog.abandon_draft(directory);
        self.capture.pel.abandon_draft(directory);
        self.capture.values.abandon_draft(directory);
        for kind in [FileId::Catalog, FileId::Pel, FileId::Values] {
            directory.erase_draft(kind(0))?;
        }
        // Whatever kept a block from being read may have passed.
        self.unreadable_tails.clear();

        let is_all_live = |file, len| matches!(file, FileId::Tail(it) if live_bytes.get(&it) == Some(&(len - FILE_HEADER_BYTES)));
        let files = self.last.journals().filter(|(file, len)| !is_all_live(*file, *len));
        self.condemned = Condemned { files: files.map(|(file, _)| file).collect(), failure: None };
        Ok(())
    }

    /// Whether more checkpoints are needed to replace the condemned files.
    pub fn has_condemned(&self) -> Result<bool> {
        self.condemned.failure.clone().map_or(Ok(!self.condemned.files.is_empty()), Err)
    }

    /// Call this when the manifest has been replaced.
    pub(super) fn review_condemned(&mut self, listed: &BTreeSet<FileId>) {
        self.condemned.files.retain(|file| listed.contains(file));
        if let Some(error) =
            self.condemned.files.iter().find_map(|it| self.unreadable_tails.get(it))
        {
            self.condemned.fail(error);
        }
    }

    /// Judges a journal or a segment. The answer holds for as long as no checkpoint runs.
    pub fn need_for(&self, file: FileId, state: &State) -> Need {
        let (FileId::Segment { stream, .. } | FileId::Compacted { stream, .. }) = file else {
            let listed = self.last.journals().find(|(it, _)| *it == file);
            return listed.map_or(Need::Unneeded, |(_, len)| Need::UpTo(len));
        };
        let from = if let FileId::Segment { first, .. } = file { first } else { 0 };
        let mut extents =
            state.stream(stream).into_iter().flat_map(|it| it.extents.stored_from(from));
        match extents.find(|it| it.own_file(stream) == Some(file)).map(|it| it.source(stream)) {
            Some(Source::Segment(it)) if it.sealed => Need::Sealed,
            Some(Source::Segment(it)) => Need::UpTo(it.len),
            _ if state.files.dead_segments.contains(&file) => Need::Dying,
            _ if self.dead_segments.contains(&file) => Need::Dying,
            // The segments of a hidden stream are not yet among the dead.
            _ if state.is_hidden(stream) => Need::Dying,
            _ => Need::Unneeded,
        }
    }
}
