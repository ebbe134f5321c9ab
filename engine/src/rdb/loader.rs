//! Loads an RDB file into a store, in bounded commits and bounded memory.

use std::fmt;
use std::io::BufRead;
use std::ops::ControlFlow;
use std::pin::Pin;
use std::task::{Context, Waker};
use std::time::SystemTime;

use super::body::{Body, Piece};
use super::error::Unsupported;
use super::placing::{Placed, Placing, remove_draft};
use super::reader::{Header, Reader, Record};
use super::report::{LoadError, Omission, Progress, Report};
use crate::api::{Commit, Load, Session, Store};
use crate::ops::verbatim::{Dump, is_refusal};
use crate::types::time::to_millis;

/// After about this much has been read or written, progress is reported and a sync begins. It is
/// also the largest key that takes only one commit.
const STEP_BYTES: usize = 1 << 20;

type Select<'a> = Box<dyn FnMut(u64, &[u8]) -> Option<u64> + 'a>;
type Observe<'a> = Box<dyn FnMut(&Progress) -> ControlFlow<()> + 'a>;
type Omit<'a> = Box<dyn FnMut(&Omission) -> crate::Result<()> + 'a>;

/// Loads the keys of a [`Reader`] into a store.
///
/// No key is overwritten, and none appears before it is whole. But the checksum comes last, so
/// after an error the keys that were loaded may be wrong. To be sure, [check](Self::checking) the
/// file first. A store takes one load at a time.
pub struct Loader<'a> {
    session: Option<&'a Session>,
    keeps_expired: bool,
    select: Select<'a>,
    observe: Observe<'a>,
    omit: Omit<'a>,
    report: Report,
    /// As of the last report, but for the entries.
    progress: Progress,
    /// What has been decoded since then.
    new_bytes: usize,
    /// All that was written before then.
    syncing: Option<Commit>,
}

impl<'a> Loader<'a> {
    /// The session must be one that may block, and not in a transaction.
    pub fn new(session: &'a Session) -> Self {
        Self { session: Some(session), ..Self::checking() }
    }

    /// A loader without a store, which only reports what a load into an empty one would do.
    pub fn checking() -> Self {
        Self {
            session: None,
            keeps_expired: false,
            select: Box::new(|database, _| Some(database)),
            observe: Box::new(|_| ControlFlow::Continue(())),
            omit: Box::new(|_| Ok(())),
            report: Report::default(),
            progress: Progress::default(),
            new_bytes: 0,
            syncing: None,
        }
    }

    /// Sets whether keys that have expired are loaded too. By default they are only counted.
    pub fn keep_expired(self, keeps_expired: bool) -> Self {
        Self { keeps_expired, ..self }
    }

    /// Sets a filter, which gets each key with its database. It returns the database to load the
    /// key into, or `None` to pass over it without decoding it.
    pub fn select(self, select: impl FnMut(u64, &[u8]) -> Option<u64> + 'a) -> Self {
        Self { select: Box::new(select), ..self }
    }

    /// Sets a hook that is called about once for each MiB, and that can cancel the load.
    pub fn progress(self, observe: impl FnMut(&Progress) -> ControlFlow<()> + 'a) -> Self {
        Self { observe: Box::new(observe), ..self }
    }

    /// Sets a hook that gets every omission, where the report lists only the first. Its error ends
    /// the load.
    pub fn omissions(self, omit: impl FnMut(&Omission) -> crate::Result<()> + 'a) -> Self {
        Self { omit: Box::new(omit), ..self }
    }

    /// Reads the file to its end. When this succeeds, all that it has loaded is durable.
    pub fn load(mut self, reader: &mut Reader<impl BufRead>) -> Result<Report, LoadError> {
        let _load = self.session.map(Load::begin).transpose()?;
        if let Err(error) = self.load_records(reader) {
            // If this fails too, the first error is the one that says why.
            let _ = self.session.map(remove_draft);
            return Err(error);
        }
        self.session.map(|session| session.commit().wait()).transpose()?;
        Ok(self.report)
    }

    fn load_records(&mut self, reader: &mut Reader<impl BufRead>) -> Result<(), LoadError> {
        while let Some(record) = reader.next_record()? {
            let (header, mut body) = match record {
                Record::Key(header, body) => (header, body),
                Record::Function(name) => {
                    self.omit(Omission { database: 0, key: name, reason: Unsupported::Function })?;
                    continue;
                }
            };
            let has_expired = |at| !self.keeps_expired && at < to_millis(SystemTime::now());
            let has_expired = header.expires_at.is_some_and(has_expired);
            let refusal = match (has_expired, (self.select)(header.database, &header.name)) {
                (_, None) => self.skip(reader, &mut body).map(|()| None)?,
                (true, Some(_)) => {
                    self.report.expired += 1;
                    self.skip(reader, &mut body).map(|()| None)?
                }
                (false, Some(database)) if database >= Store::DATABASES as u64 => {
                    self.skip(reader, &mut body).map(|()| Some(Unsupported::Database(database)))?
                }
                (false, Some(database)) => self.load_key(reader, &header, &mut body, database)?,
            };
            if let Some(reason) = refusal {
                self.omit(Omission { database: header.database, key: header.name, reason })?;
            }
        }
        Ok(())
    }

    fn omit(&mut self, omission: Omission) -> crate::Result<()> {
        (self.omit)(&omission)?;
        self.report.omit(omission);
        Ok(())
    }

    /// Returns why the key was left out, if it was.
    fn load_key(
        &mut self,
        reader: &mut Reader<impl BufRead>,
        header: &Header,
        body: &mut Body,
        database: u64,
    ) -> Result<Option<Unsupported>, LoadError> {
        let mut placing = None;
        if let Some(session) = self.session {
            let key = session.database(database as usize)?.key(&header.name);
            placing = Some(Placing::new(session, key, header.expires_at));
        }
        let (entries_before, mut is_first) = (self.progress.entries, true);
        let refusal = loop {
            let piece = self.next_piece(reader, body)?;
            let is_last = matches!(piece, Piece::Last(_));
            let placed = match (piece, &mut placing) {
                (Piece::LastSkipped(reason), _) => break reason,
                // Old releases could save an empty collection, which is no key at all.
                (Piece::Last(Dump::Value(it)), _) if is_first && it.is_empty_collection() => {
                    break None;
                }
                (Piece::Last(last), Some(placing)) => placing.finish(last, STEP_BYTES).map(Some),
                (Piece::Last(_), None) => Ok(Some(Placed::Loaded)),
                (Piece::Items(items), Some(placing)) => placing.add_items(items).map(|()| None),
                (Piece::Entries(page), Some(placing)) => placing.add_entries(&page).map(|()| None),
                _ => Ok(None),
            };
            match placed {
                Ok(None) => is_first = false,
                Ok(Some(Placed::Loaded)) => {
                    self.report.keys += 1;
                    self.report.entries += self.progress.entries - entries_before;
                    return Ok(None);
                }
                Ok(Some(Placed::AlreadyThere)) => {
                    self.report.already_there += 1;
                    return Ok(None);
                }
                Ok(Some(Placed::Taken)) => return Ok(Some(Unsupported::Taken)),
                Err(error) if is_refusal(&error) => {
                    if !is_last {
                        self.skip(reader, body)?;
                    }
                    break Some(Unsupported::Limit(error.to_string()));
                }
                Err(error) => return Err(error.into()),
            }
        };
        placing.map(Placing::abandon).transpose()?;
        Ok(refusal)
    }

    fn skip(
        &mut self,
        reader: &mut Reader<impl BufRead>,
        body: &mut Body,
    ) -> Result<(), LoadError> {
        reader.skip_key();
        while !matches!(self.next_piece(reader, body)?, Piece::LastSkipped(_)) {}
        Ok(())
    }

    fn next_piece(
        &mut self,
        reader: &mut Reader<impl BufRead>,
        body: &mut Body,
    ) -> Result<Piece, LoadError> {
        let read = reader.offset() - self.progress.bytes;
        if self.new_bytes >= STEP_BYTES || read >= STEP_BYTES as u64 {
            self.end_step(reader.offset())?;
        }
        let piece = reader.next_piece(body)?;
        if let Piece::Entries(page) | Piece::Last(Dump::Stream(page, _)) = &piece {
            self.progress.entries += page.len() as u64;
        }
        self.new_bytes += match &piece {
            Piece::Items(items) => items.bytes(),
            Piece::Entries(page) => page.bytes(),
            Piece::Last(last) => last.bytes(),
            Piece::Skipped | Piece::LastSkipped(_) => 0,
        };
        Ok(piece)
    }

    /// Has the store's writer thread sync this step while the next is decoded. Waiting for the step
    /// before it bounds the commits that queue in memory.
    fn end_step(&mut self, offset: u64) -> Result<(), LoadError> {
        self.syncing.take().map(Commit::wait).transpose()?;
        self.syncing = self.session.map(Session::commit);
        if let Some(commit) = &mut self.syncing {
            // Polling is what asks for the write. A failure shows when the commit is waited for.
            let _ = Pin::new(commit).poll(&mut Context::from_waker(Waker::noop()));
        }
        (self.new_bytes, self.progress.bytes, self.progress.keys) = (0, offset, self.report.keys);
        match (self.observe)(&self.progress) {
            ControlFlow::Continue(()) => Ok(()),
            ControlFlow::Break(()) => Err(LoadError::Cancelled),
        }
    }
}

impl fmt::Debug for Loader<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Loader").field("progress", &self.progress).finish_non_exhaustive()
    }
}
