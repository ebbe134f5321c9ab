//! The search for an order of a register's operations that keeps to real time.
//!
//! It goes through time with every state that the register could be in. When a step ends, only
//! the states are kept in which it has happened, perhaps after other steps that are under way.

use std::collections::{BTreeSet, HashSet};
use std::time::Duration;

pub struct Step {
    pub index: usize,
    pub start: Duration,
    /// `None` if it may happen at any time after its start.
    pub end: Option<Duration>,
    /// What the register must hold, if that matters. It starts empty.
    pub expects: Option<Option<u64>>,
    pub sets: Option<u64>,
}

#[derive(Clone, Default, PartialEq, Eq, Hash)]
struct State {
    value: Option<u64>,
    /// The steps that have happened, of those that have not ended.
    early: BTreeSet<usize>,
}

/// The first step to end that no order can explain.
pub fn first_impossible(steps: &[Step]) -> Option<&Step> {
    let starts = steps.iter().enumerate().map(|(number, it)| (it.start, false, number));
    let ends = steps.iter().enumerate().filter_map(|(number, it)| Some((it.end?, true, number)));
    // At the same instant a start comes first, so the two steps count as concurrent.
    let events = BTreeSet::from_iter(starts.chain(ends));
    let (mut states, mut open) = (HashSet::from([State::default()]), BTreeSet::new());
    for (_, is_end, number) in events {
        if !is_end {
            open.insert(number);
            continue;
        }
        states = states_after(number, states, &open, steps);
        open.remove(&number);
        if states.is_empty() {
            return Some(&steps[number]);
        }
    }
    None
}

fn states_after(
    ending: usize,
    mut seen: HashSet<State>,
    open: &BTreeSet<usize>,
    steps: &[Step],
) -> HashSet<State> {
    let (mut unexplored, mut after) = (Vec::from_iter(seen.iter().cloned()), HashSet::new());
    while let Some(mut state) = unexplored.pop() {
        if state.early.remove(&ending) {
            after.insert(state);
            continue;
        }
        for &number in open.difference(&state.early) {
            let Step { expects, sets, .. } = steps[number];
            if expects.is_none_or(|it| it == state.value) {
                let mut next = State { value: sets.or(state.value), early: state.early.clone() };
                next.early.insert(number);
                if seen.insert(next.clone()) {
                    unexplored.push(next);
                }
            }
        }
    }
    after
}
