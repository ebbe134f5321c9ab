//! Reads that name several keys, perhaps the same one more than once.

use std::collections::{BTreeMap, BTreeSet};

use crate::error::Error;
use crate::ops::exec::{GroupKey, GroupRead, Op, Step};
use crate::ops::streams::MAX_KEY_REPEATS;
use crate::types::GroupReadFrom;
use crate::types::time::millis;

/// One stream of a group read.
#[derive(Clone, Copy)]
pub(super) struct Part<'a> {
    pub group: GroupKey<'a>,
    pub from: GroupReadFrom,
    pub claim_idle_ms: Option<u64>,
    /// How many parts read this stream, up to and including this one.
    pub occurrence: usize,
    /// Whether an earlier part may change the stream, by reading it too or by
    /// sending dead letters to it. This part must then see that change.
    pub follows_change: bool,
}

impl Op<'_> {
    pub(super) fn parts_of<'r>(&mut self, request: &'r GroupRead) -> Step<Vec<Part<'r>>> {
        let mut claim_idle_ms = request.options.claim.map(millis);
        let mut parts = Vec::with_capacity(request.streams.len());
        for (key, from) in &request.streams {
            claim_idle_ms = claim_idle_ms.filter(|_| *from == GroupReadFrom::New);
            let group = self.require_group(key, &request.group)?;
            parts.push(Part {
                group,
                from: *from,
                claim_idle_ms,
                occurrence: 1,
                follows_change: false,
            });
        }
        if parts.len() > 1 {
            self.mark_dependent_parts(&mut parts)?;
        }
        Ok(parts)
    }

    fn mark_dependent_parts(&mut self, parts: &mut [Part]) -> Step<()> {
        let (mut occurrences, mut targets) = (BTreeMap::new(), BTreeSet::new());
        for part in parts {
            part.occurrence =
                *occurrences.entry(part.group.stream).and_modify(|it| *it += 1).or_insert(1);
            if part.occurrence > MAX_KEY_REPEATS {
                return Err(
                    Error::InvalidArgument("a group read names a key at most 8 times").into()
                );
            }
            part.follows_change = part.occurrence > 1 || targets.contains(part.group.key);
            // This also locks the target's key. Waiting for that lock would be impossible after
            // the first effect.
            targets.extend(self.open_target(part.group)?);
        }
        Ok(())
    }
}
