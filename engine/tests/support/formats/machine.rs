//! A clock that only the tests move, and copies of stores.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, Mutex};

use thalweg::unstable::{Clock, FileSystem};

use super::hooked_disk::{Call, HookedDisk};

#[derive(Debug)]
pub struct ManualClock(AtomicU64);

impl ManualClock {
    pub fn at(ms: u64) -> Self {
        Self(ms.into())
    }

    pub fn advance(&self, ms: u64) {
        self.0.fetch_add(ms, Relaxed);
    }
}

impl Clock for ManualClock {
    fn now_ms(&self) -> u64 {
        self.0.load(Relaxed)
    }
}

pub fn copy_folder(from: &Path, to: &Path) {
    fs::create_dir_all(to).unwrap();
    for name in from.read_dir().unwrap().map(|entry| entry.unwrap().file_name()) {
        let (from, to) = (from.join(&name), to.join(&name));
        if from.is_dir() {
            copy_folder(&from, &to);
        } else {
            // Not `fs::copy`, which would keep the permissions of a read-only checkout.
            fs::write(to, fs::read(from).unwrap()).unwrap();
        }
    }
}

/// Every file at or under `path`, by its path from there.
pub fn files_in(path: &Path) -> BTreeMap<String, Vec<u8>> {
    let mut files = BTreeMap::new();
    for entry in path.read_dir().unwrap().map(Result::unwrap) {
        let name = entry.file_name().into_string().unwrap();
        if entry.path().is_dir() {
            let inner = files_in(&entry.path()).into_iter();
            files.extend(inner.map(|(rest, bytes)| (format!("{name}/{rest}"), bytes)));
        } else {
            files.insert(name, fs::read(entry.path()).unwrap());
        }
    }
    files
}

/// Copies a store in the midst of its work, which gives what a kill would have left.
#[derive(Default)]
pub struct Kill(Arc<Mutex<Option<Plan>>>);

struct Plan {
    ending: &'static str,
    store: PathBuf,
    copy: PathBuf,
}

impl Kill {
    /// The store must be opened with this.
    pub fn file_system(&self) -> Arc<dyn FileSystem> {
        let plan = self.0.clone();
        Arc::new(HookedDisk::new(move |call, path| {
            let is_due =
                |it: &mut Plan| call == Call::Rename && path.to_str().unwrap().ends_with(it.ending);
            if let Some(Plan { store, copy, .. }) = plan.lock().unwrap().take_if(is_due) {
                copy_folder(&store, &copy);
            }
            Ok(())
        }))
    }

    /// Makes the copy just before a file next gets a name with this ending.
    pub fn before_renaming(&self, ending: &'static str, store: &Path, copy: &Path) {
        *self.0.lock().unwrap() = Some(Plan { ending, store: store.into(), copy: copy.into() });
    }
}
