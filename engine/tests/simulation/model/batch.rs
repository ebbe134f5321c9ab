//! A batch: its steps one after another, on a copy that is kept only if none is refused.

use std::sync::Arc;

use thalweg::{KeyType, References, Settings};

use super::value::type_for;
use super::{Context, Model};
use crate::op::{Append, Key, Op, StreamOp};
use crate::reply::{Answer, Refusal, Reply};

impl Model {
    pub(super) fn batch(&mut self, steps: &[Op], context: &Context) -> Answer {
        // Appends are judged on a copy from which the batch removes nothing.
        let (mut after, mut grown) = (self.clone(), self.clone());
        grown.streams.values_mut().for_each(|it| Arc::make_mut(it).lift_key_limit());
        let mut settings = Settings::clone(context.settings);
        settings.idempotency_keys = u32::MAX;
        let unlimited = Context { settings: &settings, trimmed: None };

        let mut replies = Vec::new();
        for (place, step) in steps.iter().enumerate() {
            let key = key_of(step);
            if step.trim().is_some_and(|trim| trim.references != References::Keep)
                && steps[..place].iter().any(|earlier| key_of(earlier) == key)
            {
                return Err(Refusal::LateTrim);
            }
            // A batch may use a key for only one type, even if it removes the key in between.
            if steps[..place].iter().any(|it| key_of(it) == key && type_of(it) != type_of(step)) {
                return Err(Refusal::WrongType);
            }
            if let Op::Stream(_, StreamOp::Append(append)) = step {
                let untrimmed = StreamOp::Append(Append { trim: None, ..append.clone() });
                let reply = grown.on_stream(key, &untrimmed, &unlimited)?;
                if reply.items()[1] == true.into() {
                    after.stream_mut(key)?.duplicates += 1;
                    replies.push(reply);
                    continue;
                }
            }
            replies.push(after.apply(step, context)?);
        }
        *self = after;
        Ok(Reply::List(replies))
    }
}

fn key_of(step: &Op) -> Key {
    let (Op::Stream(key, _) | Op::Group(key, ..) | Op::Value(key, _)) = step else {
        unreachable!("a batch has no such step")
    };
    *key
}

fn type_of(step: &Op) -> KeyType {
    if let Op::Value(_, op) = step { type_for(op) } else { KeyType::Stream }
}
