//! Expiry times. Keys are removed when a lookup or housekeeping finds their time up.

use std::time::SystemTime;

use crate::format::Effect;
use crate::ops::exec::{Change, Op, Step};
use crate::state::DbKey;
use crate::types::time::{from_millis, to_millis};
use crate::types::{EventKind, ExpireIf};

impl Op<'_> {
    pub fn expire_at(&mut self, key: &DbKey, time: SystemTime, condition: ExpireIf) -> Step<bool> {
        let (stream, at) = (self.require(key)?, to_millis(time));
        let holds = match (condition, self.state[stream].expires_at) {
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
        if at <= self.now {
            self.remove_stream(key, stream)?;
        } else {
            self.emit(Effect::SetExpiry { stream, at: Some(at) })?;
            self.volatile.watches.trip(key);
            self.announce(key, 1, || EventKind::ExpirySet);
        }
        Ok(true)
    }

    pub fn expires_at(&mut self, key: &DbKey) -> Step<Option<SystemTime>> {
        let stream = self.require(key)?;
        Ok(self.state[stream].expires_at.map(from_millis))
    }

    pub fn persist(&mut self, key: &DbKey) -> Step<bool> {
        let stream = self.require(key)?;
        if self.state[stream].expires_at.is_none() {
            return Ok(false);
        }
        self.admit(Change::Small, 0)?;
        self.emit(Effect::SetExpiry { stream, at: None })?;
        self.volatile.watches.trip(key);
        self.announce(key, 1, || EventKind::Persisted);
        Ok(true)
    }
}
