//! The steps of a batch that change strings and hashes.

use super::batch::count;
use super::{Batch, BatchStep, HashKey, Key, StringKey};
use crate::ops::{BatchOp, BatchOutput, ValueOp};
use crate::types::{Name, SetOptions};

/// Steps on strings and hashes.
impl Batch {
    /// Adds a [`StringKey::set`].
    pub fn set(&mut self, string: &StringKey, value: impl AsRef<[u8]>) {
        self.set_with(string, &SetOptions::new(), value);
    }

    /// Adds a [`StringKey::set_with`].
    ///
    /// If its condition does not hold, the whole batch is refused. A marker can so make sure that
    /// a job counts once, however many workers are given it:
    ///
    /// ```
    /// use std::time::Duration;
    /// use thalweg::{Error, SetOptions};
    ///
    /// # fn main() -> thalweg::Result<()> {
    /// # let folder = tempfile::tempdir().unwrap();
    /// # let store = thalweg::Store::open(&folder)?;
    /// let once = SetOptions::new().if_absent().expire_after(Duration::from_secs(86_400));
    /// let totals = store.hash("totals");
    /// for order in ["A17", "A17"] {
    ///     let mut batch = store.batch();
    ///     batch.set_with(&store.string(format!("billed:{order}")), &once, "");
    ///     batch.increment_field(&totals, "cents", 450);
    ///     match batch.commit() {
    ///         Ok(_) | Err(Error::ConditionNotMet { .. }) => {}
    ///         Err(error) => return Err(error),
    ///     }
    /// }
    /// assert_eq!(totals.get_integer("cents")?, Some(450));
    /// # Ok(())
    /// # }
    /// ```
    pub fn set_with(&mut self, string: &StringKey, options: &SetOptions, value: impl AsRef<[u8]>) {
        let step = ValueOp::Set { options: options.clone(), value: Name::new(value) };
        self.push_value(string.as_key(), step, flag);
    }

    /// Adds a [`StringKey::increment`].
    pub fn increment(&mut self, string: &StringKey, by: i64) -> BatchStep<i64> {
        self.push_value(string.as_key(), ValueOp::Increment(by), integer)
    }

    /// Adds a [`StringKey::remove`].
    pub fn remove_string(&mut self, string: &StringKey) -> BatchStep<bool> {
        self.push_value(string.as_key(), ValueOp::Remove, flag)
    }

    /// Adds a [`HashKey::set`].
    pub fn set_fields(
        &mut self,
        hash: &HashKey,
        fields: impl IntoIterator<Item = (impl AsRef<[u8]>, impl AsRef<[u8]>)>,
    ) -> BatchStep<u64> {
        let fields = fields.into_iter().map(|(field, value)| (Name::new(field), Name::new(value)));
        self.push_value(hash.as_key(), ValueOp::SetFields(fields.collect()), count)
    }

    /// Adds a [`HashKey::increment`].
    pub fn increment_field(
        &mut self,
        hash: &HashKey,
        field: impl AsRef<[u8]>,
        by: i64,
    ) -> BatchStep<i64> {
        let step = ValueOp::IncrementField { field: Name::new(field), by };
        self.push_value(hash.as_key(), step, integer)
    }

    /// Adds a [`HashKey::delete`].
    pub fn delete_fields(
        &mut self,
        hash: &HashKey,
        fields: impl IntoIterator<Item = impl AsRef<[u8]>>,
    ) -> BatchStep<u64> {
        let fields = fields.into_iter().map(Name::new);
        self.push_value(hash.as_key(), ValueOp::DeleteFields(fields.collect()), count)
    }

    fn push_value<T>(
        &mut self,
        key: &Key,
        step: ValueOp,
        pick: fn(&BatchOutput) -> Option<&T>,
    ) -> BatchStep<T> {
        self.push_on(&key.session, &key.key, BatchOp::Value(step), pick)
    }
}

fn flag(output: &BatchOutput) -> Option<&bool> {
    if let BatchOutput::Flag(flag) = output { Some(flag) } else { None }
}

fn integer(output: &BatchOutput) -> Option<&i64> {
    if let BatchOutput::Integer(integer) = output { Some(integer) } else { None }
}
