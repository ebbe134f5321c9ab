//! Tells the state where a checkpoint has put its entries.

use std::collections::BTreeMap;
use std::iter;

use super::staging::Staged;
use crate::format::{Decoded, Decoder, Effect, Location, Span};
use crate::state::{Budget, Compacted, State};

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

    fn decode(input: &mut Decoder) -> Self {
        match Effect::decode(input) {
            Ok(Effect::Place { stream, span, location }) => Self { stream, span, location },
            _ => unreachable!("the records are what `push` wrote"),
        }
    }
}

/// Placements as the catalog records them, which takes a third of the memory.
#[derive(Default)]
pub(super) struct PlacementRecords(Vec<u8>);

impl PlacementRecords {
    pub fn push(&mut self, placement: Placement) {
        placement.effect().encode(&mut self.0);
    }

    pub fn bytes(&self) -> &[u8] {
        &self.0
    }

    pub fn iter(&self) -> impl Iterator<Item = Placement> {
        let mut input = Decoder::new(&self.0);
        iter::from_fn(move || (!input.is_empty()).then(|| Placement::decode(&mut input)))
    }
}

/// The placements of a checkpoint that is durable.
pub(crate) struct Placements {
    records: PlacementRecords,
    /// How many of their bytes have been published.
    published: usize,
    /// The compacted segments among them, by their numbers.
    adopted: BTreeMap<u64, Compacted>,
    /// Holds a reference to each in-memory block that the placements replace. The blocks are
    /// then freed when this is dropped, rather than under the state lock.
    _staged: BTreeMap<u64, Staged>,
}

impl Placements {
    pub(super) fn new(
        records: PlacementRecords,
        adopted: Vec<Compacted>,
        staged: BTreeMap<u64, Staged>,
    ) -> Self {
        let adopted = adopted.into_iter().map(|it| (it.segment.rewrite, it)).collect();
        Self { records, published: 0, adopted, _staged: staged }
    }

    /// Applies as many placements to the state as the budget allows, and returns whether all
    /// have now been applied.
    pub fn publish(&mut self, state: &mut State, budget: &mut Budget) -> Decoded<bool> {
        let mut input = Decoder::new(&self.records.bytes()[self.published..]);
        while !input.is_empty() && budget.try_spend(Budget::OBJECT) {
            let placement = Placement::decode(&mut input);
            let Placement { stream, span, location } = placement;
            if state.stream(stream).is_some() {
                if let Location::Segment { rewrite, .. } = location
                    && let Some(compacted) = self.adopted.get(&rewrite)
                {
                    budget.spend(Budget::of_bytes(compacted.gaps.heap_bytes() as u64));
                    state.adopt(compacted)?;
                } else {
                    state.apply(&placement.effect())?;
                }
                state.recount(stream);
            } else if let Some(file) = location.segment_file(stream, span.first) {
                // The stream was removed after the cut, so nothing else will release this file.
                state.files.dead_segments.insert(file);
            }
        }
        self.published = self.records.bytes().len() - input.rest().len();
        Ok(input.is_empty())
    }
}
