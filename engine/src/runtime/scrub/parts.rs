//! Checks and mends the files whose contents memory still holds: manifests, journals and logs.

use std::time::Duration;

use super::disk::ScrubDisk;
use super::findings::{Finding, Owner, Part, Place};
use crate::error::{Error, Result};
use crate::format::{FileId, Malformed};
use crate::log::{LogFault, LogFiles};
use crate::runtime::Core;
use crate::storage::{ManifestFile, read_journal};

/// The pause between the checkpoints that replace a journal, in which others get their turn.
const CHECKPOINT_GAP: Duration = Duration::from_millis(10);

impl Core {
    /// Everything but the files of blocks.
    pub(super) fn parts_in_memory(&self) -> Vec<Part> {
        let owners = [Owner::Store, Owner::Member].into_iter();
        let logs = owners.flat_map(|owner| [Part::Manifest(owner), Part::Log(owner)]);
        let manifest = self.log().manifest.lock();
        let journals = manifest.current().journals().map(|(file, _)| file);
        logs.chain(journals.filter(|it| !matches!(it, FileId::Tail(_))).map(Part::Journal))
            .collect()
    }

    fn with_log<T: Default>(
        &self,
        owner: Owner,
        work: impl FnOnce(LogFiles) -> Result<T>,
    ) -> Result<T> {
        match (owner, &self.config.member_log) {
            (Owner::Store, _) => work(self.log().files()),
            (Owner::Member, Some(log)) => work(log.get().ok_or(Error::Closed)?.files()),
            (Owner::Member, None) => Ok(T::default()),
        }
    }

    /// The length at which the manifest lists a journal or a tail file, if it does.
    pub(super) fn listed_len(&self, file: FileId) -> Option<u64> {
        self.log().manifest.lock().current().journals().find(|it| it.0 == file).map(|it| it.1)
    }

    pub(super) fn check_manifest_on_disk(&self, owner: Owner) -> Result<Option<Finding>> {
        self.with_log(owner, |log| {
            let directory = ScrubDisk::under(log.ring.directory(), &self.scrub);
            let expected = log.manifest.lock().current().clone();
            let stored = ManifestFile::read(directory.file_system.clone(), &directory.root);
            let checked = stored.and_then(|it| {
                if (it.current(), it.directory().store) == (&expected, directory.store) {
                    return Ok(());
                }
                let problem = Malformed("the file is not the manifest that was last written");
                Err(directory.damaged(FileId::Manifest, 0, problem))
            });
            // A replacement holds this lock from before its rename until it has noted the result.
            Finding::of(checked, Place::Whole, || *log.manifest.lock().current() == expected)
        })
    }

    pub(super) fn check_log_on_disk(&self, owner: Owner) -> Result<Option<Finding>> {
        self.with_log(owner, |log| {
            match log.check(&ScrubDisk::under(log.ring.directory(), &self.scrub))? {
                Some((fault, damage)) => Finding::of(Err(damage), Place::Log(fault), || true),
                None => Ok(None),
            }
        })
    }

    pub(super) fn check_journal_on_disk(&self, file: FileId) -> Result<Option<Finding>> {
        let Some(len) = self.listed_len(file) else { return Ok(None) };
        let directory = ScrubDisk::under(self.log().ring.directory(), &self.scrub);
        let checked = read_journal(&directory, file, len, |_| Ok(()));
        Finding::of(checked, Place::Whole, || self.listed_len(file).is_some())
    }

    /// Does what can be done for a finding. Only the next check says whether that has mended it.
    pub(super) fn mend(&self, part: Part, place: Place) -> Result<()> {
        match (part, place) {
            (Part::Manifest(Owner::Store), _) => self.checkpoint(),
            (Part::Manifest(owner), _) => self.with_log(owner, |log| {
                let mut manifest = log.manifest.lock();
                let current = manifest.current().clone();
                // Whichever of the two a failure leaves on the disk, it lists the same files.
                manifest.replace(current)
            }),
            (Part::Journal(file), _) => self.replace_journal(file),
            (Part::Log(owner), Place::Log(LogFault::Header(file))) => {
                self.with_log(owner, |log| log.rewrite_header(file))
            }
            // The checkpoint comes first. Otherwise a start could take the zeros that stand for the
            // lost commits for the end of the log, and report nothing.
            (Part::Log(Owner::Store), Place::Log(LogFault::Short(file))) => {
                self.checkpoint()?;
                self.log().files().restore_length(file)
            }
            (Part::Blocks(file), Place::Structure(at)) => self.rewrite_segment(file, at),
            // After a checkpoint no start needs the frame. A member so keeps its identity, which it
            // would lose with the log. If a majority lost theirs, the set would end.
            (Part::Log(_), Place::Log(LogFault::Frame(position))) => {
                self.checkpoint()?;
                self.config.member_log.iter().for_each(|log| log.shed(position));
                Ok(())
            }
            (Part::Log(_) | Part::Blocks(_), _) => Ok(()),
        }
    }

    /// Until this ends the store could not be opened again, so it does not wait for the
    /// checkpoints that would come anyway.
    fn replace_journal(&self, file: FileId) -> Result<()> {
        self.checkpointer.lock().condemn(file);
        self.checkpoint()?;
        while self.listed_len(file).is_some() && self.checkpointer.lock().is_compacting() {
            self.config.clock.sleep(CHECKPOINT_GAP);
            self.checkpoint()?;
        }
        Ok(())
    }
}
