//! Keeps the record of omissions true as the source's commands come.
//!
//! Any step here may fail for lack of space. They are ordered so that the whole command can then be
//! applied again.

use thalweg::rdb::{self, Unsupported};
use thalweg::{Name, Result, Store, mirror};

use super::Applier;
use super::key_uses::{Access, KeyUse};
use crate::commands::table::CommandRow;
use crate::resp::Args;

/// One link logs no more omissions than this.
const MAX_LOGGED: usize = 1000;
/// No more omissions than this are recorded that are neither keys nor this store's databases.
const MAX_OTHERS: usize = 1000;
const MAX_OTHER_NAME_BYTES: usize = 128;

const DATABASE: &str = "database ";
pub(super) const LIBRARY: &str = "function library ";

impl Applier {
    /// Empties the mirror, for a snapshot.
    pub fn begin_load(&mut self) -> Result<()> {
        self.session.begin_load()?;
        self.may_have_omissions = false;
        Ok(())
    }

    /// Records something that a snapshot has and that was not loaded.
    pub fn omit_from_snapshot(&mut self, omission: &rdb::Omission) -> Result<()> {
        let rdb::Omission { database, key, reason } = omission;
        match reason {
            Unsupported::Function => self.omit_other(LIBRARY, key, &reason.to_string()),
            _ => self.omit_key(*database, key, &reason.to_string()),
        }
    }

    /// Says whether the command can be run. If so, the keys that it replaces stop being omitted.
    pub(super) fn prepare_for(
        &mut self,
        row: &CommandRow,
        args: Args<'_>,
        uses: &[KeyUse<'_>],
    ) -> Result<bool> {
        let has_pattern = row.name == "sort" && args.skip(2).iter().any(|it| it.contains(&b'*'));
        if self.carried(self.position.database)?.is_none()
            || (has_pattern && self.session.mirror_status(0)?.is_some_and(|it| it.omitted > 0))
        {
            return Ok(false);
        }
        let mut replaced = Vec::new();
        for key_use in uses {
            let Some(database) = self.carried(key_use.database)? else { return Ok(false) };
            if self.session.is_omitted(Some(database), key_use.key)? {
                if key_use.access != Access::Replace {
                    return Ok(false);
                }
                replaced.push((database, key_use.key));
            }
        }
        replaced.into_iter().try_for_each(|(database, key)| self.forget(Some(database), key))?;
        Ok(true)
    }

    pub(super) fn omit_written(&mut self, uses: &[KeyUse<'_>], reason: &str) -> Result<()> {
        for KeyUse { database, key, access } in uses {
            match access {
                Access::Read => {}
                Access::Change | Access::Replace => self.omit_key(*database, key, reason)?,
                Access::Leave => {
                    if let Some(database) = self.carried(*database)? {
                        self.has_changed |= self.databases[database].key(key).remove()?;
                        self.forget(Some(database), key)?;
                    }
                }
            }
        }
        Ok(())
    }

    pub(super) fn omit_key(&mut self, database: u64, key: &[u8], reason: &str) -> Result<()> {
        match self.carried(database)? {
            Some(database) => self.omit(Some(database), key, reason),
            None => self.omit_database(database),
        }
    }

    pub(super) fn omit_command(&mut self, name: &[u8], reason: &str) -> Result<()> {
        let name = &name[..name.len().min(MAX_OTHER_NAME_BYTES)];
        self.omit_other("command ", &name.to_ascii_uppercase(), reason)
    }

    pub(super) fn omit_other(&mut self, kind: &str, name: &[u8], reason: &str) -> Result<()> {
        let name = other_name(kind, name);
        if self.session.is_omitted(None, &name)?
            || self.session.other_omissions()?.len() >= MAX_OTHERS
        {
            return Ok(());
        }
        self.omit(None, &name, reason)
    }

    pub(super) fn forget_other(&mut self, kind: &str, name: &[u8]) -> Result<()> {
        self.forget(None, &other_name(kind, name))
    }

    pub(super) fn forget_every(&mut self, kind: &str) -> Result<()> {
        let mut names = self.session.other_omissions()?;
        names.retain(|name| name.starts_with(kind.as_bytes()));
        names.iter().try_for_each(|name| self.forget(None, name))
    }

    pub(super) fn flush(&mut self, database: u64) -> Result<()> {
        self.clear(database)?;
        self.forget(None, &database_name(database))
    }

    pub(super) fn flush_all(&mut self) -> Result<()> {
        (0..Store::DATABASES as u64).try_for_each(|database| self.clear(database))?;
        self.forget_every(DATABASE)
    }

    pub(super) fn swap(&mut self, databases: [u64; 2]) -> Result<()> {
        if let (Some(one), Some(other)) = (self.carried(databases[0])?, self.carried(databases[1])?)
        {
            self.databases[one].swap_mirrored(other)?;
            self.has_changed = true;
            return Ok(());
        }
        // The keys that come in are not even known by name.
        for database in databases {
            self.omit_database(database)?;
            self.clear(database)?;
        }
        Ok(())
    }

    fn clear(&mut self, database: u64) -> Result<()> {
        if let Some(database) = usize::try_from(database).ok().and_then(|it| self.databases.get(it))
        {
            database.clear_mirrored()?;
            self.has_changed = true;
        }
        Ok(())
    }

    /// The database's index, unless the whole of it is omitted.
    fn carried(&self, database: u64) -> Result<Option<usize>> {
        let is_carried = database < Store::DATABASES as u64
            && !self.session.is_omitted(None, &database_name(database))?;
        Ok(is_carried.then_some(database as usize))
    }

    fn omit_database(&mut self, database: u64) -> Result<()> {
        if database < Store::DATABASES as u64 {
            let reason = "it was swapped with one that is omitted";
            return self.omit(None, &database_name(database), reason);
        }
        self.omit_other(DATABASE, database.to_string().as_bytes(), "Thalweg has databases 0 to 15")
    }

    fn omit(&mut self, database: Option<usize>, name: &[u8], reason: &str) -> Result<()> {
        if !self.session.omit(database, name, reason)? {
            return Ok(());
        }
        (self.may_have_omissions, self.has_changed) = (true, true);
        self.logged_omissions += 1;
        if self.logged_omissions <= MAX_LOGGED {
            let (name, reason) = (Name::new(name), reason.to_owned());
            tracing::warn!("cannot carry {}", mirror::Omission { database, name, reason });
        } else if self.logged_omissions == MAX_LOGGED + 1 {
            tracing::warn!("there is more that cannot be carried, which only INFO will count");
        }
        Ok(())
    }

    fn forget(&mut self, database: Option<usize>, name: &[u8]) -> Result<()> {
        if self.session.is_omitted(database, name)? {
            self.session.forget_omission(database, name)?;
            self.has_changed = true;
        }
        Ok(())
    }
}

fn other_name(kind: &str, name: &[u8]) -> Vec<u8> {
    [kind.as_bytes(), &name[..name.len().min(MAX_OTHER_NAME_BYTES)]].concat()
}

fn database_name(database: u64) -> Vec<u8> {
    format!("{DATABASE}{database}").into_bytes()
}
