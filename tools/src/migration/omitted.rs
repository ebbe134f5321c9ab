//! Idempotency records, which are carried where both sides allow it, and the account of what
//! streams have that their copies lack.

use thalweg::Name;

use super::Result;
use super::batch::Mover;
use super::groups::RELEASED_OWNER;
use super::sides::{Abilities, Step};
use super::status::{StreamFigures, Tracked};
use crate::output::counted;

/// The idempotency window of a new stream, in Thalweg and in Redis.
const DEFAULT_WINDOW: (u32, u32) = (100, 100);
/// How many keys a loss names.
const EXAMPLES: usize = 5;

impl Mover<'_> {
    /// Records change with every append and lapse by themselves, so they are carried once, at the
    /// end. Those that were carried are taken off their stream's figures.
    pub fn carry_records(&mut self, keys: &[Name]) -> Result<()> {
        let is_wanted = |key: &&Name| {
            let known = self.tracker.get(*key).filter(|it| it.status.is_equal());
            known.is_some_and(|known| {
                known.stream.as_ref().is_some_and(|it| it.records > 0)
                    && self.note(key).is_some_and(|it| it.stamp.digest == known.copy.digest)
            })
        };
        let keys = Vec::from_iter(keys.iter().filter(is_wanted).cloned());
        if keys.is_empty() || !self.target.abilities().idempotency {
            return Ok(());
        }
        let mut carried = Vec::new();
        for (key, records) in keys.iter().zip(self.source.records(&keys)?) {
            if let Some(records) = records {
                self.target.apply(key, Step::Records(&records))?;
                carried.push(key);
            }
        }
        let refusals = self.target.refusals()?;
        for key in carried.into_iter().filter(|it| !refusals.contains_key(*it)) {
            if let Some(figures) = self.tracker.get_mut(key).and_then(|it| it.stream.as_mut()) {
                figures.records = 0;
            }
        }
        Ok(())
    }
}

/// Whether the copies lack data that waiting, or running again, would bring. The other losses are
/// settings, or have no place on the target.
pub fn lacks_data<'a>(keys: impl Iterator<Item = &'a Tracked>, target: Abilities) -> bool {
    let mut streams = keys.filter(|it| it.status.is_equal()).filter_map(|it| it.stream.as_ref());
    streams.any(|it| it.has_redriven || (it.records > 0 && target.idempotency))
}

/// Describes what these keys have that the target did not get.
pub fn losses<'a>(
    keys: impl Iterator<Item = (&'a Name, &'a Tracked)> + Clone,
    target: Abilities,
) -> Vec<String> {
    let streams = keys.filter(|it| it.1.status.is_equal());
    let streams = streams.filter_map(|(key, it)| Some((key, &**it.stream.as_ref()?)));
    let of_streams = |what: &str, has: &dyn Fn(&StreamFigures) -> bool| {
        let keys = Vec::from_iter(streams.clone().filter(|it| has(it.1)).map(|it| it.0));
        let names = Vec::from_iter(keys.iter().take(EXAMPLES).map(|it| format!("{it:?}")));
        let count = counted(keys.len() as u64, "stream", "streams");
        (!keys.is_empty()).then(|| format!("{what} of {count}, such as {}", names.join(", ")))
    };
    let of_parts = |what: &str, count: fn(&StreamFigures) -> u64, one, many| {
        let count: u64 = streams.clone().map(|it| count(it.1)).sum();
        (count > 0).then(|| format!("{what} of {}", counted(count, one, many)))
    };
    let release = format!("the release (the consumer {RELEASED_OWNER:?} is now the owner)");
    let losses = [
        of_streams("the idempotency records", &|it| it.records > 0),
        of_streams("the idempotency settings (XCFGSET)", &|it| {
            !target.idempotency && it.window.is_some_and(|it| it != DEFAULT_WINDOW)
        }),
        of_streams("the policies", &|it| it.has_policies),
        of_streams("the fields of the redriven entries", &|it| it.has_redriven),
        of_parts("the seen and active times", |it| it.consumers, "consumer", "consumers")
            .filter(|_| !target.consumer_times),
        of_parts(&release, |it| it.released, "pending entry", "pending entries")
            .filter(|_| !target.releases),
    ];
    losses.into_iter().flatten().collect()
}
