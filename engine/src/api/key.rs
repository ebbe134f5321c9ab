//! What any key can do, whatever it holds.

use std::sync::Arc;
use std::time::SystemTime;

use super::Database;
use crate::error::Result;
use crate::ops::DbKey;
use crate::runtime::SessionState;
use crate::types::{ExpireIf, KeyType, Name};

/// A key, and whatever it holds at the time of each call.
///
/// Calls that rename it or concern its expiry fail with
/// [`Error::NoSuchKey`](crate::Error::NoSuchKey) if it holds nothing.
///
/// ```
/// use std::time::{Duration, SystemTime};
/// use thalweg::{ExpireIf, KeyType};
///
/// # fn main() -> thalweg::Result<()> {
/// # let folder = tempfile::tempdir().unwrap();
/// # let store = thalweg::Store::open(&folder)?;
/// store.stream("orders").append([("item", "tea")])?;
/// store.key("orders").rename("orders:monday")?;
///
/// let archive = store.key("orders:monday");
/// assert_eq!(archive.key_type()?, Some(KeyType::Stream));
/// archive.expire_at(SystemTime::now() + Duration::from_secs(86_400), ExpireIf::Always)?;
/// # Ok(())
/// # }
/// ```
#[derive(Debug, Clone)]
pub struct Key {
    pub(super) session: Arc<SessionState>,
    pub(super) key: DbKey,
}

impl Key {
    /// The key's name.
    pub fn name(&self) -> &Name {
        &self.key.name
    }

    /// The type of what the key holds, if it holds anything.
    pub fn key_type(&self) -> Result<Option<KeyType>> {
        self.session.run(|op| op.key_type(&self.key))
    }

    /// Whether the key holds anything.
    pub fn exists(&self) -> Result<bool> {
        Ok(self.key_type()?.is_some())
    }

    /// Sends subscribers [`EventKind::Missed`](crate::EventKind::Missed) if the key holds
    /// nothing, in order with the events of changes. Reads never do so by themselves.
    ///
    /// ```
    /// use thalweg::{EventKind, Store, Wait};
    ///
    /// # fn main() -> thalweg::Result<()> {
    /// # let folder = tempfile::tempdir().unwrap();
    /// let store = Store::open(&folder)?;
    /// let mut events = store.subscribe(16);
    /// store.key("orders").report_if_missing()?;
    /// assert_eq!(events.receive(Wait::No)?.map(|event| event.kind), Some(EventKind::Missed));
    /// # Ok(())
    /// # }
    /// ```
    #[cfg(feature = "collections")]
    pub fn report_if_missing(&self) -> Result<()> {
        self.session.run(|op| op.report_if_missing(&self.key))
    }

    /// Removes what the key holds, and says whether there was anything.
    pub fn remove(&self) -> Result<bool> {
        Ok(self.session.run(|op| op.remove(std::slice::from_ref(&self.key)))? > 0)
    }

    /// Moves the value and its expiry to the key `name`, replacing whatever that holds.
    /// This handle stays with the old key.
    pub fn rename(&self, name: impl AsRef<[u8]>) -> Result<()> {
        let target = DbKey { name: Name::new(name), ..self.key };
        self.session.run(|op| op.rename(&self.key, &target, true)).map(drop)
    }

    /// As [`rename`](Self::rename), but only if that key is free. Says whether it was.
    pub fn rename_if_free(&self, name: impl AsRef<[u8]>) -> Result<bool> {
        let target = DbKey { name: Name::new(name), ..self.key };
        self.session.run(|op| op.rename(&self.key, &target, false))
    }

    /// Moves the value to another database if this key is free there, and says whether it was.
    pub fn move_to(&self, database: usize) -> Result<bool> {
        let target = DbKey { database: Database::check_index(database)?, ..self.key.clone() };
        self.session.run(|op| op.rename(&self.key, &target, false))
    }

    /// Sets the key to expire at `time` if `condition` holds, and says whether it did. A time
    /// in the past removes the key at once.
    pub fn expire_at(&self, time: SystemTime, condition: ExpireIf) -> Result<bool> {
        self.session.run(|op| op.expire_at(&self.key, time, condition))
    }

    /// When the key will be removed, if ever.
    pub fn expires_at(&self) -> Result<Option<SystemTime>> {
        self.session.run(|op| op.expires_at(&self.key))
    }

    /// Takes the expiry time away, and says whether there was one.
    pub fn persist(&self) -> Result<bool> {
        self.session.run(|op| op.persist(&self.key))
    }
}

#[cfg(test)]
mod tests {
    use crate::ops::{Step, Stop};
    use crate::{Error, Store};

    /// No real operation does this, so the test makes one that does.
    #[test]
    fn an_operation_that_stops_after_its_first_effect_commits_nothing() {
        for stop in [|| Stop::Cold, || Stop::Refused(Error::InvalidArgument("too late"))] {
            let dir = tempfile::tempdir().unwrap();
            let store = Store::open(&dir).unwrap();
            store.stream("s").append([("k", "v")]).unwrap();
            let key = store.key("s");
            let outcome = key.session.run(|op| -> Step<()> {
                assert_eq!(op.remove(std::slice::from_ref(&key.key))?, 1);
                Err(stop())
            });
            assert!(matches!(outcome, Err(Error::Failed(_))), "{outcome:?}");
            assert!(matches!(key.exists(), Err(Error::Failed(_))));
            drop((key, store));
            assert_eq!(Store::open(&dir).unwrap().stream("s").len().unwrap(), 1);
        }
    }
}
