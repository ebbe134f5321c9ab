//! Takes a store from an earlier format to this one.
//!
//! Each format only adds to the one before, so no file has to be rewritten. The version in the
//! manifest's header is the version of the whole store. Raising it takes one atomic rename, and
//! makes earlier releases refuse the store. That must be durable before any newer record is
//! written. Otherwise, after a crash, an earlier release could open the store and take the
//! newer records for damage.

use crate::error::Result;
use crate::format::FORMAT_VERSION;
use crate::storage::{ManifestFile, Reserves};

pub(super) fn upgrade(manifest: &mut ManifestFile, reserves: &Reserves) -> Result<()> {
    let found = manifest.version();
    if found == FORMAT_VERSION {
        return Ok(());
    }
    let unchanged = manifest.current().clone();
    match manifest.replace(unchanged.clone()) {
        Err(error) if error.is_out_of_space() && reserves.release_for_checkpoint() => {
            manifest.replace(unchanged)
        }
        outcome => outcome,
    }?;
    tracing::info!(
        "upgraded {} from format {found} to format {FORMAT_VERSION}: earlier releases can no \
         longer open it",
        manifest.directory().root.display()
    );
    Ok(())
}
