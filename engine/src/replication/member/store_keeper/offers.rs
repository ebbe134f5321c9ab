//! The leader's side of a copy: it keeps a checkpoint's files, and reads them out on request.

use std::collections::BTreeMap;
use std::sync::Arc;

use super::StoreKeeper;
use crate::env::Access;
use crate::error::{Error, Result};
use crate::format::{FileId, Manifest};
use crate::replication::member::format::{CopyMessage, Offer, Part};
use crate::replication::member::limits::{GREETING, STALLED_COPY, Ticks};
use crate::runtime::CheckpointCheck;
use crate::storage::{Directory, Pins, StoreFile};

#[derive(Default)]
pub struct Offers {
    by_peer: BTreeMap<u64, Standing>,
    /// After a checkpoint has failed, no other is tried before this time.
    next_checkpoint: Ticks,
}

/// An offer that stands.
struct Standing {
    offer: Offer,
    /// The offer is repeated from this time on, unless the member keeps asking for parts.
    repeat_at: Ticks,
    /// When it was made, or the member last asked for a part.
    used_at: Ticks,
    _pins: Pins,
}

impl Offers {
    fn get(&mut self, peer: u64, token: u64) -> Option<&mut Standing> {
        self.by_peer.get_mut(&peer).filter(|it| it.offer.token == token)
    }

    pub fn withdraw(&mut self, peer: u64, token: u64) {
        self.by_peer.retain(|id, it| (*id, it.offer.token) != (peer, token));
    }
}

impl StoreKeeper {
    pub(super) fn make_offers(&mut self) {
        let Some((term, set, needs)) = self.shared.with(|node| node.copy_needs()) else { return };
        // An offer stands even if the log no longer reaches back to it. A member that was sent to
        // a newer one each time might never get past the files that are always being replaced.
        self.offers.by_peer.retain(|peer, Standing { offer, used_at, .. }| {
            needs.iter().any(|it| it.peer == *peer)
                && offer.term == term
                && self.now - *used_at <= STALLED_COPY
        });
        for need in needs {
            if !self.offers.by_peer.contains_key(&need.peer)
                && let Some((store, (manifest, _pins))) = self.facts.map(|it| it.id).zip(self.pin())
            {
                // Time only rises within a term, so no two offers to a member share a token.
                let (token, least_sequence) = (term << 32 ^ self.now, need.least_sequence);
                self.shared.with(|node| node.hold_log(need.peer, manifest.sequence, false));
                let offer = Offer { token, term, set, least_sequence, store, manifest };
                let standing = Standing { offer, repeat_at: 0, used_at: self.now, _pins };
                self.offers.by_peer.insert(need.peer, standing);
            }
            if let Some(standing) = self.offers.by_peer.get_mut(&need.peer)
                && standing.repeat_at <= self.now
            {
                standing.repeat_at = self.now + GREETING;
                standing.offer.least_sequence = need.least_sequence;
                let offer = standing.offer.clone();
                self.send(need.peer, CopyMessage::Offer(offer));
            }
        }
    }

    fn pin(&mut self) -> Option<(Manifest, Pins)> {
        let is_whole = self.facts.is_some_and(|it| it.lacks_files_until.is_none());
        // A copy with known damage would be fetched and rejected, over and over.
        let is_sound = is_whole && !self.store.core().has_damaged_blocks();
        if self.now < self.offers.next_checkpoint || !is_sound {
            return None;
        }
        // The store logs why a checkpoint has failed.
        let pinned = self.store.core().pin_checkpoint();
        pinned.inspect_err(|_| self.offers.next_checkpoint = self.now + GREETING).ok()
    }

    fn directory(&self) -> &Directory {
        self.store.core().log().ring.directory()
    }

    pub(super) fn serve_part(&mut self, peer: u64, token: u64, part: Part) -> Result<()> {
        let Some(standing) = self.offers.get(peer, token) else {
            self.send(peer, CopyMessage::Withdrawn(token));
            return Ok(());
        };
        (standing.repeat_at, standing.used_at) = (self.now + GREETING, self.now);
        let sequence = standing.offer.manifest.sequence;
        self.shared.with(|node| node.hold_log(peer, sequence, false));
        match self.read_part(part) {
            Ok(bytes) => {
                self.shared.with(|node| node.count_part_sent(peer, part.len));
                self.send(peer, CopyMessage::Bytes(token, part, bytes));
            }
            Err(error) => {
                tracing::warn!("cannot send a copy of the store: {error}");
                return self.check_offer(peer, token);
            }
        }
        Ok(())
    }

    fn read_part(&self, part: Part) -> Result<Vec<u8>> {
        let (directory, mut bytes) = (self.directory(), Vec::new());
        let Part { file, offset, len } = part;
        if let FileId::Tail(_) = file {
            // A tail file may have lost an end that holds no live block, which no check minds.
            // Zeros stand in for it. If it did hold one, the receiver rejects the copy.
            let tail =
                StoreFile::open(&*directory.file_system, directory.path(file), Access::Read)?;
            tail.read(offset, len.min(tail.size()?.saturating_sub(offset)), &mut bytes)?;
            bytes.resize(len as usize, 0);
        } else {
            directory.open(file, offset + len, Access::Read)?.read(offset, len, &mut bytes)?;
        }
        Ok(bytes)
    }

    /// Answers a member that has all the files of an offer. If the log has moved past those, the
    /// member gets a newer offer, and keeps the files that the two have in common.
    pub(super) fn conclude_offer(&mut self, peer: u64, token: u64) -> Result<()> {
        let sequence = self.offers.get(peer, token).map(|it| it.offer.manifest.sequence);
        let is_in_reach = sequence.and_then(|sequence| {
            self.shared.with(|node| {
                node.hold_log(peer, sequence, true);
                let (_, _, needs) = node.copy_needs();
                needs.iter().any(|it| it.peer == peer && it.least_sequence <= sequence)
            })
        });
        if is_in_reach == Some(true) {
            self.send(peer, CopyMessage::Install(token));
        } else {
            self.offers.withdraw(peer, token);
            self.send(peer, CopyMessage::Withdrawn(token));
        }
        Ok(())
    }

    /// Finds out whether a copy failed because this member's own files are damaged. If they are,
    /// it gives way, and gets a copy itself.
    pub(super) fn check_offer(&mut self, peer: u64, token: u64) -> Result<()> {
        let Some(standing) = self.offers.get(peer, token) else { return Ok(()) };
        let manifest = standing.offer.manifest.clone();
        if self.facts.is_some_and(|it| !it.is_blemished)
            && let Err(damage @ Error::Damaged(_)) = self.check_files(&manifest)
            && let Some(facts) = &mut self.facts
        {
            tracing::error!("{damage}; this member will fetch a copy of the store from its set");
            facts.is_blemished = true;
        }
        self.offers.withdraw(peer, token);
        Ok(())
    }

    fn check_files(&self, manifest: &Manifest) -> Result<()> {
        let (directory, sizes) = (Arc::new(self.directory().clone()), &self.options.config.sizes);
        let (check, segments) = CheckpointCheck::begin(&directory, manifest, sizes.block)?;
        check.check_tail_headers(&directory)?;
        segments.iter().try_for_each(|segment| {
            // A deposed leader must not keep its clients waiting for the rest of the check.
            self.store.core().log().check_failure()?;
            check.check_whole_segment(&directory, segment)
        })
    }
}
