//! Decides whether a folder without a store may get a new one.
//!
//! A folder full of other things is usually a wrong path, and an empty store there
//! would look like lost data. But a new volume is seldom quite empty, and people
//! keep a daemon's configuration beside its data.

use std::ffi::{OsStr, OsString};
use std::path::Path;

use crate::error::{Error, Result};
use crate::storage::{ManifestFile, StoreLock};

/// What file systems and storage appliances put on a new volume, besides hidden files.
const VOLUME_NAMES: [&str; 9] = [
    "lost+found",
    "~snapshot",
    "#snapshot",
    "#recycle",
    "@eaDir",
    "@Recycle",
    "@Recently-Snapshot",
    "$RECYCLE.BIN",
    "System Volume Information",
];
const CONFIGURATION_EXTENSIONS: [&str; 8] =
    ["toml", "conf", "acl", "env", "pem", "crt", "cer", "key"];

/// Fails if the folder holds anything that suggests a wrong path. `names` lists the folder, and
/// `expected` the names that the caller has said it keeps there.
pub(super) fn check_fit_for_new_store(
    root: &Path,
    names: &[OsString],
    expected: &[OsString],
) -> Result<()> {
    let mut others = names.iter().filter(|name| !is_harmless(name) && !expected.contains(name));
    if let Some(name) = others.clone().filter(|name| is_redis_data(name)).min() {
        return Err(Error::RedisData(root.join(name)));
    }
    others.next().map_or(Ok(()), |_| Err(Error::NotAStore(root.to_owned())))
}

fn is_harmless(name: &OsStr) -> bool {
    // The first two are what an interrupted creation leaves.
    is_any(name, &[StoreLock::FILE, ManifestFile::DRAFT])
        || name.as_encoded_bytes().starts_with(b".")
        || is_any(name, &VOLUME_NAMES)
        || has_extension(name, &CONFIGURATION_EXTENSIONS)
        || is_daemons_output(name)
}

/// Other logs are not accepted, because a folder of logs is just such a wrong path.
fn is_daemons_output(name: &OsStr) -> bool {
    let is_ours = name.as_encoded_bytes().starts_with(b"thalweg") || name == "nohup.out";
    is_ours && has_extension(name, &["log", "out", "err", "pid"])
}

fn is_redis_data(name: &OsStr) -> bool {
    name == "appendonlydir" || has_extension(name, &["rdb", "aof"])
}

fn has_extension(name: &OsStr, extensions: &[&str]) -> bool {
    Path::new(name).extension().is_some_and(|it| is_any(it, extensions))
}

fn is_any(name: &OsStr, known: &[&str]) -> bool {
    known.iter().any(|it| name.eq_ignore_ascii_case(it))
}
