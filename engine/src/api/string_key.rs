//! Operations on one string.

use super::Key;
use crate::error::{Error, Result};
use crate::ops::values::count_in;
use crate::types::SetOptions;

/// A key that holds a string of any bytes, or nothing yet: a marker, a lock or a counter.
///
/// Strings are kept in memory, and are as durable as streams. Every call fails with
/// [`Error::WrongType`] if the key holds another type, so a write never replaces a stream.
///
/// ```
/// # fn main() -> thalweg::Result<()> {
/// # let folder = tempfile::tempdir().unwrap();
/// # let store = thalweg::Store::open(&folder)?;
/// let region = store.string("region");
/// region.set("west")?; // durable on return
/// assert_eq!(region.get()?.as_deref(), Some(&b"west"[..]));
///
/// let invoices = store.string("invoice-number");
/// assert_eq!(invoices.increment(1)?, 1);
/// assert_eq!(invoices.get_integer()?, Some(1));
/// # Ok(())
/// # }
/// ```
#[derive(Debug, Clone)]
pub struct StringKey(pub(super) Key);

impl StringKey {
    /// The key itself, to set its expiry, rename it or [watch](crate::Session::watch_key) it.
    pub fn as_key(&self) -> &Key {
        &self.0
    }

    /// The string, if there is one.
    pub fn get(&self) -> Result<Option<Vec<u8>>> {
        let Key { session, key } = &self.0;
        Ok(session.run(|op| op.get_string(key))?.map(|value| value.to_vec()))
    }

    /// The string as a decimal integer. Other text is [`Error::NotANumber`].
    pub fn get_integer(&self) -> Result<Option<i64>> {
        let Key { session, key } = &self.0;
        let value = session.run(|op| op.get_string(key))?;
        value.map(|text| count_in(&key.name, Some(&text))).transpose()
    }

    /// Sets the string, and takes any expiry time away.
    pub fn set(&self, value: impl AsRef<[u8]>) -> Result<()> {
        self.set_with(&SetOptions::new(), value)
    }

    /// As [`set`](Self::set), with a condition or an expiry. If the condition does not hold it
    /// fails with [`Error::ConditionNotMet`].
    ///
    /// ```
    /// use std::time::Duration;
    /// use thalweg::{Error, SetOptions};
    ///
    /// # fn main() -> thalweg::Result<()> {
    /// # let folder = tempfile::tempdir().unwrap();
    /// # let store = thalweg::Store::open(&folder)?;
    /// let lease = store.string("leader");
    /// let term = SetOptions::new().expire_after(Duration::from_secs(3600));
    /// lease.set_with(&term.clone().if_absent(), "worker-1")?;
    ///
    /// let taken = lease.set_with(&term.clone().if_absent(), "worker-2");
    /// assert!(matches!(taken, Err(Error::ConditionNotMet { .. })));
    /// lease.set_with(&term.if_equal("worker-1"), "worker-1")?; // renews it
    /// # Ok(())
    /// # }
    /// ```
    pub fn set_with(&self, options: &SetOptions, value: impl AsRef<[u8]>) -> Result<()> {
        let (Key { session, key }, value) = (&self.0, value.as_ref());
        match session.run(|op| op.set_string(key, value, &options.as_write()))? {
            (true, _) => Ok(()),
            (false, _) => Err(Error::ConditionNotMet { key: key.name.clone() }),
        }
    }

    /// Adds `by` to the string's integer, or to 0 if there is no string, and returns the sum.
    /// The expiry time stays. It can fail with [`Error::NotANumber`] or [`Error::Overflow`].
    pub fn increment(&self, by: i64) -> Result<i64> {
        let Key { session, key } = &self.0;
        session.run(|op| op.increment_string(key, by))
    }

    /// Removes the string, and says whether there was one.
    pub fn remove(&self) -> Result<bool> {
        let Key { session, key } = &self.0;
        Ok(session.run(|op| op.remove_string(key, None))?.is_some())
    }
}
