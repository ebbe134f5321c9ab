//! What reading and repairing must know of a store that follows a Redis server.

use super::snapshot::Snapshot;
use crate::format::{Effect, Expiry, ValueChange, Verb};
use crate::ops::{MIRROR_KEY, mirror_record};
use crate::state::SYSTEM_DATABASE;
use crate::types::mirror::{Phase, Position, Record};

impl Snapshot {
    /// Whether the store follows a Redis server, and has yet to load a whole snapshot of it.
    pub fn is_partly_loaded(&self) -> bool {
        mirror_record(&self.state).is_some_and(|it| it.phase.is_incomplete())
    }

    /// A repaired mirror may no longer hold what its source did at the recorded offset. If it went
    /// on from there, it would look whole for good.
    pub(super) fn forget_position(&mut self) {
        let record = mirror_record(&self.state).filter(|it| it.phase == Phase::Streaming);
        let Some(record) = record else { return };
        self.consequences.push(format!(
            "This store follows {}, and cannot go on from its offset after a repair. Send the \
             daemon REPLICAOF with that address to load a new copy, or REPLICAOF NO ONE to keep \
             this one.",
            record.source
        ));
        let text = Record { position: Position::default(), ..record }.encode();
        let change = ValueChange::SetString { string: text.as_bytes(), expiry: Expiry::Never };
        let (database, key) = (SYSTEM_DATABASE, MIRROR_KEY.as_bytes());
        // A string can always be replaced.
        let _ = self.state.apply(&Effect::Value { database, key, verb: Verb::None, change });
    }
}
