//! Expiry times. An expired key is removed when a lookup or housekeeping next finds it.

use std::time::SystemTime;

use crate::format::{Effect, KeyRemoval};
use crate::ops::exec::{Change, Op, Step};
use crate::state::DbKey;
use crate::types::ExpireIf;
use crate::types::time::{from_millis, to_millis};

impl Op<'_> {
    pub fn expire_at(&mut self, key: &DbKey, time: SystemTime, condition: ExpireIf) -> Step<bool> {
        let (object, at) = (self.require_key(key)?, to_millis(time));
        let holds = match (condition, self.state.header(object).expires_at) {
            (ExpireIf::Always, _)
            | (ExpireIf::Unset | ExpireIf::Sooner, None)
            | (ExpireIf::Set, Some(_)) => true,
            (ExpireIf::Later, Some(old)) => at > old,
            (ExpireIf::Sooner | ExpireIf::SetAndSooner, Some(old)) => at < old,
            _ => false,
        };
        if !holds {
            return Ok(false);
        }
        self.admit(Change::Freeing, 0)?;
        self.emit(if at <= self.now {
            Effect::RemoveKey { object, cause: KeyRemoval::Deleted }
        } else {
            Effect::SetExpiry { object, at: Some(at) }
        })?;
        self.count_changes(1);
        Ok(true)
    }

    pub fn expires_at(&mut self, key: &DbKey) -> Step<Option<SystemTime>> {
        let object = self.require_key(key)?;
        Ok(self.state.header(object).expires_at.map(from_millis))
    }

    pub fn persist(&mut self, key: &DbKey) -> Step<bool> {
        let object = self.require_key(key)?;
        if self.state.header(object).expires_at.is_none() {
            return Ok(false);
        }
        self.admit(Change::Small, 0)?;
        self.emit(Effect::SetExpiry { object, at: None })?;
        self.count_changes(1);
        Ok(true)
    }
}
