//! Copying and comparing whole stores.

use std::collections::BTreeMap;
use std::fs;
use std::hash::{DefaultHasher, Hasher};
use std::path::{Path, PathBuf};
use std::process::Command;

use thalweg_tests::output_of;

/// Copies `dir` to its sibling `name`.
pub fn copy(dir: &Path, name: &str) -> PathBuf {
    let copy = dir.with_file_name(name);
    output_of(Command::new("cp").arg("-a").arg(dir).arg(&copy));
    copy
}

fn files(path: &Path) -> Vec<PathBuf> {
    if path.is_file() {
        return vec![path.into()];
    }
    path.read_dir().unwrap().flat_map(|it| files(&it.unwrap().path())).collect()
}

/// A hash of each file.
pub fn image(dir: &Path) -> BTreeMap<PathBuf, u64> {
    let hashed = |path: PathBuf| {
        let mut hasher = DefaultHasher::new();
        hasher.write(&fs::read(&path).unwrap());
        (path, hasher.finish())
    };
    files(dir).into_iter().map(hashed).collect()
}

pub fn holds(dir: &Path, text: &str) -> bool {
    let has_it = |bytes: Vec<u8>| bytes.windows(text.len()).any(|it| it == text.as_bytes());
    files(dir).into_iter().map(|path| fs::read(path).unwrap()).any(has_it)
}
