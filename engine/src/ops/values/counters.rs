//! Incrementing the numbers that strings and hash fields hold.

use super::strings::set_bytes;
use crate::error::{Error, Result};
use crate::format::{Expiry, ValueChange, Verb};
use crate::ops::exec::{Op, Step};
use crate::state::DbKey;
use crate::types::{BoundedIncrement, Name, NewExpiry, Number};

impl Op<'_> {
    pub fn increment_string<N: Number>(&mut self, key: &DbKey, by: N) -> Step<N> {
        let sum = incremented(&key.name, self.find_string(key)?, by)?;
        self.emit_count(key, sum).map(|()| sum)
    }

    /// Returns the count, and how much it changed.
    pub fn increment_within<N: Number>(
        &mut self,
        key: &DbKey,
        increment: &BoundedIncrement<N>,
    ) -> Step<[N; 2]> {
        let old = count_in(&key.name, self.find_string(key)?)?;
        let Some((new, change)) = increment.apply(&key.name, old)? else {
            return Ok([old, N::ZERO]);
        };
        let keeps_expiry = increment.keeps_existing_expiry && self.has_expiry(key);
        let expiry = if keeps_expiry { NewExpiry::Keep } else { increment.expiry };
        if expiry.has_passed(self.expiry_horizon()) {
            self.remove_reached(key)?;
        } else {
            self.emit_count(key, new)?;
            if let Some(change) = self.expiry_change(key, expiry) {
                self.emit_change(key, Verb::None, change)?;
            }
        }
        Ok([new, change])
    }

    fn emit_count<N: Number>(&mut self, key: &DbKey, count: N) -> Step<()> {
        let text = count.to_string();
        let (string, expiry) = (text.as_bytes(), Expiry::Keep);
        self.admit_growth(set_bytes(key, string))?;
        let verb = if N::IS_FLOAT { Verb::Incrbyfloat } else { Verb::Incrby };
        self.emit_change(key, verb, ValueChange::SetString { string, expiry })?;
        self.count_changes(1);
        Ok(())
    }
}

/// The number in a counter of `key`.
pub(crate) fn count_in<N: Number>(key: &Name, text: Option<&[u8]>) -> Result<N> {
    text.map_or(Some(N::ZERO), N::parse).ok_or_else(|| Error::NotANumber { key: key.clone() })
}

/// That number plus `by`.
pub(in crate::ops) fn incremented<N: Number>(key: &Name, text: Option<&[u8]>, by: N) -> Result<N> {
    count_in::<N>(key, text)?.checked_add(by).ok_or_else(|| Error::Overflow { key: key.clone() })
}

impl<N: Number> BoundedIncrement<N> {
    /// The new count and how far it is from `old`, or `None` if the counter is to stay as it is.
    fn apply(&self, key: &Name, old: N) -> Result<Option<(N, N)>> {
        if !(N::MIN..=N::MAX).contains(&old) {
            return Err(Error::InvalidArgument("value cannot be Infinity"));
        }
        let new = match old.checked_add(self.by) {
            Some(sum) if (self.min..=self.max).contains(&sum) => sum,
            _ if !self.saturates => return Ok(None),
            Some(sum) if sum < self.min => self.min,
            None if self.by < N::ZERO => self.min,
            _ => self.max,
        };
        let change = new.checked_sub(old).ok_or_else(|| Error::Overflow { key: key.clone() })?;
        Ok(Some((new, change)))
    }
}
