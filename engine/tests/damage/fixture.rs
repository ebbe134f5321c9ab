//! A small store with every kind of file, as bytes that can be laid out again and again.

use std::collections::BTreeMap;
use std::fs;
use std::ops::RangeInclusive;
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use tempfile::TempDir;
use thalweg::{
    AppendOptions, Damage, Error, ExpireIf, Id, NewId, Options, References, Release, Start, Store,
    Stream, Trim, Wait,
};

use crate::values;

const HISTORY_BYTES: usize = 16 << 10;

/// Files by their paths inside the store.
#[derive(Clone, PartialEq, Default)]
pub struct Image(pub BTreeMap<PathBuf, Vec<u8>>);

impl Image {
    /// The manifest comes first, so a store that is adding a log file is still copied whole.
    pub fn of(root: &Path) -> Self {
        let mut paths = vec![root.join("MANIFEST"), root.join("RESERVE")];
        for folder in ["log", "journals", "segments"] {
            paths.extend(root.join(folder).read_dir().unwrap().map(|it| it.unwrap().path()));
        }
        let read =
            |path: PathBuf| Some((path.strip_prefix(root).unwrap().into(), fs::read(&path).ok()?));
        Self(paths.into_iter().filter_map(read).collect())
    }

    pub fn lay_out(&self) -> TempDir {
        let root = tempfile::tempdir().unwrap();
        for folder in ["log", "journals", "segments"] {
            fs::create_dir(root.path().join(folder)).unwrap();
        }
        for (path, bytes) in &self.0 {
            fs::write(root.path().join(path), bytes).unwrap();
        }
        root
    }

    /// The files whose names end with `kind`.
    pub fn files(&self, kind: &str) -> Vec<&Path> {
        let paths = self.0.keys().map(PathBuf::as_path);
        let found: Vec<_> = paths.filter(|path| path.to_str().unwrap().ends_with(kind)).collect();
        assert!(!found.is_empty(), "the store has no {kind}");
        found
    }
}

/// Checkpoints come only when a test asks for one, or when a trim has freed files.
pub fn options() -> Options {
    Options::new()
        .block_bytes(256)
        .segment_run_bytes(512)
        .segment_max_bytes(1024)
        .log_file_bytes(4 << 10)
        .log_max_bytes(1 << 20)
        .cache_bytes(2 << 10)
        .checkpoint_interval(Duration::from_secs(3600))
}

/// IDs are spaced apart, so that there are others between them to ask for.
pub fn id(number: u64) -> Id {
    Id::new(number * 10, 0)
}

pub fn append(stream: &Stream, numbers: RangeInclusive<u64>, salt: u64) {
    for number in numbers {
        let price = (number + salt).wrapping_mul(0x9e37_79b9_7f4a_7c15);
        let options = AppendOptions::new().id(NewId::Exact(id(number)));
        stream.append_with(&options, [("price", format!("{price:020}"))]).unwrap();
    }
}

#[track_caller]
pub fn damage_of<T>(outcome: thalweg::Result<T>) -> Damage {
    match outcome {
        Err(Error::Damaged(damage)) => *damage,
        Err(other) => panic!("expected damage, not: {other}"),
        Ok(_) => panic!("the damage went unnoticed"),
    }
}

pub struct Fixture {
    pub killed: Image,
    pub closed: Image,
}

impl Fixture {
    /// Stores with different salts have the same streams and IDs, and other values.
    pub fn build(salt: u64) -> Self {
        let root = tempfile::tempdir().unwrap();
        let store = options().open(&root).unwrap();
        // The log gets room for the whole history at once, so that it overwrites none of it.
        store.session().begin_with_room(HISTORY_BYTES).unwrap();
        store
            .transaction(|session| {
                append(&session.stream("ticks"), 1..=150, salt);
                append(&session.stream("small"), 1..=14, salt);
                append(&session.database(1)?.stream("other"), 1..=3, salt);
                Ok::<_, Error>(())
            })
            .unwrap();
        let oldest_frames = |image: &Image| image.0[image.files(".log")[0]][..1024].to_vec();
        let first_written = oldest_frames(&Image::of(root.path()));
        values::change(&store, 1, salt).unwrap();
        store.checkpoint().unwrap();
        work_before_the_checkpoint(&store).unwrap();
        values::change(&store, 2, salt).unwrap();
        store.checkpoint().unwrap();
        values::change(&store, 3, salt).unwrap();
        work_after_the_checkpoint(&store, salt).unwrap();
        // Damage to the very last commit passes for a torn write, so no answer depends on it.
        store.database(2).unwrap().stream("last").append([("a", "b")]).unwrap();
        let killed = Image::of(root.path());
        store.close().unwrap();
        let closed = Image::of(root.path());
        assert!(oldest_frames(&closed) == first_written, "raise HISTORY_BYTES");
        Self { killed, closed }
    }
}

fn work_before_the_checkpoint(store: &Store) -> thalweg::Result<()> {
    let (ticks, small) = (store.stream("ticks"), store.stream("small"));
    let group = ticks.create_group("alerts", Start::Beginning)?;
    group.consumer("first").read(30, Wait::No)?;
    group.ack((1..=20).map(id))?;
    group.release([id(25)], Release::Fail)?;
    ticks.delete([id(27), id(70)], References::Keep)?;
    ticks.trim(Trim::max_len(145))?;
    small.expire_at(SystemTime::UNIX_EPOCH + Duration::from_secs(1 << 40), ExpireIf::Always)?;
    Ok(())
}

fn work_after_the_checkpoint(store: &Store, salt: u64) -> thalweg::Result<()> {
    let ticks = store.stream("ticks");
    // Enough commits to cross from one log file into the next.
    append(&ticks, 151..=200, salt);
    ticks.group("alerts").consumer("second").read(5, Wait::No)?;
    ticks.group("alerts").ack([id(21)])?;
    ticks.delete([id(100)], References::Keep)?;
    store.stream("empty").create_group("late", Start::End)?;
    Ok(())
}
