//! Checks the log of a member that is not running.

use std::path::Path;

use super::folder::Folder;
use super::limits::Limits;
use super::log_files::recover;
use crate::api::Options;
use crate::error::Result;

/// Reads the log of the member in `dir` as a start would, and changes nothing. A running member
/// reuses its files all the time, so for one of those this gives
/// [`Error::Locked`](crate::Error::Locked).
pub fn check_log(dir: impl AsRef<Path>, options: &Options) -> Result<()> {
    let config = &options.config;
    let folder = Folder { file_system: config.file_system.clone(), root: dir.as_ref().to_owned() };
    let _lock = folder.lock()?;
    if folder.has(&folder.log())? {
        recover(&config.file_system, &folder.log(), Limits::of_sizes(&config.sizes, 0).log_file)?;
    }
    Ok(())
}
