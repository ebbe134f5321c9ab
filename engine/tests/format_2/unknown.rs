//! What a later release might write is refused, and is still there afterwards.

use std::collections::BTreeMap;
use std::fs;
use std::path::Path;

use thalweg::unstable::Snapshot;
use thalweg::{Error, Result};

use crate::formats::machine::files_in;
use crate::formats::manual::tags;
use crate::formats::reader::{File, HEADER, Kind, Manifest};
use crate::{copy_of, options};

/// Gives the error, and checks that no file has changed on the way to it.
#[track_caller]
fn refusal<T>(folder: &Path, attempt: impl FnOnce() -> Result<T>) -> Error {
    let before = files_in(folder);
    let Err(error) = attempt() else { panic!("it was accepted") };
    let changed = |(name, bytes): &(String, Vec<u8>)| before.get(name) != Some(bytes);
    let after = files_in(folder);
    assert!(after.len() >= before.len(), "a file has gone after: {error}");
    let changed = BTreeMap::from_iter(after.into_iter().filter(changed)).into_keys();
    assert_eq!(Vec::from_iter(changed), [""; 0], "after: {error}");
    error
}

fn raise_version(path: &Path) {
    let mut bytes = fs::read(path).unwrap();
    bytes[8] = 3;
    let checksum = crc32fast::hash(&bytes[..44]);
    bytes[44..48].copy_from_slice(&checksum.to_le_bytes());
    fs::write(path, bytes).unwrap();
}

#[track_caller]
fn assert_is_newer(error: Error) {
    assert!(matches!(error, Error::NewerFormat { version: 3, .. }), "{error}");
}

#[test]
fn a_later_format_is_refused() {
    let copy = copy_of("lone");
    let folder = copy.path();
    raise_version(&folder.join("MANIFEST"));
    assert_is_newer(refusal(folder, || options().open(folder)));
    assert_is_newer(refusal(folder, || options().read_only().open(folder)));
    assert_is_newer(refusal(folder, || Snapshot::open(folder)));
}

/// A member must not take it for damage, and replace it with a copy.
#[cfg(all(target_os = "linux", target_env = "gnu"))]
#[test]
fn a_member_in_a_later_format_is_refused() {
    for manifest in ["MANIFEST", "member/raft/MANIFEST"] {
        let copy = copy_of("follower");
        let folder = copy.path();
        raise_version(&folder.join(manifest));
        assert_is_newer(refusal(folder, || crate::set::Set::new(options()).start("a", folder)));
        assert_is_newer(refusal(folder, || {
            thalweg::replication::detach(folder, &options(), false)
        }));
    }
}

/// Gives the first effect of a journal or of the replayed log another tag, under a sound checksum.
fn retag(folder: &Path, kind: Kind, tag: u8) {
    let manifest = Manifest::read(&File::open(folder, Kind::Manifest, 0, 0));
    let listed = match kind {
        Kind::Catalog => &manifest.catalog,
        Kind::Pel => &manifest.pel,
        Kind::Values => &manifest.values,
        _ => return retag_in_log(folder, &manifest, tag),
    };
    let mut file = File::open(folder, kind, listed[0].0, 0);
    let (start, length) = (HEADER as usize, file.at(HEADER).fixed(8) as usize);
    file.bytes[start + 12] = tag;
    let covered = [&file.bytes[start..start + 8], &file.bytes[start + 12..][..length]];
    let checksum = file.placed_checksum(HEADER, &covered) as u32;
    file.bytes[start + 8..start + 12].copy_from_slice(&checksum.to_le_bytes());
    fs::write(folder.join(&file.name), &file.bytes).unwrap();
}

fn retag_in_log(folder: &Path, manifest: &Manifest, tag: u8) {
    let (mut position, mut file_start) = (manifest.replay_from, manifest.first_position);
    for &(number, file_length) in &manifest.logs {
        let mut file = File::open(folder, Kind::Log, number, 0);
        let file_end = file_start + file_length - HEADER;
        while position + 32 < file_end {
            let offset = HEADER + position - file_start;
            let word = file.at(offset + 24).fixed(4);
            let (start, length) = (offset as usize, word as usize % (1 << 30));
            let mut commit = file.at(offset + 32);
            if word >> 30 & 1 == 1 && length > 8 && commit.varint() > manifest.last_commit {
                commit.varint();
                let effect = file.bytes.len() - commit.0.len();
                file.bytes[effect] = tag;
                let covered =
                    [&file.bytes[start + 8..start + 28], &file.bytes[start + 32..][..length]];
                let checksum = file.placed_checksum(position, &covered) as u32;
                file.bytes[start + 28..start + 32].copy_from_slice(&checksum.to_le_bytes());
                return fs::write(folder.join(&file.name), &file.bytes).unwrap();
            }
            position += 32 + length.next_multiple_of(8) as u64;
        }
        (position, file_start) = (position.max(file_end), file_end);
    }
    panic!("the log has no commit to replay");
}

#[test]
fn an_unknown_tag_is_damage_wherever_it_is() {
    let known = tags();
    for kind in [Kind::Catalog, Kind::Pel, Kind::Values, Kind::Log] {
        let copy = copy_of("lone");
        let folder = copy.path();
        for tag in (0..=u8::MAX).filter(|it| !known.contains(it)) {
            retag(folder, kind, tag);
            let error = refusal(folder, || options().open(folder));
            let is_named = error.to_string().contains("of an unknown kind");
            assert!(matches!(error, Error::Damaged(_)) && is_named, "{tag} in {kind:?}: {error}");
        }
    }
}
