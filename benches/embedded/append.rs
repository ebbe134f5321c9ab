//! Synced batches, back to back, so that checkpoints and compactions are paid for.

use std::cell::LazyCell;

use criterion::measurement::WallTime;
use criterion::{BenchmarkGroup, BenchmarkId, Criterion, SamplingMode, Throughput};

use crate::fixtures::{Fjall, TICKS, Thalweg, TickStore, scratch};

pub fn batches(criterion: &mut Criterion) {
    let mut group = criterion.benchmark_group("append");
    group.sampling_mode(SamplingMode::Flat).sample_size(10);
    for size in [1_000, 10_000] {
        group.throughput(Throughput::Elements(size as u64));
        batches_of::<Thalweg>(&mut group, size);
        batches_of::<Fjall>(&mut group, size);
    }
    group.finish();
}

fn batches_of<S: TickStore>(group: &mut BenchmarkGroup<WallTime>, size: usize) {
    let folder = scratch();
    let mut state = LazyCell::new(|| {
        (S::open(folder.path()).expect("a new store"), TICKS.chunks_exact(size).cycle())
    });
    group.bench_function(BenchmarkId::new(S::NAME, size), |bencher| {
        let (store, batches) = &mut *state;
        bencher
            .iter(|| store.append(batches.next().expect("an endless cycle")).expect("an append"));
    });
}
