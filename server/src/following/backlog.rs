//! Cuts the replication stream into *units*: commands, and whole transactions.

use super::error::LinkError;
use crate::resp::{Args, Decoder, RequestLimits};

/// Redis's own limit on what a client may send at once.
const MAX_UNIT_BYTES: usize = 1 << 30;
/// The buffer keeps this capacity after a larger unit.
const KEPT_BYTES: usize = 2 << 20;
const LIMITS: RequestLimits = RequestLimits {
    argument_bytes: MAX_UNIT_BYTES,
    arguments: i32::MAX as usize,
    inline_bytes: 64,
    request_bytes: MAX_UNIT_BYTES,
};

/// The part of the stream that has been read and not applied.
#[derive(Default)]
pub struct Backlog {
    bytes: Vec<u8>,
    /// Where the last whole unit ends, and the last whole command.
    units_end: usize,
    commands_end: usize,
    is_in_transaction: bool,
    decoder: Decoder,
}

impl Backlog {
    /// After an error, the units before the fault are still good.
    pub fn extend(&mut self, bytes: &[u8]) -> Result<(), LinkError> {
        let fault = |problem: &str| Err(LinkError::Protocol(problem.escape_debug().to_string()));
        self.bytes.extend_from_slice(bytes);
        loop {
            let rest = &self.bytes[self.commands_end..];
            if rest.first().is_some_and(|first| *first != b'*') {
                return fault("bytes that are not a command");
            }
            match self.decoder.decode(rest, &LIMITS) {
                Ok(true) => {}
                Ok(false) if self.bytes.len() - self.units_end <= MAX_UNIT_BYTES => return Ok(()),
                Ok(false) => return fault("a transaction of over 1 GiB"),
                Err(error) => return fault(&error.to_string()),
            }
            let args = self.decoder.args(rest);
            if args.is_empty() || args.is(0, "DISCARD") {
                return fault("an empty or discarded command");
            }
            self.is_in_transaction = is_in_transaction_after(self.is_in_transaction, args);
            self.commands_end += self.decoder.finish();
            if !self.is_in_transaction {
                self.units_end = self.commands_end;
            }
        }
    }

    pub fn len(&self) -> usize {
        self.bytes.len()
    }

    pub fn units(&self) -> &[u8] {
        &self.bytes[..self.units_end]
    }

    /// Drops the first `bytes`, which must be whole units.
    pub fn consume(&mut self, bytes: usize) {
        self.bytes.drain(..bytes);
        self.bytes.shrink_to(KEPT_BYTES);
        self.units_end -= bytes;
        self.commands_end -= bytes;
    }
}

/// Goes through the commands of whole units.
#[derive(Default)]
pub struct Cursor {
    decoder: Decoder,
    /// Where the last unit that has been passed ends.
    pub units_end: usize,
    start: usize,
    is_in_transaction: bool,
}

impl Cursor {
    /// The next command. It stays the next until [`advance`](Self::advance).
    pub fn command<'a>(&'a mut self, units: &'a [u8]) -> Option<Args<'a>> {
        let rest = &units[self.start..];
        if self.decoder.decode(rest, &LIMITS) != Ok(true) {
            return None;
        }
        Some(self.decoder.args(rest))
    }

    /// Says whether that command ended a unit.
    pub fn advance(&mut self, units: &[u8]) -> bool {
        let args = self.decoder.args(&units[self.start..]);
        self.is_in_transaction = is_in_transaction_after(self.is_in_transaction, args);
        self.start += self.decoder.finish();
        if !self.is_in_transaction {
            self.units_end = self.start;
        }
        !self.is_in_transaction
    }
}

fn is_in_transaction_after(was_in_transaction: bool, args: Args<'_>) -> bool {
    if was_in_transaction { !args.is(0, "EXEC") } else { args.is(0, "MULTI") }
}
