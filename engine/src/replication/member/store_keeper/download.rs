//! The files of a copy that is on its way: which are still missing, and checking the rest.
//!
//! The journals come first, and the catalog among them names the segments. Each file is checked
//! as scrubbing would, so damage never spreads from one member to another.

use std::collections::{BTreeMap, BTreeSet, VecDeque};
use std::sync::Arc;

use crate::env::Access;
use crate::error::Result;
use crate::format::{FOLDERS, FileId, Manifest};
use crate::replication::CopyProgress;
use crate::replication::member::folder::Folder;
use crate::replication::member::format::{Offer, Part};
use crate::replication::member::limits::Ticks;
use crate::runtime::CheckpointCheck;
use crate::storage::{Directory, ManifestFile, SegmentRef, StoreFile};

pub struct Download {
    pub peer: u64,
    pub offer: Offer,
    directory: Arc<Directory>,
    /// How much of each file has arrived, under this offer or an earlier one of the same term.
    fetched: BTreeMap<FileId, u64>,
    /// The length at which each segment has passed its check.
    checked: BTreeMap<FileId, u64>,
    /// Once the journals have passed their check: the segments that have not.
    segments: Option<(CheckpointCheck, VecDeque<SegmentRef>)>,
    pub progress: CopyProgress,
    /// What has been asked for, and when. It is `None` once the offer is withdrawn.
    pub asked: Option<(Wish, Ticks)>,
    pub heard_at: Ticks,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Wish {
    Part(Part),
    /// The files are all here, and only the leader knows whether they are still new enough.
    Install,
}

impl Download {
    pub fn begin(folder: &Folder, peer: u64, offer: Offer, now: Ticks) -> Result<Self> {
        let root = folder.incoming();
        folder.remove_tree(&root)?;
        folder.create(&root)?;
        FOLDERS.iter().try_for_each(|name| folder.create(&root.join(name)))?;
        let file_system = folder.file_system.clone();
        let mut download = Self {
            peer,
            offer: offer.clone(),
            directory: Arc::new(Directory { file_system, root, store: offer.store }),
            fetched: BTreeMap::new(),
            checked: BTreeMap::new(),
            segments: None,
            progress: CopyProgress::default(),
            asked: None,
            heard_at: now,
        };
        download.switch_to(offer);
        Ok(download)
    }

    /// Whether the files that have arrived are the start of those in `offer`. Each member cuts its
    /// own segments, so files of one name differ from one store to the next.
    pub fn leads_to(&self, peer: u64, offer: &Offer) -> bool {
        (self.peer, self.offer.term, self.offer.store) == (peer, offer.term, offer.store)
    }

    pub fn switch_to(&mut self, offer: Offer) {
        (self.offer, self.segments, self.asked) = (offer, None, None);
        self.count(self.offer.manifest.journals().collect());
    }

    fn count(&mut self, files: Vec<(FileId, u64)>) {
        let lens = files.iter().map(|(file, len)| (self.fetched_len(*file).min(*len), *len));
        let (fetched_bytes, total_bytes) = lens.fold((0_u64, 0_u64), |(fetched, total), it| {
            (fetched + it.0, total.saturating_add(it.1))
        });
        self.progress = CopyProgress { fetched_bytes, total_bytes };
    }

    pub fn withdraw(&mut self, token: u64) {
        self.asked.take_if(|_| self.offer.token == token);
    }

    pub fn awaits(&self, token: u64, wish: Wish) -> bool {
        self.offer.token == token && self.asked.is_some_and(|(asked, _)| asked == wish)
    }

    /// The copy's last commit.
    pub fn sequence(&self) -> u64 {
        self.offer.manifest.sequence
    }

    fn fetched_len(&self, file: FileId) -> u64 {
        self.fetched.get(&file).copied().unwrap_or(0)
    }

    fn missing_part(&self, file: FileId, len: u64, max_bytes: u64) -> Option<Part> {
        let offset = self.fetched_len(file);
        (offset < len).then(|| Part { file, offset, len: max_bytes.min(len - offset) })
    }

    /// Checks what has arrived, and returns the next part to ask for. `None` means that the copy
    /// is whole.
    pub fn next_part(&mut self, max_bytes: u64, block_bytes: usize) -> Result<Option<Part>> {
        if self.segments.is_none() {
            let mut journals = self.offer.manifest.journals();
            if let Some(part) = journals.find_map(|(it, len)| self.missing_part(it, len, max_bytes))
            {
                return Ok(Some(part));
            }
            drop(journals);
            self.list_segments(block_bytes)?;
        }
        while let Some((check, waiting)) = &self.segments
            && let Some(segment) = waiting.front()
        {
            let (file, len) = (segment.file(), segment.len);
            if let Some(part) = self.missing_part(file, len, max_bytes) {
                return Ok(Some(part));
            }
            if self.checked.get(&file) != Some(&len) {
                check.check_whole_segment(&self.directory, segment)?;
                self.checked.insert(file, len);
            }
            self.segments.iter_mut().for_each(|(_, waiting)| _ = waiting.pop_front());
        }
        Ok(None)
    }

    fn list_segments(&mut self, block_bytes: usize) -> Result<()> {
        let manifest = &self.offer.manifest;
        let (check, segments) = CheckpointCheck::begin(&self.directory, manifest, block_bytes)?;
        check.check_tail_headers(&self.directory)?;
        let files = Vec::from_iter(
            manifest.journals().chain(segments.iter().map(|it| (it.file(), it.len))),
        );
        let needed = BTreeSet::from_iter(files.iter().map(|(file, _)| *file));
        for (file, _) in self.fetched.extract_if(.., |file, _| !needed.contains(file)) {
            self.directory.discard(file);
        }
        self.count(files);
        self.segments = Some((check, segments.into()));
        Ok(())
    }

    /// Each part is synced by itself. One large sync would keep the disk busy, and the log's
    /// syncs would wait behind it.
    pub fn write(&mut self, part: Part, bytes: &[u8]) -> Result<()> {
        let access = if part.offset == 0 { Access::Create } else { Access::Write };
        let path = self.directory.path(part.file);
        let file = StoreFile::open(&*self.directory.file_system, path, access)?;
        file.write(bytes, part.offset)?;
        file.sync()?;
        self.fetched.insert(part.file, part.offset + part.len);
        self.progress.fetched_bytes += part.len;
        Ok(())
    }

    /// Makes the whole copy a store that is ready to be installed.
    pub fn seal(&self) -> Result<()> {
        FOLDERS.iter().try_for_each(|folder| self.directory.sync_folder(folder))?;
        // The term tells `detach` which of the log's uncommitted entries this copy has overtaken.
        let manifest = Manifest { epoch: self.offer.term, ..self.offer.manifest.clone() };
        ManifestFile::create(self.directory.clone(), manifest).map(drop)
    }
}
