//! Operations on one hash.

use std::collections::BTreeMap;

use super::Key;
use crate::error::Result;
use crate::ops::values::HashView;
use crate::ops::values::count_in;
use crate::types::Name;

/// A key that holds a hash, or nothing yet. A hash maps the names of fields to values, which are
/// any bytes. It exists while it has a field.
///
/// Hashes are kept in memory, and are as durable as streams. Every call fails with
/// [`Error::WrongType`](crate::Error::WrongType) if the key holds another type.
///
/// ```
/// use thalweg::fields;
///
/// # fn main() -> thalweg::Result<()> {
/// # let folder = tempfile::tempdir().unwrap();
/// # let store = thalweg::Store::open(&folder)?;
/// let account = store.hash("account:7");
/// account.set(fields! { "owner" => "Sari", "cents" => 1000 })?; // durable on return
/// assert_eq!(account.increment("cents", -450)?, 550);
/// assert_eq!(account.get("owner")?.as_deref(), Some(&b"Sari"[..]));
///
/// // A transaction can write what depends on a read.
/// store.transaction(|tx| {
///     let account = tx.hash("account:7");
///     if account.get_integer("cents")? >= Some(500) {
///         account.increment("cents", -500)?;
///         tx.stream("payments").append(fields! { "account" => 7, "cents" => 500 })?;
///     }
///     Ok(())
/// })?;
/// # assert_eq!(account.get_integer("cents")?, Some(50));
/// # Ok(())
/// # }
/// ```
#[derive(Debug, Clone)]
pub struct HashKey(pub(super) Key);

impl HashKey {
    /// The key itself, to remove the whole hash, set its expiry, rename it or
    /// [watch](crate::Session::watch_key) it.
    pub fn as_key(&self) -> &Key {
        &self.0
    }

    /// A field's value, if there is such a field.
    pub fn get(&self, field: impl AsRef<[u8]>) -> Result<Option<Vec<u8>>> {
        Ok(self.view()?.get(field.as_ref()).map(Vec::from))
    }

    /// A field's value as a decimal integer. Other text is
    /// [`Error::NotANumber`](crate::Error::NotANumber).
    pub fn get_integer(&self, field: impl AsRef<[u8]>) -> Result<Option<i64>> {
        let view = self.view()?;
        view.get(field.as_ref()).map(|text| count_in(self.0.name(), Some(text))).transpose()
    }

    /// A copy of every field and its value, as they were at one moment.
    pub fn get_all(&self) -> Result<BTreeMap<Name, Vec<u8>>> {
        Ok(self.view()?.iter().map(|(field, value)| (Name::new(field), value.to_vec())).collect())
    }

    /// The number of fields.
    pub fn len(&self) -> Result<u64> {
        Ok(self.view()?.len() as u64)
    }

    /// Whether there are none, and so no hash.
    pub fn is_empty(&self) -> Result<bool> {
        Ok(self.view()?.is_empty())
    }

    /// Sets fields, in one commit, and counts those that are new.
    pub fn set(
        &self,
        fields: impl IntoIterator<Item = (impl AsRef<[u8]>, impl AsRef<[u8]>)>,
    ) -> Result<u64> {
        let (Key { session, key }, fields) = (&self.0, Vec::from_iter(fields));
        let fields = fields.iter().map(|(field, value)| (field.as_ref(), value.as_ref()));
        Ok(session.run(|op| op.set_fields(key, fields.clone(), None))?.unwrap_or(0))
    }

    /// Adds `by` to a field's integer, or to 0 if there is no such field, and returns the sum.
    /// It can fail with [`Error::NotANumber`](crate::Error::NotANumber) or
    /// [`Error::Overflow`](crate::Error::Overflow).
    pub fn increment(&self, field: impl AsRef<[u8]>, by: i64) -> Result<i64> {
        let (Key { session, key }, field) = (&self.0, field.as_ref());
        session.run(|op| op.increment_field(key, field, by))
    }

    /// Removes fields, in one commit, and counts those that existed.
    pub fn delete(&self, fields: impl IntoIterator<Item = impl AsRef<[u8]>>) -> Result<u64> {
        let (Key { session, key }, fields) = (&self.0, Vec::from_iter(fields));
        session.run(|op| op.delete_fields(key, fields.iter().map(AsRef::as_ref)))
    }

    fn view(&self) -> Result<HashView> {
        self.0.session.run(|op| op.read_hash(&self.0.key))
    }
}
