//! What a purge deletes before it erases: whatever is overdue, and the traces of deleted keys in
//! the system database, which no command reaches.

use super::Store;
use crate::error::{Error, Result};

/// The key of the system database under which a load of an RDB file builds a large key.
pub(crate) const LOAD_DRAFT: &str = "rdb-draft";

/// Whether a purge will cover all that it promises to.
#[must_use]
pub(crate) struct Coverage {
    has_expired_keys: bool,
}

impl Coverage {
    /// Call it once the rest has been erased.
    pub fn check(self) -> Result<()> {
        const LEFT: &str = "some keys have expired, and stay until the Redis server that this \
                            store follows deletes them";
        if self.has_expired_keys { Err(Error::InvalidArgument(LEFT)) } else { Ok(()) }
    }
}

/// Keeps a purge from removing [`LOAD_DRAFT`], until it is dropped.
#[cfg(feature = "rdb")]
pub(crate) struct Load<'a>(&'a super::Session);

#[cfg(feature = "rdb")]
impl<'a> Load<'a> {
    pub fn begin(session: &'a super::Session) -> Result<Self> {
        let mut loads = session.session.core().loads.lock();
        session.system_database().key(LOAD_DRAFT).remove()?;
        *loads += 1;
        Ok(Self(session))
    }
}

#[cfg(feature = "rdb")]
impl Drop for Load<'_> {
    fn drop(&mut self) {
        *self.0.session.core().loads.lock() -= 1;
    }
}

impl Store {
    /// No two calls may run at once.
    pub(crate) fn prepare_purge(&self) -> Result<Coverage> {
        let has_expired_keys = !self.core().wait_for_source_to_expire()?;
        self.core().remove_overdue()?;
        self.remove_abandoned_load()?;
        self.forget_deleted_imports()?;
        self.redact_audit_trail()?;
        Ok(Coverage { has_expired_keys })
    }

    /// Removes the part of a key that a load left behind, if its process was killed.
    fn remove_abandoned_load(&self) -> Result<()> {
        let (loads, draft) = (self.core().loads.lock(), self.system_database().key(LOAD_DRAFT));
        if *loads == 0 && draft.exists()? {
            draft.remove()?;
        }
        Ok(())
    }
}
