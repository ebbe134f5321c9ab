//! Copying a key.
//!
//! A copy of a value shares its memory until one of them changes. A copy of a stream shares
//! nothing: its live entries are appended anew, in one commit, so its size has a limit. The copies
//! of a transaction share a commit, and so they share that limit.

use crate::error::Error;
use crate::format::{CommitDecoder, Counters, Effect, Notice, ValueChange, Verb};
use crate::ops::exec::{Change, Found, Op, Step, Stop};
use crate::state::{DbKey, Held, MAX_REDRIVEN_BYTES};

const MAX_RECORDS: u64 = 1_000_000;
const MAX_BYTES: u64 = 128 << 20;
const TOO_LARGE: Error = Error::InvalidArgument(
    "the stream is too large to copy: the limit is 128 MiB, and a million entries, pending \
     entries, consumers and idempotency keys together, for all copies in a transaction",
);
/// An upper bound on an append's effect, without its fields.
const APPEND_BYTES: usize = 56;

impl Op<'_> {
    /// Copies what `from` holds, with its expiry time, and says whether it did.
    pub fn copy(&mut self, from: &DbKey, to: &DbKey, may_replace: bool) -> Step<bool> {
        let (found, replaced) = (self.require_key(from)?, self.find_key(to)?);
        if from == to || (replaced.is_some() && !may_replace) {
            return Ok(false);
        }
        let names = from.name.len() + 2 * to.name.len();
        match found {
            Found::Stream(source) => self.copy_stream(source, to, names)?,
            Found::Value(_) => {
                self.admit_growth(names)?;
                self.vacate(to)?;
                let change = ValueChange::Copy { database: to.database, key: &to.name };
                self.emit_change(from, Verb::None, change)?;
                // Either key's next change, or a restart, may end the sharing.
                self.count_unlogged(self.state.values.get(to).map_or(0, Held::bytes));
            }
        }
        self.count_changes(1);
        Ok(true)
    }

    fn copy_stream(&mut self, source: u64, to: &DbKey, name_bytes: usize) -> Step<()> {
        let (earlier_count, earlier_bytes) = self.own_transaction().map_or((0, 0), |it| it.copied);
        let (source, stream) = (&self.state[source], self.state.next_object);
        let count = earlier_count + source.len() + source.record_count(MAX_RECORDS + 1);
        if count > MAX_RECORDS {
            return Err(TOO_LARGE.into());
        }
        if source.redriven_bytes > MAX_REDRIVEN_BYTES.saturating_sub(self.state.redriven_bytes) {
            return Err(Error::TOO_MUCH_REDRIVEN.into());
        }
        let room =
            (MAX_BYTES - earlier_bytes).checked_sub(source.record_bytes()).ok_or(TOO_LARGE)?;
        let runs = source.first_runs(source.ordinals(), source.len() as usize);
        let parts = self.reader.blocks(source, &runs, room)?.ok_or(TOO_LARGE)?;
        let (window, old) = (source.window, source.counters);
        // The first entry keeps its place in its node, so that approximate trims of the copy
        // and of the original agree.
        let head = old.head - old.node_base;
        let records = source.describe_as(stream, head);
        let entries = parts.iter().flat_map(|(block, ordinals)| {
            (block.index_of(ordinals.start)..block.index_of(ordinals.end))
                .map(move |it| (block, it))
        });
        // Blocks store the names that entries share only once, and effects repeat them.
        let field_bytes: usize = entries.clone().map(|(block, it)| block.fields(it).bytes()).sum();
        if field_bytes as u64 > room {
            return Err(TOO_LARGE.into());
        }
        let len = source.len();
        let bytes = name_bytes + records.len() + field_bytes + len as usize * APPEND_BYTES;
        self.admit(Change::Append, bytes)?;

        self.vacate(to)?;
        if let Some(open) = self.own_transaction() {
            open.copied = (count, MAX_BYTES - room + field_bytes as u64);
        }
        self.emit(Effect::CreateStream { stream, database: to.database, key: &to.name, window })?;
        self.emit_notice(stream, Notice::CopyBegun)?;
        let counters = Counters { head, end: head, ..Counters::default() };
        self.emit(Effect::SetCounters { stream, counters })?;
        for (ordinal, (block, index)) in (head..).zip(entries) {
            let (id, second, fields) =
                (block.ids()[index], block.second(index), block.fields(index));
            self.emit(Effect::Append { stream, ordinal, id, second, fields })?;
        }
        for effect in CommitDecoder::new(&records) {
            self.emit(effect.map_err(|problem| Stop::Poisoned(problem.0))?)?;
        }
        let counters = Counters { head, end: head + len, node_base: 0, ..old };
        self.emit(Effect::SetCounters { stream, counters })?;
        self.emit_notice(stream, Notice::Copied)
    }
}
