//! Appends that a mirror's source has made.

use crate::format::PackedFields;
use crate::ops::exec::{Change, Op, Step};
use crate::ops::streams::{check_names, content_key};
use crate::ops::verbatim::IdempotencyRecord;
use crate::state::DbKey;
use crate::types::{AppendOptions, NewId};

impl Op<'_> {
    /// The source has judged whether an idempotent append is a duplicate, and this store's window
    /// may not agree. If it is one, it comes without an ID.
    pub fn replay_append(
        &mut self,
        key: &DbKey,
        options: &AppendOptions,
        fields: PackedFields,
    ) -> Step<()> {
        let Some((producer, token)) = options.idempotency.clone() else {
            return self.append(key, options, fields).map(drop);
        };
        let token = token.unwrap_or_else(|| content_key(fields));
        let NewId::Exact(id) = options.id else {
            let number = self.require_stream(key)?;
            let stream = &self.state[number];
            let known = stream.idempotency_keys.get(&producer, &token);
            let id = known.unwrap_or(stream.counters.last_id);
            self.admit(Change::Small, 0)?;
            return self.repeat(number, id).map(drop);
        };
        let record = IdempotencyRecord { producer, key: token, id };
        check_names(&record.producer, &record.key)?;
        self.admit(Change::Append, fields.bytes() + record.producer.len() + record.key.len())?;
        self.append(key, &AppendOptions { idempotency: None, ..options.clone() }, fields)?;
        self.restore_record(key, &record)
    }
}
