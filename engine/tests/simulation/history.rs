//! The states that a crash may go back to.

use std::sync::Arc;

use crate::model::{Model, Value};
use crate::op::Name;

pub struct History {
    /// The model as of each commit, by sequence number. The commits in between are
    /// expiries and the forgetting of idempotency keys, which time alone decides.
    states: Vec<(u64, Model)>,
    /// The last commit that was acknowledged, which must survive the death of the process.
    pub written: u64,
    /// The last commit that must survive a power cut.
    pub synced: u64,
    /// Every value that a key has had, for the runs that ask for it.
    pub former_values: Option<Vec<(Name, Arc<Value>)>>,
}

impl History {
    /// Starts from a state that is known to be on disk.
    pub fn new(sequence: u64, model: Model) -> Self {
        Self {
            states: vec![(sequence, model)],
            written: sequence,
            synced: sequence,
            former_values: None,
        }
    }

    /// Starts again from a state that has been recovered.
    pub fn restart(&mut self, sequence: u64, model: Model) {
        *self = Self { former_values: self.former_values.take(), ..Self::new(sequence, model) };
    }

    pub fn note_values(&mut self, model: &Model) {
        let Some(former) = &mut self.former_values else { return };
        for (key, value) in &model.values {
            if !former.iter().rev().any(|(name, it)| Arc::ptr_eq(it, value) && *name == key.1) {
                former.push((key.1, value.clone()));
            }
        }
    }

    pub fn record(&mut self, sequence: u64, model: &Model) {
        self.states.pop_if(|(last, _)| *last == sequence);
        self.states.push((sequence, model.clone()));
    }

    pub fn acknowledge(&mut self, sequence: u64, is_synced: bool) {
        self.written = self.written.max(sequence);
        if is_synced {
            self.synced = self.synced.max(sequence);
        }
    }

    pub fn cut_power(&mut self) {
        self.written = self.synced;
    }

    /// What a store must hold that has recovered up to this commit.
    pub fn recovered(&self, sequence: u64) -> Model {
        let (acknowledged, last) = (self.written, self.last());
        assert!(
            sequence >= acknowledged,
            "commit {acknowledged} was acknowledged, but recovery ends at {sequence}"
        );
        assert!(sequence <= last, "recovery ends at commit {sequence}, but the last was {last}");
        self.at(sequence)
    }

    pub fn last(&self) -> u64 {
        self.states.last().unwrap().0
    }

    pub fn at(&self, sequence: u64) -> Model {
        self.states.iter().rfind(|(at, _)| *at <= sequence).unwrap().1.clone()
    }
}
