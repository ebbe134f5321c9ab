//! The ways in which a file is damaged.

use std::fs;
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};

use rand::rngs::StdRng;
use rand::seq::IndexedRandom;
use rand::{Rng, SeedableRng};

use crate::fixture::Image;

#[derive(Debug, Clone)]
pub enum Harm {
    Flip {
        offset: usize,
        bit: u8,
    },
    /// As a disk that has lost a sector may leave it.
    Zero {
        offset: usize,
        len: usize,
    },
    Truncate(usize),
    Delete,
    /// By this file of another store.
    Swap(PathBuf),
    /// By this other file of the same store.
    Misplace(PathBuf),
}

impl Harm {
    /// Edits in place, so that a store that has the file mapped sees the change.
    pub fn apply(&self, path: &Path, own: &Image, foreign: &Image) {
        let file = fs::File::options().write(true).open(path).unwrap();
        match *self {
            Self::Flip { offset, bit } => {
                file.write_all_at(&[fs::read(path).unwrap()[offset] ^ (1 << bit)], offset as u64)
            }
            Self::Zero { offset, len } => file.write_all_at(&vec![0; len], offset as u64),
            Self::Truncate(len) => file.set_len(len as u64),
            Self::Delete => fs::remove_file(path),
            Self::Swap(ref other) => fs::write(path, &foreign.0[other]),
            Self::Misplace(ref other) => fs::write(path, &own.0[other]),
        }
        .unwrap();
    }
}

fn setting(name: &str, default: u64) -> u64 {
    std::env::var(name).map_or(default, |value| value.parse().expect(name))
}

/// Every sort of harm for one kind of file, each with the file that suffers it.
pub fn sample<'a>(own: &'a Image, foreign: &Image, kind: &str) -> Vec<(&'a Path, Harm)> {
    let mut random = StdRng::seed_from_u64(setting("THALWEG_DAMAGE_SEED", 1));
    let files = own.files(kind);
    let mut harms = Vec::new();
    let mut add = |harm: &dyn Fn(&Path, usize) -> Harm| {
        let file = *files.choose(&mut random).unwrap();
        // Log files end in zeros that were never used.
        let used = own.0[file].iter().rposition(|byte| *byte != 0).unwrap();
        harms.push((file, harm(file, random.random_range(0..=used))));
    };
    for flip in 0..setting("THALWEG_DAMAGE_FLIPS", 6) {
        add(&|_, offset| Harm::Flip { offset, bit: flip as u8 % 8 });
    }
    add(&|_, offset| Harm::Flip { offset: offset % 48, bit: 0 });
    add(&|file, offset| Harm::Zero { offset, len: 32.min(own.0[file].len() - offset) });
    add(&|_, offset| Harm::Truncate(offset));
    add(&|file, _| Harm::Truncate(own.0[file].len() - 1));
    add(&|_, _| Harm::Truncate(0));
    add(&|_, _| Harm::Delete);
    add(&|file, _| {
        let is_there = foreign.0.contains_key(file);
        Harm::Swap(if is_there { file } else { foreign.files(kind)[0] }.into())
    });
    add(&|file, _| {
        let others = files.iter().copied().chain(own.0.keys().map(PathBuf::as_path));
        Harm::Misplace(others.into_iter().find(|it| *it != file).unwrap().into())
    });
    harms
}
