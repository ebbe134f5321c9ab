//! Takes a store from an earlier format to this one.
//!
//! Each format only adds to the one before, so no file has to be rewritten. The manifest's
//! version is the store's. Raising it is one atomic rename, and makes earlier releases
//! refuse the store, so it must be durable before any newer record is written.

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
