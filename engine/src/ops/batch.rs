//! Batches: several writes as one operation, so that all of them happen or none does.
//!
//! Effects cannot be undone, so a batch goes over its steps twice. The first pass validates
//! each step and fetches the blocks that it needs. Admission control then checks that there is
//! room for the whole batch, and the second pass emits the effects.
//!
//! The first pass sees the state as it was before the batch. An append, or a step on a string or
//! a hash, can make a later step invalid, so the first pass plans each against those before it.
//! The other steps only remove things from streams, and no such removal makes a later step fail
//! or need another block. It may move the head into another compacted segment, though, so a step
//! that follows others on its stream fetches the gap maps of all that they could reach. A
//! new kind of step must keep that true, or be planned as appends are.

use std::collections::HashMap;

use super::batch_values::{ValueOp, Written};
use super::exec::{Change, EFFECT_BYTES, Op, Step, Stop, unless_cold};
use super::results::BatchOutput;
use super::streams::{AppendPlan, EarlierAppends, Reach};
use crate::error::Error;
use crate::format::PackedFields;
use crate::state::{DbKey, SYSTEM_DATABASE};
use crate::types::{AppendOptions, Id, KeyType, Name, References, Trim};

/// One step of a batch, without its key.
pub(crate) enum BatchOp {
    Append { options: AppendOptions, fields: OwnedFields },
    Ack { group: Name, ids: Vec<Id> },
    AckAndDelete { group: Name, ids: Vec<Id>, references: References },
    Delete { ids: Vec<Id>, references: References },
    Trim(Trim),
    Value(ValueOp),
}

/// An entry's fields, kept until its batch is committed.
pub(crate) struct OwnedFields {
    count: usize,
    /// The names, then the values.
    bytes: Vec<u8>,
    names_len: usize,
}

impl OwnedFields {
    fn packed(&self) -> PackedFields<'_> {
        let (names, values) = self.bytes.split_at(self.names_len);
        PackedFields { count: self.count, names, values }
    }
}

impl BatchOp {
    pub fn append(options: &AppendOptions, fields: PackedFields) -> Self {
        let PackedFields { count, names, values } = fields;
        let fields = OwnedFields { count, bytes: [names, values].concat(), names_len: names.len() };
        Self::Append { options: options.clone(), fields }
    }

    fn key_type(&self) -> KeyType {
        if let Self::Value(step) = self { step.key_type() } else { KeyType::Stream }
    }

    fn trim(&self) -> Option<Trim> {
        match self {
            Self::Append { options, .. } => options.trim,
            Self::Trim(trim) => Some(*trim),
            _ => None,
        }
    }

    /// Whether it has a trim whose work depends on what the groups have pending.
    fn trims_by_references(&self) -> bool {
        self.trim().is_some_and(|trim| trim.references != References::Keep)
    }
}

/// What the steps that have been checked will do to one key.
#[derive(Default)]
struct Projection<'a> {
    /// The type that they take it for.
    key_type: Option<KeyType>,
    written: Written<'a>,
    appends: Option<EarlierAppends>,
    /// The field names of the last append.
    names: &'a [u8],
    reach: Reach,
}

impl<'a> Projection<'a> {
    fn add(&mut self, plan: &AppendPlan, fields: PackedFields<'a>) {
        if plan.is_duplicate {
            return;
        }
        let appends = self.appends.get_or_insert_default();
        appends.last_id = plan.id;
        // Entries that have the same names store them once.
        let shares_names = std::mem::replace(&mut self.names, fields.names) == fields.names;
        appends.bytes += if shares_names { fields.values.len() } else { fields.bytes() } as u64;
        appends.idempotency_keys.extend(plan.idempotency.clone().map(|names| (names, plan.id)));
    }
}

/// A step that has passed its checks.
struct Checked {
    change: Change,
    bytes: usize,
    plan: Option<AppendPlan>,
}

impl Op<'_> {
    pub fn batch(&mut self, steps: &[(DbKey, BatchOp)]) -> Step<Vec<BatchOutput>> {
        // A mirror would take a step in the system database, and then refuse the next.
        if self.volatile.is_mirror && steps.iter().any(|(key, _)| key.database != SYSTEM_DATABASE) {
            return Err(Error::ReadOnly.into());
        }
        let checked = self.check_batch(steps)?;
        // The whole batch is admitted as its strictest kind of change, which is the kind that
        // must leave the most free space.
        let strictest = [Change::Append, Change::Small, Change::Freeing]
            .into_iter()
            .find(|change| checked.iter().any(|it| it.change == *change));
        if let Some(change) = strictest {
            self.admit(change, checked.iter().map(|it| it.bytes + EFFECT_BYTES).sum())?;
        }
        let steps = steps.iter().zip(checked);
        steps.map(|((key, step), checked)| self.apply_step(key, step, checked.plan)).collect()
    }

    fn check_batch(&mut self, steps: &[(DbKey, BatchOp)]) -> Step<Vec<Checked>> {
        let mut projections: HashMap<&DbKey, Projection> = HashMap::new();
        let mut checked = Vec::with_capacity(steps.len());
        for (key, step) in steps {
            // The blocks that such a trim reads depend on every earlier change to its stream.
            // They can be fetched in advance only if the batch makes no such change.
            if step.trims_by_references() && projections.contains_key(key) {
                let rule = "in a batch, a trim with `References::Acked` or `References::Delete` \
                            must be the first step on its stream";
                return Err(Error::InvalidArgument(rule).into());
            }
            let projection = projections.entry(key).or_default();
            let follows_others = projection.key_type.is_some();
            if *projection.key_type.get_or_insert(step.key_type()) != step.key_type() {
                return Err(Error::WrongType { key: key.name.clone() }.into());
            }
            checked.extend(unless_cold(self.check_step(key, step, projection))?);
            match self.extend_reach(key, step, &mut projection.reach, follows_others) {
                // Damage may prevent an append's trim, but must not make the append fail.
                Err(Stop::Refused(_)) if matches!(step, BatchOp::Append { .. }) => {}
                extended => _ = unless_cold(extended)?,
            }
        }
        self.reader.check_all_fetched().map(|()| checked)
    }

    fn extend_reach(
        &mut self,
        key: &DbKey,
        step: &BatchOp,
        reach: &mut Reach,
        follows_others: bool,
    ) -> Step<()> {
        match step {
            BatchOp::Append { .. } => reach.appended += 1,
            BatchOp::AckAndDelete { ids, .. } | BatchOp::Delete { ids, .. } => {
                reach.deleted += ids.len() as u64
            }
            BatchOp::Trim(_) => {}
            BatchOp::Ack { .. } | BatchOp::Value(_) => return Ok(()),
        }
        if matches!(step, BatchOp::Append { options, .. } if options.trim.is_none()) {
            return Ok(());
        }
        let stream = self.find_stream(key)?;
        let Some(stream) = stream.filter(|it| self.state[*it].deleted.has_folds()) else {
            return Ok(());
        };
        step.trim().map_or(Ok(()), |trim| self.add_to_reach(stream, trim, reach))?;
        if follows_others { self.prefetch_reach(stream, reach) } else { Ok(()) }
    }

    fn check_step<'a>(
        &mut self,
        key: &DbKey,
        step: &'a BatchOp,
        projection: &mut Projection<'a>,
    ) -> Step<Checked> {
        let is_created = projection.appends.is_some();
        let (change, bytes) = match step {
            BatchOp::Append { options, fields } => {
                let fields = fields.packed();
                self.check_entry(key, fields)?;
                let plan = self.plan_append(key, options, fields, projection.appends.as_ref())?;
                projection.add(&plan, fields);
                let bytes = plan.bytes + self.prefetch_for_append(&plan, options)?;
                return Ok(Checked { change: plan.change, bytes, plan: Some(plan) });
            }
            BatchOp::Ack { group, ids } => {
                self.check_group(key, group, is_created)?;
                (Change::Small, group.len() + size_of_val(&ids[..]))
            }
            BatchOp::AckAndDelete { group, ids, references } => {
                let stream = self.check_group(key, group, is_created)?;
                (Change::Freeing, self.prefetch_for_deletes(stream, ids, *references, Some(group))?)
            }
            BatchOp::Delete { ids, references } => match self.find_stream(key)? {
                Some(stream) => {
                    (Change::Freeing, self.prefetch_for_deletes(stream, ids, *references, None)?)
                }
                // The stream does not exist yet, but the step may delete entries that this
                // batch appends. Allow for one tombstone per ID.
                None => (Change::Freeing, ids.len() * (EFFECT_BYTES / 4)),
            },
            BatchOp::Trim(trim) => match self.find_stream(key)? {
                Some(stream) => (Change::Freeing, self.prefetch_for_trim(stream, *trim, 0)?),
                None => (Change::Freeing, 0),
            },
            BatchOp::Value(step) => self.check_value_step(key, step, &mut projection.written)?,
        };
        Ok(Checked { change, bytes, plan: None })
    }

    /// Checks that the group exists, and returns the number of its stream. A stream that the
    /// batch itself creates has no groups.
    fn check_group(&mut self, key: &DbKey, group: &Name, is_created: bool) -> Step<u64> {
        if is_created && self.find_stream(key)?.is_none() {
            return Err(Error::NoSuchGroup { key: key.name.clone(), group: group.clone() }.into());
        }
        Ok(self.require_group(key, group)?.stream)
    }

    fn apply_step(
        &mut self,
        key: &DbKey,
        step: &BatchOp,
        plan: Option<AppendPlan>,
    ) -> Step<BatchOutput> {
        Ok(match step {
            BatchOp::Append { options, fields } => {
                let plan = plan.ok_or(Error::Internal("an append of a batch has no plan"))?;
                let existing = self.find_stream(key)?;
                let appended = self.apply_append(key, options, fields.packed(), existing, plan)?;
                BatchOutput::Appended(appended)
            }
            BatchOp::Ack { group, ids } => {
                let group = self.require_group(key, group)?;
                BatchOutput::Count(self.ack(group, ids)?)
            }
            BatchOp::AckAndDelete { group, ids, references } => {
                let group = self.require_group(key, group)?;
                BatchOutput::Deletions(self.ack_and_delete(group, ids, *references)?)
            }
            BatchOp::Delete { ids, references } => {
                BatchOutput::Deletions(self.delete(key, ids, *references)?)
            }
            BatchOp::Trim(trim) => BatchOutput::Count(self.trim(key, *trim)?),
            BatchOp::Value(step) => self.apply_value_step(key, step)?,
        })
    }
}
