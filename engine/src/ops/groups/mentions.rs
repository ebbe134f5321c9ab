//! Reads that name several keys, perhaps the same one more than once.

use std::collections::{BTreeMap, BTreeSet};

use crate::error::Error;
use crate::ops::exec::{GroupKey, GroupRead, Op, Step};
use crate::ops::streams::MAX_MENTIONS;
use crate::types::GroupReadFrom;
use crate::types::time::millis;

/// One stream of a group read.
#[derive(Clone, Copy)]
pub(super) struct Part<'a> {
    pub group: GroupKey<'a>,
    pub from: GroupReadFrom,
    pub claim_idle_ms: Option<u64>,
    /// How many parts read this stream, up to and including this one.
    pub mention: usize,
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
                mention: 1,
                follows_change: false,
            });
        }
        if parts.len() > 1 {
            self.relate(&mut parts)?;
        }
        Ok(parts)
    }

    fn relate(&mut self, parts: &mut [Part]) -> Step<()> {
        let (mut mentions, mut targets) = (BTreeMap::new(), BTreeSet::new());
        for part in parts {
            part.mention =
                *mentions.entry(part.group.stream).and_modify(|it| *it += 1).or_insert(1);
            if part.mention > MAX_MENTIONS {
                return Err(
                    Error::InvalidArgument("a group read names a key at most 8 times").into()
                );
            }
            part.follows_change = part.mention > 1 || targets.contains(part.group.key);
            // This also takes the target's key, which cannot be waited for after the first effect.
            targets.extend(self.open_target(part.group)?);
        }
        Ok(())
    }
}
