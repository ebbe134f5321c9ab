//! Decides whether one object's history is linearizable. A whole history is if each object's is.
//!
//! Every object is reduced to a register with compare-and-set. For a log, the final contents say
//! which value each append must have followed.

mod search;
mod tests;

use std::collections::{HashMap, HashSet};

use crate::history::{Call, Operation, Outcome, Version};
use search::{Step, first_impossible};

#[derive(Debug, PartialEq, Eq)]
pub enum Violation {
    /// The object shows a value whose write got an error.
    AppearedAfterError(u64),
    /// The object shows a value that no one wrote.
    Invented(u64),
    /// The log has a value twice.
    Repeated(u64),
    /// A reply showed a version that the log no longer has.
    Lost(Version),
    /// No order of the operations lets the one at this index have the result that it had.
    Impossible(usize),
}

/// The last operations should be reads, or a write that is lost at the end goes unnoticed.
pub fn check_register(history: &[Operation]) -> Result<(), Violation> {
    check_origins(history, history.iter().filter_map(shown))?;
    search(history, |operation| match (&operation.outcome, operation.call) {
        (Outcome::Done(seen), Call::Read | Call::Swap(_)) => Some(seen.as_ref().map(|it| it.value)),
        _ => None,
    })
}

/// `contents` is the whole log, read after every operation had ended.
pub fn check_log(history: &[Operation], contents: &[Version]) -> Result<(), Violation> {
    check_origins(history, history.iter().filter_map(shown).chain(contents))?;
    let (mut predecessors, mut newest) = (HashMap::new(), None);
    for Version { value, .. } in contents {
        if predecessors.insert(*value, newest.replace(*value)).is_some() {
            return Err(Violation::Repeated(*value));
        }
    }
    let kept = HashSet::<_>::from_iter(contents);
    if let Some(lost) = history.iter().filter_map(shown).find(|it| !kept.contains(it)) {
        return Err(Violation::Lost(lost.clone()));
    }
    search(history, |operation| match (&operation.outcome, operation.call) {
        (Outcome::Done(seen), Call::Read) => Some(seen.as_ref().map(|it| it.value)),
        (_, call) => predecessors.get(&call.written()?).copied(),
    })
}

fn shown(operation: &Operation) -> Option<&Version> {
    match &operation.outcome {
        Outcome::Done(version) => version.as_ref(),
        _ => None,
    }
}

fn check_origins<'a>(
    history: &[Operation],
    mut shown: impl Iterator<Item = &'a Version>,
) -> Result<(), Violation> {
    let writes = history.iter().filter_map(|it| Some((it.call.written()?, &it.outcome)));
    let writes = HashMap::<_, _>::from_iter(writes);
    shown.try_for_each(|version| match writes.get(&version.value) {
        None => Err(Violation::Invented(version.value)),
        Some(Outcome::Refused(_)) => Err(Violation::AppearedAfterError(version.value)),
        Some(_) => Ok(()),
    })
}

/// `expects` gives the state that an operation must have found, if that is known.
fn search(
    history: &[Operation],
    expects: impl Fn(&Operation) -> Option<Option<u64>>,
) -> Result<(), Violation> {
    // A write of unknown outcome that nothing has followed may as well never have happened.
    // Keeping it would double the search.
    let followed = HashSet::<u64>::from_iter(history.iter().filter_map(&expects).flatten());
    let step = |(index, operation): (usize, &Operation)| {
        let sets = operation.call.written();
        let end = match operation.outcome {
            Outcome::Done(_) => Some(operation.end),
            Outcome::Unknown if sets.is_some_and(|it| followed.contains(&it)) => None,
            Outcome::Unknown | Outcome::Refused(_) => return None,
        };
        Some(Step { index, start: operation.start, end, expects: expects(operation), sets })
    };
    let steps = Vec::from_iter(history.iter().enumerate().filter_map(step));
    first_impossible(&steps).map_or(Ok(()), |step| Err(Violation::Impossible(step.index)))
}
