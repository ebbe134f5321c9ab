//! The record of what a mirror's source has, and the mirror could not carry.
//!
//! It is kept in the system database: a hash of names and reasons for each database's keys, and
//! one for all that is not a key. Every such key must be listed, however many there are, or a
//! later command could build a part of one that looked like the whole. A name costs less memory
//! than its key would have.

use std::iter;

use crate::format::{ElementList, KeyRemoval, ValueChange, Verb};
use crate::ops::exec::{Change, EFFECT_BYTES, Op, Step, mirror_record};
use crate::state::{DATABASES, DbKey, Held, Map, SYSTEM_DATABASE};
use crate::types::Name;
use crate::types::mirror::{Omission, Status};

impl Op<'_> {
    /// Lists `name`, and says whether it is new. With a database it is a key, and is removed.
    pub fn omit(&mut self, database: Option<u8>, name: &[u8], reason: &[u8]) -> Step<bool> {
        if self.is_omitted(database, name) {
            return Ok(false);
        }
        let (list, key) = (list_key(database), database.map(|it| DbKey::new(it, name)));
        iter::once(&list).chain(&key).try_for_each(|it| self.reach_key(it))?;
        self.admit(Change::Small, 2 * (name.len() + EFFECT_BYTES) + reason.len())?;
        if let Some(key) = &key {
            self.emit_removal(key, KeyRemoval::Deleted)?;
        }
        let fields = ElementList::from_iter([name, reason]);
        self.emit_change(&list, Verb::Hset, ValueChange::PutFields(fields.as_elements()))?;
        Ok(true)
    }

    pub fn is_omitted(&self, database: Option<u8>, name: &[u8]) -> bool {
        self.list(database).is_some_and(|it| it.contains(name))
    }

    pub fn forget_omission(&mut self, database: Option<u8>, name: &[u8]) -> Step<()> {
        self.delete_fields(&list_key(database), iter::once(name)).map(drop)
    }

    /// The names of the omissions that are not keys.
    pub fn other_omissions(&self) -> Vec<Name> {
        self.list(None).into_iter().flat_map(Map::iter).map(|(name, _)| Name::new(name)).collect()
    }

    /// Clears a database, and with it the list of its omitted keys.
    pub fn clear_mirrored(&mut self, database: u8) -> Step<()> {
        self.lock_all_keys()?;
        self.admit(Change::Freeing, EFFECT_BYTES)?;
        self.clear(database)?;
        self.emit_removal(&list_key(Some(database)), KeyRemoval::Deleted).map(drop)
    }

    /// Swaps two databases, and with them the lists of their omitted keys.
    pub fn swap_mirrored(&mut self, one: u8, other: u8) -> Step<()> {
        self.lock_all_keys()?;
        self.admit(Change::Small, 4 * EFFECT_BYTES)?;
        self.swap(one, other)?;
        let [one, other, spare] = [one, other, SYSTEM_DATABASE].map(|it| list_key(Some(it)));
        for (from, to) in [(&one, &spare), (&other, &one), (&spare, &other)] {
            if self.found(from).is_some() {
                self.rename(from, to, true)?;
            }
        }
        Ok(())
    }

    pub(super) fn clear_all_omissions(&mut self) -> Step<()> {
        scopes().try_for_each(|it| self.emit_removal(&list_key(it), KeyRemoval::Deleted).map(drop))
    }

    /// This waits for no transaction. The applier's holds the record only as it commits.
    pub fn mirror_status(&self, most_omissions: usize) -> Option<Status> {
        let record = mirror_record(self.state)?;
        let lists = Vec::from_iter(scopes().filter_map(|it| Some((it, self.list(it)?))));
        let omissions = lists.iter().flat_map(|&(database, list)| {
            list.iter().map(move |(name, reason)| Omission {
                database: database.map(usize::from),
                name: Name::new(name),
                reason: String::from_utf8_lossy(reason).into_owned(),
            })
        });
        Some(Status {
            record,
            omitted: lists.iter().map(|(_, list)| list.len() as u64).sum(),
            omissions: omissions.take(most_omissions).collect(),
        })
    }

    fn list(&self, database: Option<u8>) -> Option<&Map> {
        self.state.values.get(&list_key(database)).and_then(Held::hash).map(|it| &**it)
    }
}

fn scopes() -> impl Iterator<Item = Option<u8>> {
    iter::once(None).chain((0..DATABASES as u8).map(Some))
}

fn list_key(database: Option<u8>) -> DbKey {
    match database {
        Some(database) => DbKey::new(SYSTEM_DATABASE, format!("thalweg:omitted:{database}")),
        None => DbKey::new(SYSTEM_DATABASE, "thalweg:omitted"),
    }
}
