//! The last pass of a run, which writes nothing: both sides must still be as they were left.

use thalweg::Name;

use super::Result;
use super::batch::Mover;
use super::digest::{EXPIRY_TOLERANCE_MS, Stamp};
use super::model::{Found, now_ms};
use super::rules::refusal;
use super::status::{Status, Tracked};

impl Mover<'_> {
    pub fn confirm(&mut self, keys: &[Name]) -> Result<()> {
        let mut equal = Vec::new();
        for (key, found) in keys.iter().zip(self.source.describe(keys)?) {
            let is_gone = matches!(found, Found::Nothing);
            match self.tracker.get_mut(key) {
                Some(known) if known.status == Status::Kept && !is_gone => {
                    known.status = Status::Changed("it was created".into());
                }
                Some(known) if !known.status.is_equal() => {}
                Some(known) if known.status == Status::Removed && is_gone => {}
                // It has expired, and so has its copy.
                Some(known) if is_gone && is_due(known.original) => drop(self.tracker.remove(key)),
                Some(known) => match change(known, &found) {
                    Some(part) => known.status = Status::Changed(part.into()),
                    None => equal.push(key.clone()),
                },
                None if is_gone => {}
                None => {
                    let reason = refusal(key, &found, self.database.is_some());
                    let created = || Status::Changed("it was created".into());
                    let status = reason.map_or_else(created, Status::Refused);
                    self.tracker.insert(key.clone(), Tracked::new(&found, status));
                }
            }
        }
        for (key, found) in equal.iter().zip(self.target.describe(&equal)?) {
            let Some(known) = self.tracker.get_mut(key) else { continue };
            let problem = match found.held() {
                Some(copy) if known.copy.fits(copy) => continue,
                None if is_due(known.copy) => continue,
                Some(_) => "something else has written to the key",
                None => "it is gone; does the target evict keys?",
            };
            known.status = Status::Differs(problem.into());
        }
        Ok(())
    }
}

/// How the source's key has changed since it was copied, as far as that can be told.
fn change(known: &Tracked, found: &Found) -> Option<&'static str> {
    let length = known.stream.as_ref().map(|it| it.length);
    match found.held() {
        None => Some("it is gone"),
        Some(held) if known.original.fits(held) => None,
        Some(_) if known.status == Status::Removed => Some("it was created"),
        Some(held) if known.original.digest == Stamp::of(held).digest => Some("expiry"),
        Some(held) if held.stream().map(|it| it.length) != length => Some("length"),
        Some(_) if length.is_some() => Some("entries or groups"),
        Some(_) => Some("contents"),
    }
}

fn is_due(stamp: Stamp) -> bool {
    (1..=now_ms() + EXPIRY_TOLERANCE_MS).contains(&stamp.expires_at)
}
