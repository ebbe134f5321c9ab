//! The ledger of an export, which is a file of the user's. The store must not be written, and a key
//! on the server would stay there among the application's own.

use std::env;
use std::fs::{self, DirBuilder, File};
use std::io::{self, ErrorKind, Write};
use std::os::unix::fs::DirBuilderExt;
use std::path::{Path, PathBuf};

use tempfile::NamedTempFile;

use crate::migration::digest::Chain;
use crate::output::warn;

/// An export works without its ledger, so a failure is only a warning.
pub struct LedgerFile {
    /// `None` after a failure.
    path: Option<PathBuf>,
}

impl LedgerFile {
    /// The ledger of the server that the user names so.
    pub fn of(label: &str) -> Self {
        let state = env::var_os("XDG_STATE_HOME").map(PathBuf::from).filter(|it| it.is_absolute());
        let state = state.or_else(|| Some(env::home_dir()?.join(".local/state")));
        let name = format!("thalweg/export-{:016x}", Chain::default().bytes(label).0);
        Self { path: Some(state.unwrap_or_default().join(name)) }
    }

    pub fn read(&mut self) -> Vec<u8> {
        self.attempt(|path| match fs::read(path) {
            Err(error) if error.kind() == ErrorKind::NotFound => Ok(Vec::new()),
            log => log,
        })
    }

    /// Nothing is synced: a note that is lost makes a conflict of a copy, and loses no data.
    pub fn write(&mut self, chunks: &[Vec<u8>], replaces: bool) {
        let write = |mut file: &File| chunks.iter().try_for_each(|it| file.write_all(it));
        self.attempt(|path| {
            let folder = path.parent().unwrap_or(path);
            // The names of keys are nobody else's business.
            DirBuilder::new().recursive(true).mode(0o700).create(folder)?;
            if replaces {
                let new = NamedTempFile::new_in(folder)?;
                write(new.as_file())?;
                Ok(new.persist(path).map(drop)?)
            } else {
                write(&File::options().append(true).create(true).open(path)?)
            }
        });
    }

    fn attempt<T: Default>(&mut self, action: impl FnOnce(&Path) -> io::Result<T>) -> T {
        let Some(path) = &self.path else { return T::default() };
        action(path).unwrap_or_else(|error| {
            warn(format_args!(
                "cannot use {} ({error}), so no export can update the keys that another has \
                 copied; set XDG_STATE_HOME to a folder that can be written",
                self.path.take().unwrap_or_default().display()
            ));
            T::default()
        })
    }
}
