//! Runs batches on the real store.

use thalweg::{Batch, BatchResults, BatchStep};

use crate::execute::{Handles, Outcome, append_options, trim_of};
use crate::op::{GroupOp, Key, Op, StreamOp};
use crate::reply::{Reply, list};
use crate::values::{ValueOp, element, set_options};

/// Picks a step's reply out of its batch's results.
type Pick = Box<dyn Fn(&BatchResults) -> Reply>;

impl Handles<'_> {
    pub fn batch(self, steps: &[Op]) -> Outcome {
        let mut batch = match self {
            Self::Durable(store) => store.batch(),
            Self::Deferred(session) => session.batch(),
        };
        let picks = Vec::from_iter(steps.iter().map(|step| self.add(&mut batch, step)));
        let results = batch.commit()?;
        Ok(picks.iter().map(|pick| pick(&results)).collect())
    }

    fn add(self, batch: &mut Batch, step: &Op) -> Pick {
        match *step {
            Op::Stream(key, StreamOp::Append(ref append)) => {
                let (options, fields) = (append_options(append), append.fields.pairs());
                let step = batch.append_with(&self.stream(key), &options, fields);
                Box::new(move |it| list![it[step].id, it[step].duplicate, it[step].trimmed])
            }
            Op::Stream(key, StreamOp::Delete(ref ids, references)) => {
                let step = batch.delete(&self.stream(key), ids.clone(), references);
                Box::new(move |it| it[step].iter().copied().collect())
            }
            Op::Stream(key, StreamOp::Trim(trim)) => {
                let step = batch.trim(&self.stream(key), trim_of(trim));
                Box::new(move |it| it[step].into())
            }
            Op::Group(key, name, GroupOp::Ack(ref ids)) => {
                let step = batch.ack(&self.stream(key).group(name), ids.clone());
                Box::new(move |it| it[step].into())
            }
            Op::Group(key, name, GroupOp::AckAndDelete(ref ids, references)) => {
                let group = self.stream(key).group(name);
                let step = batch.ack_and_delete(&group, ids.clone(), references);
                Box::new(move |it| it[step].iter().copied().collect())
            }
            Op::Value(key, ref op) => self.add_value_step(batch, key, op.clone()),
            _ => unreachable!("a batch has no such step"),
        }
    }

    fn add_value_step(self, batch: &mut Batch, key: Key, op: ValueOp) -> Pick {
        fn pick<T: Copy + Into<Reply> + 'static>(step: BatchStep<T>) -> Pick {
            Box::new(move |it| it[step].into())
        }
        let (string, hash) = (self.database(key.0).string(key.1), self.database(key.0).hash(key.1));
        match op {
            ValueOp::Set { text, expiry, .. } => {
                batch.set_with(&string, &set_options(expiry), text.bytes());
                Box::new(|_| Reply::Nil)
            }
            ValueOp::Increment(by) => pick(batch.increment(&string, by)),
            ValueOp::RemoveString => pick(batch.remove_string(&string)),
            ValueOp::PutFields(fields, text) => {
                pick(batch.set_fields(&hash, fields.map(|it| (element(it), text.bytes()))))
            }
            ValueOp::IncrementField(field, by) => {
                pick(batch.increment_field(&hash, element(field), by))
            }
            ValueOp::RemoveFields(fields) => pick(batch.delete_fields(&hash, fields.map(element))),
            _ => unreachable!("a batch has no such step"),
        }
    }
}
