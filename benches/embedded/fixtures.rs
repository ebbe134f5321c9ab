//! Ticks made ahead of time, and the two stores behind one interface.

use std::iter;
use std::path::Path;
use std::sync::LazyLock;

use anyhow::Result;
use fjall::{Database, Keyspace, KeyspaceCreateOptions, PersistMode};
use tempfile::TempDir;
use thalweg::{Store, Stream};
use thalweg_benches::data::{Tick, Ticker};

/// An unoptimised build only checks that the benchmarks work.
pub const TICK_COUNT: usize = if cfg!(debug_assertions) { 20_000 } else { 2_000_000 };

/// Making ticks between timed batches would give background work time for free.
pub static TICKS: LazyLock<Vec<PackedTick>> = LazyLock::new(|| {
    let mut ticker = Ticker::new(1);
    (0..TICK_COUNT).map(|_| PackedTick::new(&ticker.any())).collect()
});

/// A tick's values, each after its length. This is all that fjall stores: it is spared the names.
pub struct PackedTick(Vec<u8>);

impl PackedTick {
    fn new(tick: &Tick) -> Self {
        let mut bytes = Vec::with_capacity(48);
        tick.with_fields(|fields| {
            for (_, value) in fields {
                bytes.push(value.len() as u8);
                bytes.extend_from_slice(value.as_bytes());
            }
        });
        Self(bytes)
    }

    pub fn fields(&self) -> impl Iterator<Item = (&str, &[u8])> {
        Tick::NAMES.into_iter().zip(values(&self.0))
    }
}

fn values(mut packed: &[u8]) -> impl Iterator<Item = &[u8]> {
    iter::from_fn(move || {
        let (&length, rest) = packed.split_first()?;
        let value;
        (value, packed) = rest.split_at(length.into());
        Some(value)
    })
}

/// The bytes in all the values of [`TICKS`], which a scan of them must find.
pub fn value_bytes() -> usize {
    TICKS.iter().flat_map(|tick| values(&tick.0)).map(<[u8]>::len).sum()
}

/// A folder under `target`: the system's is often in memory, where a sync costs nothing.
pub fn scratch() -> TempDir {
    TempDir::new_in(env!("CARGO_TARGET_TMPDIR")).expect("a scratch folder")
}

pub trait TickStore: Sized {
    const NAME: &str;

    fn open(folder: &Path) -> Result<Self>;

    /// Appends atomically, and returns after one fdatasync.
    fn append(&mut self, batch: &[PackedTick]) -> Result<()>;

    /// Moves everything from the log to the store's own files, and closes it.
    fn close(self) -> Result<()>;

    /// Visits every value of every tick, and adds up their lengths.
    fn scan(&self) -> Result<usize>;

    /// Stores [`TICKS`] and opens the store afresh, so that reads come from its files.
    fn stocked(folder: &Path) -> Result<Self> {
        let mut store = Self::open(folder)?;
        TICKS.chunks(10_000).try_for_each(|batch| store.append(batch))?;
        store.close()?;
        Self::open(folder)
    }
}

pub struct Thalweg(Store);

impl Thalweg {
    pub fn stream(&self) -> Stream {
        self.0.stream("ticks")
    }
}

impl TickStore for Thalweg {
    const NAME: &str = "thalweg";

    fn open(folder: &Path) -> Result<Self> {
        Ok(Self(Store::open(folder)?))
    }

    fn append(&mut self, batch: &[PackedTick]) -> Result<()> {
        self.0.transaction(|session| {
            let stream = session.stream("ticks");
            batch.iter().try_for_each(|tick| stream.append(tick.fields()).map(drop))?;
            Ok(())
        })
    }

    fn close(self) -> Result<()> {
        Ok(self.0.close()?)
    }

    fn scan(&self) -> Result<usize> {
        let mut bytes = 0;
        for entry in self.stream().range(..)? {
            bytes += entry?.fields().map(|(_, value)| value.len()).sum::<usize>();
        }
        Ok(bytes)
    }
}

pub struct Fjall {
    database: Database,
    ticks: Keyspace,
    /// Keys rise, as IDs do. The benchmarks append only to new stores.
    next_key: u64,
}

impl TickStore for Fjall {
    const NAME: &str = "fjall";

    fn open(folder: &Path) -> Result<Self> {
        let database = Database::builder(folder).open()?;
        let ticks = database.keyspace("ticks", KeyspaceCreateOptions::default)?;
        Ok(Self { database, ticks, next_key: 0 })
    }

    fn append(&mut self, batch: &[PackedTick]) -> Result<()> {
        let mut writes = self.database.batch().durability(Some(PersistMode::SyncData));
        for tick in batch {
            writes.insert(&self.ticks, self.next_key.to_be_bytes(), &tick.0[..]);
            self.next_key += 1;
        }
        Ok(writes.commit()?)
    }

    fn close(self) -> Result<()> {
        self.ticks.rotate_memtable_and_wait()?;
        Ok(self.ticks.major_compact()?)
    }

    fn scan(&self) -> Result<usize> {
        let mut bytes = 0;
        for pair in self.ticks.iter() {
            bytes += values(&pair.value()?).map(<[u8]>::len).sum::<usize>();
        }
        Ok(bytes)
    }
}
