//! Reads of a stored stream. Stores are loaded lazily, so that a filter skips the loading too.

use std::cell::LazyCell;

use anyhow::{Result, ensure};
use criterion::{BenchmarkId, Criterion, SamplingMode, Throughput};
use thalweg::{Entry, Group, Id, Start, Wait};

use crate::fixtures::{Fjall, TICK_COUNT, Thalweg, TickStore, scratch, value_bytes};

pub fn stored_ticks(criterion: &mut Criterion) {
    let folders = [scratch(), scratch()];
    let thalweg = LazyCell::new(|| Thalweg::stocked(folders[0].path()).expect("stored ticks"));
    scan(criterion, &thalweg);
    scan(criterion, &LazyCell::new(|| Fjall::stocked(folders[1].path()).expect("stored ticks")));
    seek(criterion, &thalweg);
    read_and_acknowledge(criterion, &thalweg);
}

fn scan<S: TickStore>(criterion: &mut Criterion, store: &LazyCell<S, impl FnOnce() -> S>) {
    let mut group = criterion.benchmark_group("scan");
    group.sampling_mode(SamplingMode::Flat).sample_size(10);
    group.throughput(Throughput::Elements(TICK_COUNT as u64));
    group.bench_function(S::NAME, |bencher| {
        let (store, expected) = (&**store, value_bytes());
        bencher.iter(|| assert_eq!(store.scan().expect("a scan"), expected));
    });
}

fn seek(criterion: &mut Criterion, store: &LazyCell<Thalweg, impl FnOnce() -> Thalweg>) {
    let ids = LazyCell::new(|| {
        let entries = store.stream().range(..)?;
        entries.map(|entry| Ok(entry?.id())).collect::<thalweg::Result<Vec<Id>>>()
    });
    let mut rng = fastrand::Rng::with_seed(1);
    criterion.bench_function("seek", |bencher| {
        let (stream, ids) = (store.stream(), ids.as_ref().expect("the stored IDs"));
        bencher
            .iter(|| stream.get(ids[rng.usize(..ids.len())]).expect("a seek").expect("an entry"));
    });
}

fn read_and_acknowledge(
    criterion: &mut Criterion,
    store: &LazyCell<Thalweg, impl FnOnce() -> Thalweg>,
) {
    let mut group = criterion.benchmark_group("read_and_ack");
    for count in [100, 1_000] {
        let workers = LazyCell::new(|| {
            store.stream().create_group(format!("by-{count}"), Start::Beginning).expect("a group")
        });
        group.throughput(Throughput::Elements(count as u64));
        group.bench_function(BenchmarkId::from_parameter(count), |bencher| {
            let workers = &*workers;
            bencher.iter(|| work(workers, count).expect("a read and an ack"));
        });
    }
}

/// Two syncs: one for the delivery and one for the ack.
fn work(workers: &Group, count: usize) -> Result<()> {
    let consumer = workers.consumer("worker");
    let mut entries = consumer.read(count, Wait::No)?;
    if entries.is_empty() {
        workers.set_cursor(Start::Beginning)?;
        entries = consumer.read(count, Wait::No)?;
    }
    let acknowledged = workers.ack(entries.iter().map(Entry::id))?;
    ensure!(acknowledged == count as u64, "{acknowledged} of {count} were acknowledged");
    Ok(())
}
