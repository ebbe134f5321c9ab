//! Entries and their parts in replies.

use std::cell::RefCell;
use std::iter;
use std::time::{Duration, SystemTime, UNIX_EPOCH};

use thalweg::{Entries, Entry, Fields, Id};

use super::entry_writer::EntryWriter;
use super::id_writer::IdWriter;
use crate::protocol::error::CommandResult;
use crate::protocol::reply::{LongReply, Reply};
use crate::resp::Encoder;

thread_local! {
    static ID_WRITER: RefCell<IdWriter> = const { RefCell::new(IdWriter::new()) };
    static ENTRY_WRITER: RefCell<EntryWriter> = RefCell::default();
}

#[inline(always)]
pub fn id(out: &mut Encoder, id: Id) {
    ID_WRITER.with_borrow_mut(|writer| out.raw_with(|room| writer.put(room, id)));
}

pub fn ids(out: &mut Encoder, ids: &[Id]) {
    out.array(ids.len());
    ids.iter().for_each(|&each| id(out, each));
}

#[inline]
pub fn entry(out: &mut Encoder, entry: &Entry) {
    start_with_entry(out, 2, entry.id(), entry.fields());
}

/// Starts an array of `elements`, fewer than ten, with an entry's ID and its fields.
#[inline]
pub fn start_with_entry(out: &mut Encoder, elements: u8, id: Id, fields: Fields<'_>) {
    ENTRY_WRITER.with_borrow_mut(|it| it.write_some(out, elements, iter::once((id, fields))));
}

/// Writes the next few entries from one end. Returns false if there are none.
pub fn some_entries<const REVERSED: bool>(
    out: &mut Encoder,
    entries: &mut Entries,
) -> CommandResult<bool> {
    let Some(run) = entries.lend_run(REVERSED).transpose()? else { return Ok(false) };
    ENTRY_WRITER.with_borrow_mut(|writer| writer.write_some(out, 2, run));
    Ok(true)
}

/// Writes the value with `write`, or a null if there is none.
pub fn or_null<T>(out: &mut Encoder, value: Option<T>, write: impl FnOnce(&mut Encoder, T)) {
    match value {
        Some(value) => write(out, value),
        None => out.null(),
    }
}

/// Milliseconds, or -1.
pub fn milliseconds(out: &mut Encoder, duration: Option<Duration>) {
    match duration {
        Some(duration) => out.count(duration.as_millis()),
        None => out.integer(-1),
    }
}

/// Unix time in milliseconds, or -1.
pub fn time(out: &mut Encoder, time: Option<SystemTime>) {
    milliseconds(out, time.map(|time| time.duration_since(UNIX_EPOCH).unwrap_or_default()));
}

/// An array of entries, oldest first.
pub fn entries(reply: &mut Reply, entries: Entries) -> CommandResult {
    reply.array(entries.len());
    bare_entries(reply, entries)
}

/// Entries, oldest first, with no array around them.
pub fn bare_entries(reply: &mut Reply, entries: Entries) -> CommandResult {
    reply.long(EntryRun::<false>(entries))
}

/// An array of entries, newest first.
pub fn entries_reversed(reply: &mut Reply, entries: Entries) -> CommandResult {
    reply.array(entries.len());
    reply.long(EntryRun::<true>(entries))
}

struct EntryRun<const REVERSED: bool>(Entries);

impl<const REVERSED: bool> LongReply for EntryRun<REVERSED> {
    fn is_resident(&self) -> bool {
        self.0.is_resident()
    }

    fn memory_bytes(&self) -> usize {
        self.0.memory_bytes()
    }

    fn verify(&mut self) -> CommandResult {
        Ok(self.0.verify()?)
    }

    #[inline]
    fn write_next(&mut self, out: &mut Encoder) -> CommandResult<bool> {
        some_entries::<REVERSED>(out, &mut self.0)
    }
}
