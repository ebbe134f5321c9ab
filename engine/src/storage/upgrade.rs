//! Takes a store from an earlier format to this one.
//!
//! Each format only adds to the one before, so no file has to be rewritten. The version in the
//! manifest's header is the version of the whole store. Raising it takes one atomic rename, and
//! makes earlier releases refuse the store. That must be durable before any newer record is
//! written. Otherwise, after a crash, an earlier release could open the store and take the
//! newer records for damage.

use super::manifest::ManifestFile;
use super::reserves::Reserves;
use crate::error::Result;
use crate::format::FORMAT_VERSION;

impl ManifestFile {
    /// Returns whether the store is now in this format. It is not if the disk has no space.
    pub fn upgrade(&mut self, reserves: &Reserves) -> Result<bool> {
        let found = self.version();
        if found == FORMAT_VERSION {
            return Ok(true);
        }
        while let Err(error) = self.replace(self.current().clone()) {
            if !error.is_out_of_space() {
                return Err(error);
            }
            if !reserves.release_for_checkpoint() {
                return Ok(false);
            }
        }
        tracing::info!(
            "upgraded {} from format {found} to format {FORMAT_VERSION}: earlier releases can no \
             longer open it",
            self.directory().root.display()
        );
        Ok(true)
    }
}
