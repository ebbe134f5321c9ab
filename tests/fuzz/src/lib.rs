//! What the fuzz targets share: a small store in memory, and a round of every kind of operation.
//!
//! In a fuzzing build the engine's checksums are all the same, so edits reach the code behind them.
//! Any error is then a fair outcome. A panic, a hang or a large allocation is not.

mod disk;
mod values;

use std::sync::{Arc, LazyLock};
use std::time::{Duration, SystemTime};

use thalweg::unstable::Clock;
use thalweg::{
    AppendOptions, AutoClaimOptions, ExpireIf, GroupReadFrom, GroupReadOptions, Id, LastIdOptions,
    NewId, Options, PendingQuery, References, Release, Result, Start, Store, Stream, Trim, Wait,
};

pub use disk::Disk;

pub const ROOT: &str = "store";

#[derive(Debug)]
struct StoppedClock;

impl Clock for StoppedClock {
    fn now_ms(&self) -> u64 {
        100
    }
}

pub fn open(disk: &Disk) -> Result<Store> {
    options(disk).open(ROOT)
}

pub fn options(disk: &Disk) -> Options {
    Options::new()
        .file_system(Arc::new(disk.clone()))
        .clock(Arc::new(StoppedClock))
        .without_threads()
        .block_bytes(128)
        .segment_run_bytes(256)
        .segment_max_bytes(400)
        .log_file_bytes(2048)
        .log_max_bytes(8192)
}

/// A killed store with every kind of file, and work that is still only in its log.
pub fn crashed_store() -> Disk {
    static STORE: LazyLock<Disk> = LazyLock::new(|| build_store().unwrap());
    STORE.copy()
}

fn build_store() -> Result<Disk> {
    let disk = Disk::default();
    let store = open(&disk)?;
    let (ticks, small) = (store.stream("ticks"), store.stream("small"));
    let at = |ms| Id::new(ms, 0);
    let append = |stream: &Stream, ms: u64| {
        let options = AppendOptions::new().id(NewId::Exact(at(ms)));
        stream.append_with(&options, [("price", format!("{ms:012}"))])
    };
    (1..=40).try_for_each(|ms| append(&ticks, ms).map(drop))?;
    (1..=4).try_for_each(|ms| append(&small, ms).map(drop))?;
    let group = ticks.create_group("g", Start::Beginning)?;
    group.consumer("c").read(12, Wait::No)?;
    group.release([at(9)], Release::Fail)?;
    ticks.delete([at(7), at(20)], References::Keep)?;
    ticks.trim(Trim::min_id(at(3)))?;
    small.record_idempotency("producer", "key", at(2))?;
    small.delete([at(4)], References::Keep)?;
    small.set_last_id(at(4), &LastIdOptions::new())?;
    small.expire_at(SystemTime::UNIX_EPOCH + Duration::from_secs(9), ExpireIf::Always)?;
    values::fill(&store.database(0)?)?;
    store.checkpoint()?;
    values::fill(&store.database(0)?)?;
    store.checkpoint()?;

    values::fill(&store.database(0)?)?;
    (41..=43).try_for_each(|ms| append(&ticks, ms).map(drop))?;
    group.consumer("d").read(3, Wait::No)?;
    group.ack([at(4)])?;
    ticks.delete([at(30)], References::Delete)?;
    store.stream("new").create_group("g", Start::End)?;
    Ok(disk.copy())
}

pub fn edit_and_use(suffix: &str, edits: &[u8]) {
    open_and_use(&edited_store(suffix, edits));
}

/// Overwrites parts of the files whose paths end with `suffix`. Each edit is a file, an offset of
/// two bytes, a length and the new bytes.
pub fn edited_store(suffix: &str, mut edits: &[u8]) -> Disk {
    let disk = crashed_store();
    let mut files = disk.files().clone();
    files.retain(|path, _| path.to_string_lossy().ends_with(suffix));
    let files: Vec<_> = files.into_values().collect();
    while let Some((&[file, low, high, len], rest)) = edits.split_first_chunk() {
        let new;
        (new, edits) = rest.split_at(rest.len().min(usize::from(len % 16) + 1));
        let mut bytes = files[usize::from(file) % files.len()].lock();
        let offset = usize::from(u16::from_le_bytes([low, high])) % bytes.len();
        bytes[offset..].iter_mut().zip(new).for_each(|(old, new)| *old = *new);
    }
    disk
}

/// Recovers the store if it can, reads and changes each key, and checkpoints.
pub fn open_and_use(disk: &Disk) {
    let Ok(store) = open(disk) else { return };
    for index in 0..16 {
        let database = store.database(index).unwrap();
        let _ = database.info();
        for key in database.first_keys(.., 12).unwrap_or_default() {
            use_stream(&database.stream(&key));
            values::use_value(&database, &key);
        }
    }
    let _ = store.keep_house();
    let _ = store.stats();
    let _ = store.close();
}

fn use_stream(stream: &Stream) {
    let _ = stream
        .first(.., 64)
        .map(|entries| entries.flatten().map(|it| it.fields().count()).sum::<usize>());
    let _ = stream.last(Id::new(10, 0)..Id::new(35, 0), 64).map(|it| it.rev().count());
    let _ = (stream.details(4), stream.segments(), stream.expires_at());
    let _ = stream.append_with(&AppendOptions::new().idempotent("producer", "other"), [("a", "b")]);
    for info in stream.groups().unwrap_or_default() {
        let group = stream.group(info.name);
        let consumer = group.consumer("c");
        let _ = (group.pending_summary(), group.pending(&PendingQuery::new(64)));
        let options = GroupReadOptions::new().count(16).claim(Duration::ZERO);
        for from in [GroupReadFrom::PendingAfter(Id::MIN), GroupReadFrom::New] {
            let _ = consumer.read_with(from, &options, Wait::No).map(Iterator::count);
        }
        let _ = consumer.auto_claim(&AutoClaimOptions::new(Duration::ZERO));
        let _ = group.ack_and_delete([Id::new(5, 0)], References::Acked);
        let _ = group.consumer("d").remove();
    }
    let _ = stream.trim(Trim::max_len(30).references(References::Acked));
    let _ = stream.trim(Trim::max_len(20).approximate());
    let _ = stream.trim(Trim::min_id(Id::new(15, 0)).references(References::Delete));
}
