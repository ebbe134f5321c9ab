//! A follower's side of a copy: it takes up an offer, asks for one part at a time, and installs
//! the result. One part in flight bounds the memory on both sides, and leaves the leader's disk
//! to its clients for most of the time.

use super::download::{Download, Wish};
use super::{StoreKeeper, open_store};
use crate::error::{Error, Result};
use crate::replication::member::format::{CopyMessage, Offer, Part};
use crate::replication::member::install::install;
use crate::replication::member::limits::{GREETING, STALLED_COPY, Ticks};

/// A part that has not arrived after this long is asked for again.
const ASK_AGAIN: Ticks = 2 * GREETING;
/// The pause after a copy has failed.
const RETRY: Ticks = 10 * GREETING;

impl StoreKeeper {
    pub(super) fn consider_offer(&mut self, peer: u64, offer: Offer) -> Result<()> {
        let is_taken = |it: &Download| it.offer.token == offer.token && it.asked.is_some();
        if self.now < self.next_download || self.download.as_ref().is_some_and(is_taken) {
            return Ok(());
        }
        let sequence = offer.manifest.sequence;
        match self.shared.with(|it| (it.wants_copy(peer, &offer), it.reaches_back_to(sequence))) {
            Some((true, true)) => {}
            Some((true, false)) => {
                self.send(peer, CopyMessage::Withdrawn(offer.token));
                return Ok(());
            }
            _ => return Ok(()),
        }
        match &mut self.download {
            // An offer that arrives late names files that are shorter than those already here.
            Some(it) if it.leads_to(peer, &offer) && offer.token < it.offer.token => return Ok(()),
            Some(it) if it.leads_to(peer, &offer) => it.switch_to(offer),
            _ => {
                tracing::info!("fetching a copy of the store as of commit {sequence}");
                match Download::begin(&self.folder, peer, offer, self.now) {
                    Ok(download) => self.download = Some(download),
                    Err(error) => return self.fail_download(&error),
                }
            }
        }
        self.ask_for_next_part()
    }

    pub(super) fn take_part(&mut self, token: u64, part: Part, bytes: &[u8]) -> Result<()> {
        let is_awaited = |it: &&mut Download| it.awaits(token, Wish::Part(part));
        match self.download.as_mut().filter(is_awaited).map(|it| it.write(part, bytes)) {
            Some(Ok(())) => self.ask_for_next_part(),
            Some(Err(error)) => self.fail_download(&error),
            None => Ok(()),
        }
    }

    fn ask_for_next_part(&mut self) -> Result<()> {
        let Some(download) = &mut self.download else { return Ok(()) };
        download.heard_at = self.now;
        match download.next_part(self.shared.limits.message, self.options.config.sizes.block) {
            Ok(part) => {
                self.ask_for(part.map_or(Wish::Install, Wish::Part));
                Ok(())
            }
            Err(error) => self.fail_download(&error),
        }
    }

    fn ask_for(&mut self, wish: Wish) {
        if let Some(download) = &mut self.download {
            download.asked = Some((wish, self.now));
            let (peer, token) = (download.peer, download.offer.token);
            let message = match wish {
                Wish::Part(part) => CopyMessage::Request(token, part),
                Wish::Install => CopyMessage::Fetched(token),
            };
            self.send(peer, message);
        }
    }

    pub(super) fn watch_download(&mut self) {
        if self.download.is_some() && self.shared.with(|it| it.is_copy_in_the_way()) == Some(true) {
            self.discard_download();
        }
        let copy = self.download.as_ref().map(|it| (it.progress, it.sequence()));
        self.shared.with(|node| node.set_copy(copy));
        match &self.download {
            Some(it) if self.now - it.heard_at > STALLED_COPY => self.discard_download(),
            Some(Download { asked: Some((wish, at)), .. }) if self.now - at > ASK_AGAIN => {
                self.ask_for(*wish);
            }
            _ => {}
        }
    }

    /// The store is as it was, so the member goes on and tries again later.
    fn fail_download(&mut self, error: &Error) -> Result<()> {
        tracing::error!("a copy of the store has failed, and will be fetched again: {error}");
        if let Some(Download { peer, offer, .. }) = &self.download {
            let message = match error {
                Error::Damaged(_) => CopyMessage::Rejected(offer.token),
                _ => CopyMessage::Withdrawn(offer.token),
            };
            self.send(*peer, message);
        }
        self.next_download = self.now + RETRY;
        self.discard_download();
        Ok(())
    }

    fn discard_download(&mut self) {
        self.download = None;
        if let Err(error) = self.folder.remove_tree(&self.folder.incoming()) {
            tracing::warn!("{error}");
        }
    }

    pub(super) fn install_download(&mut self, token: u64) -> Result<()> {
        let download = self.download.as_mut().filter(|it| it.awaits(token, Wish::Install));
        let Some(download) = download else { return Ok(()) };
        let (peer, set, sequence) = (download.peer, download.offer.set, download.sequence());
        if let Err(error) = download.seal() {
            return self.fail_download(&error);
        }
        let Some(Some(keeps_old)) = self.shared.with(|node| node.begin_install(set, sequence))
        else {
            download.withdraw(token);
            self.send(peer, CopyMessage::Withdrawn(token));
            return Ok(());
        };
        self.download = None;
        self.close_store();
        install(&self.folder, keeps_old)?;
        (self.store, self.facts) = open_store(&self.folder, &self.options)?;
        self.facts.iter_mut().for_each(|it| it.copied_from = set);
        self.publish_store();
        tracing::info!("installed a copy of the store as of commit {sequence}");
        Ok(())
    }
}
