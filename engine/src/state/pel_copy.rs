//! Compacts the PEL journal by copying the groups into a new one, a slice at a time, while
//! clients go on changing them.
//!
//! Unlike the catalog's records, this journal's records need no earlier history, because
//! drained rows are preceded by their group and their owners. So the new journal gets every
//! record that the old one gets, and the slices add whatever has not changed.
//!
//! A copy must start from a state with no undrained changes. Otherwise a row that was already
//! dirty could reach the new journal before its owner does.

use super::budget::Budget;
use super::group::Group;
use super::group_writer::GroupWriter;
use super::store::State;
use crate::types::{Id, Name};

/// How far a copy has got.
#[derive(Debug, Default)]
pub(crate) struct PelCopy {
    stream: u64,
    /// The group of that stream to go on with.
    group: Option<(Name, Part)>,
}

#[derive(Debug)]
enum Part {
    Consumers { after: Option<Name> },
    Rows { from: Id },
}

impl PelCopy {
    /// Adds the next slice to `out`, and says whether the copy is complete.
    pub fn advance(&mut self, state: &State, budget: &mut Budget, out: &mut Vec<u8>) -> bool {
        let first = self.stream;
        let mut unfinished = self.group.take();
        for stream in state.streams_from(first) {
            self.stream = stream.number();
            if budget.is_spent() {
                return false;
            }
            let mut resumed = unfinished.take().filter(|_| self.stream == first);
            let start = resumed.as_ref().map_or(Name::new(""), |(name, _)| name.clone());
            for (name, group) in stream.groups.range(start..) {
                let resumed = resumed.take().filter(|(it, _)| it == name);
                let part = resumed.map_or(Part::Consumers { after: None }, |(_, part)| part);
                let mut writer = GroupWriter::new(self.stream, name, group, out);
                let rest = if budget.is_spent() {
                    Some(part)
                } else {
                    copy(group, part, budget, &mut writer)
                };
                if let Some(part) = rest {
                    self.group = Some((name.clone(), part));
                    return false;
                }
                budget.spend(Budget::RECORD);
            }
            budget.spend(Budget::RECORD);
        }
        true
    }
}

/// Copies from `part` on. Returns where to go on if the budget runs out.
fn copy(group: &Group, part: Part, budget: &mut Budget, writer: &mut GroupWriter) -> Option<Part> {
    let from = match part {
        Part::Consumers { after } => {
            let mut last = after.as_ref();
            for consumer in group.consumers_after(last) {
                if !budget.try_spend(Budget::RECORD) {
                    return Some(Part::Consumers { after: last.cloned() });
                }
                writer.consumer(consumer);
                last = Some(&consumer.name);
            }
            Id::MIN
        }
        Part::Rows { from } => from,
    };
    let mut rows = group.rows.iter_from(&from).peekable();
    let cost = |id| 1 + Budget::of_bytes(group.redriven_field_bytes(id));
    let slice = std::iter::from_fn(|| rows.next_if(|row| budget.try_spend(cost(row.id))));
    // Skip dirty rows, which are written when they are drained. A dirty row may not be marked
    // as journaled yet. If it were copied here and then acknowledged, no removal would be
    // recorded, and it would be pending again after a restart.
    writer.rows(slice.filter(|row| !row.marks.is_dirty));
    rows.peek().map(|row| Part::Rows { from: row.id })
}
