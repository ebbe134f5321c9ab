//! Copying a key.
//!
//! A copy of a value shares its memory until one of them changes. A copy of a stream shares
//! nothing: its live entries are appended anew, in one commit, so its size has a limit.

use super::gathering::CopyLimits;
use crate::error::Error;
use crate::format::{CommitDecoder, Counters, Effect, Notice, ValueChange, Verb};
use crate::ops::exec::{Change, Found, Op, Step, Stop};
use crate::state::{DbKey, Held, MAX_REDRIVEN_BYTES};

const LIMITS: CopyLimits = CopyLimits::usual(
    "the stream is too large to copy: the limit is 128 MiB, and a million entries, pending \
     entries, consumers and idempotency keys together, for all copies in a transaction",
);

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
        let gathered = self.gather(source, self.state[source].counters.head, &LIMITS)?;
        let (source, stream) = (&self.state[source], self.state.next_object);
        if source.redriven_bytes > MAX_REDRIVEN_BYTES.saturating_sub(self.state.redriven_bytes()) {
            return Err(Error::TOO_MUCH_REDRIVEN.into());
        }
        let (window, old) = (source.window, source.counters);
        // The first entry keeps its place in its node, so that approximate trims of the copy
        // and of the original agree.
        let head = old.head - old.node_base;
        let records = self.reader.describe_as(source, stream, head)?;
        self.admit(Change::Append, name_bytes + records.len() + gathered.effect_bytes)?;

        self.vacate(to)?;
        self.count_copied(&gathered);
        self.emit(Effect::CreateStream { stream, database: to.database, key: &to.name, window })?;
        self.emit_notice(stream, Notice::CopyBegun)?;
        let counters = Counters { head, end: head, ..Counters::default() };
        self.emit(Effect::SetCounters { stream, counters })?;
        for (ordinal, (block, index)) in (head..).zip(gathered.entries()) {
            let (id, second, fields) =
                (block.ids()[index], block.second(index), block.fields(index));
            self.emit(Effect::Append { stream, ordinal, id, second, fields })?;
        }
        for effect in CommitDecoder::new(&records) {
            self.emit(effect.map_err(|problem| Stop::Poisoned(problem.0))?)?;
        }
        let counters = Counters { head, end: head + gathered.len, node_base: 0, ..old };
        self.emit(Effect::SetCounters { stream, counters })?;
        self.emit_notice(stream, Notice::Copied)
    }
}
