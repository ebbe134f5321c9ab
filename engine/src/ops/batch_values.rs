//! The steps of a batch that change strings and hashes.
//!
//! Whether such a step fails depends on what earlier steps wrote. So the first pass works out
//! each step's result, and keeps it for the steps after it.

use std::borrow::Cow;
use std::collections::HashMap;

use super::exec::{Change, Op, Step};
use super::results::BatchOutput;
use super::values::{check_length, incremented, set_bytes};
use crate::error::Error;
use crate::state::DbKey;
use crate::types::{KeyType, Name, SetOptions};

/// The most that an integer takes as text, or that a field takes beyond its bytes.
const NUMBER_BYTES: usize = 24;

pub(crate) enum ValueOp {
    Set { options: SetOptions, value: Name },
    Increment(i64),
    Remove,
    SetFields(Vec<(Name, Name)>),
    IncrementField { field: Name, by: i64 },
    DeleteFields(Vec<Name>),
}

impl ValueOp {
    pub(super) fn key_type(&self) -> KeyType {
        match self {
            Self::Set { .. } | Self::Increment(_) | Self::Remove => KeyType::String,
            _ => KeyType::Hash,
        }
    }
}

/// What the steps that have been checked will leave in one key: for each field that they change,
/// its value if it has one. A string counts as a field without a name.
#[derive(Default)]
pub(super) struct Written<'a>(HashMap<&'a [u8], Option<Cow<'a, [u8]>>>);

impl<'a> Written<'a> {
    fn get<'s>(&'s self, field: &[u8], stored: Option<&'s [u8]>) -> Option<&'s [u8]> {
        self.0.get(field).map_or(stored, Option::as_deref)
    }

    fn put(&mut self, field: &'a [u8], value: Option<&'a [u8]>) {
        self.0.insert(field, value.map(Cow::Borrowed));
    }

    fn increment(
        &mut self,
        key: &DbKey,
        field: &'a [u8],
        stored: Option<&[u8]>,
        by: i64,
    ) -> Step<()> {
        let sum = incremented(&key.name, self.get(field, stored), by)?;
        self.0.insert(field, Some(sum.to_string().into_bytes().into()));
        Ok(())
    }
}

impl Op<'_> {
    /// Returns the kind and the size of the step's change.
    pub(super) fn check_value_step<'a>(
        &mut self,
        key: &DbKey,
        step: &'a ValueOp,
        written: &mut Written<'a>,
    ) -> Step<(Change, usize)> {
        let (grows, bytes) = match step {
            ValueOp::Set { options, value } => {
                check_length(value.len())?;
                let write = options.as_write();
                let stays = !write.expiry.has_passed(self.now);
                let old = written.get(b"", self.find_string(key)?);
                if write.must_exist.is_some_and(|must_exist| must_exist != old.is_some())
                    || !write.comparison.map_or(Ok(true), |it| it.holds_for(old))?
                {
                    return Err(Error::ConditionNotMet { key: key.name.clone() }.into());
                }
                written.put(b"", stays.then_some(value));
                (stays, value.len())
            }
            ValueOp::Increment(by) => {
                written.increment(key, b"", self.find_string(key)?, *by)?;
                (true, NUMBER_BYTES)
            }
            ValueOp::Remove => {
                self.find_string(key)?;
                written.put(b"", None);
                (false, 0)
            }
            ValueOp::SetFields(fields) => {
                self.find_hash(key)?;
                let mut bytes = 0;
                for (field, value) in fields {
                    check_length(field.len() + value.len())?;
                    written.put(field, Some(value));
                    bytes += field.len() + value.len() + NUMBER_BYTES;
                }
                (!fields.is_empty(), bytes)
            }
            ValueOp::IncrementField { field, by } => {
                check_length(field.len())?;
                let stored = self.find_hash(key)?.and_then(|hash| hash.get(field));
                written.increment(key, field, stored, *by)?;
                (true, field.len() + NUMBER_BYTES)
            }
            ValueOp::DeleteFields(fields) => {
                self.find_hash(key)?;
                fields.iter().for_each(|field| written.put(field, None));
                (false, fields.iter().map(|field| field.len() + NUMBER_BYTES).sum())
            }
        };
        if grows {
            self.check_memory()?;
        }
        Ok((if grows { Change::Append } else { Change::Freeing }, set_bytes(key, b"") + bytes))
    }

    pub(super) fn apply_value_step(&mut self, key: &DbKey, step: &ValueOp) -> Step<BatchOutput> {
        Ok(match step {
            ValueOp::Set { options, value } => {
                BatchOutput::Flag(self.set_string(key, value, &options.as_write())?.0)
            }
            ValueOp::Increment(by) => BatchOutput::Integer(self.increment_string(key, *by)?),
            ValueOp::Remove => BatchOutput::Flag(self.remove_string(key, None)?.is_some()),
            ValueOp::SetFields(fields) => {
                let fields = fields.iter().map(|(field, value)| (&field[..], &value[..]));
                BatchOutput::Count(self.set_fields(key, fields, None)?.unwrap_or(0))
            }
            ValueOp::IncrementField { field, by } => {
                BatchOutput::Integer(self.increment_field(key, field, *by)?)
            }
            ValueOp::DeleteFields(fields) => {
                BatchOutput::Count(self.delete_fields(key, fields.iter().map(AsRef::as_ref))?)
            }
        })
    }
}
