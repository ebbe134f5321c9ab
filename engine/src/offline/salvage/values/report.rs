//! Says which values are lost or in doubt.

use std::collections::BTreeSet;

use super::SalvagedValues;
use crate::format::Effect;
use crate::offline::describe::quote;
use crate::offline::doubts::Doubt;
use crate::offline::history::Commit;
use crate::offline::value_keys::sorted_keys;

/// A sentence names at most this many keys, and counts the rest.
const NAMED_KEYS: usize = 20;

impl SalvagedValues {
    pub(super) fn describe(&self) -> Vec<String> {
        let (values, doubts) = (&self.applier.values, &self.applier.doubts);
        let with = |doubt| {
            sorted_keys(values)
                .filter(move |(database, key)| doubts.of(*database, key, true) == Some(doubt))
        };
        let lost = doubts.partial_keys().map(|(database, key)| (database, &**key));
        let lost = lost.filter(|(database, key)| self.applier.held(*database, key).is_none());
        let loss = self.sound_through.map(|sequence| {
            let what = match sequence {
                0 => "Some values, or changes to them,".to_owned(),
                _ => format!("Some changes to values after commit {sequence}"),
            };
            format!(
                "{what} are in neither the value journal nor the log. Keys that only they \
                 named are lost, and a transaction may be kept in part."
            )
        });
        let assumption = self.assumes_no_journal.then(|| {
            "There is no value journal, as in a store whose values are all newer than its last \
             checkpoint. If there was one, its values are lost, and the collections that are \
             kept may lack elements or have wrong ones."
                .to_owned()
        });
        let sentences = [
            loss,
            assumption,
            listing(
                "Stale values, which may since have been changed or removed",
                with(Doubt::Stale),
            ),
            listing(
                "Partial values, which may lack some changes while they have later ones",
                with(Doubt::Partial),
            ),
            listing("Keys that are left without a value, and may have had one", lost),
        ];
        sentences.into_iter().flatten().collect()
    }
}

/// Names the values that the commits after a cut in the log had changed.
pub(in crate::offline::salvage) fn describe_dropped(dropped: &[Commit]) -> Option<String> {
    let mut keys = BTreeSet::new();
    for effect in dropped.iter().flat_map(Commit::effects) {
        if let Effect::Value { database, key, change, .. } = effect {
            keys.extend([(database, key)].into_iter().chain(change.target()));
        }
    }
    listing("Values go back to that commit too. The readable commits had changed", keys.into_iter())
}

fn listing<'a>(heading: &str, mut keys: impl Iterator<Item = (u8, &'a [u8])>) -> Option<String> {
    let name = |(database, key)| match database {
        0 => quote(key),
        _ => format!("{} in database {database}", quote(key)),
    };
    let named = Vec::from_iter(keys.by_ref().take(NAMED_KEYS).map(name));
    let rest = match keys.count() {
        0 => String::new(),
        count => format!(", and {count} more"),
    };
    (!named.is_empty()).then(|| format!("{heading}: {}{rest}.", named.join(", ")))
}
