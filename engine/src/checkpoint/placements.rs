//! Tells the state where a checkpoint has put its entries.

use std::collections::BTreeMap;

use super::staging::Staged;
use crate::format::{Decoded, Effect, Location, Span};
use crate::state::{Budget, State};

/// Where the checkpoint put some entries.
pub(super) struct Placement {
    pub stream: u64,
    pub span: Span,
    pub location: Location,
}

impl Placement {
    pub fn effect(&self) -> Effect<'static> {
        Effect::Place { stream: self.stream, span: self.span, location: self.location }
    }
}

/// The placements of a checkpoint that is durable.
pub(crate) struct Placements {
    list: Vec<Placement>,
    /// Holds a reference to each in-memory block that the placements replace. The blocks are
    /// then freed when this is dropped, rather than under the state lock.
    _staged: BTreeMap<u64, Staged>,
}

impl Placements {
    pub(super) fn new(list: Vec<Placement>, staged: BTreeMap<u64, Staged>) -> Self {
        Self { list, _staged: staged }
    }

    /// Applies as many placements to the state as the budget allows, and returns whether all
    /// have now been applied.
    pub fn publish(&mut self, state: &mut State, budget: &mut Budget) -> Decoded<bool> {
        let count = budget.spend_on(self.list.len(), Budget::OBJECT);
        for placement in self.list.drain(self.list.len() - count..) {
            let Placement { stream, span, location } = placement;
            if state.stream(stream).is_some() {
                state.apply(&placement.effect())?;
                state.recount(stream);
            } else if let Some(file) = location.segment_file(stream, span.first) {
                // The stream was removed after the cut, so nothing else will release this file.
                state.files.dead_segments.insert(file);
            }
        }
        Ok(self.list.is_empty())
    }
}
