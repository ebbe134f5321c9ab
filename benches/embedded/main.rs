//! Criterion benchmarks of the embedded engine, with fjall beside it, and of the codecs.

mod append;
mod codecs;
mod fixtures;
mod read;

criterion::criterion_group!(
    benches,
    append::batches,
    read::stored_ticks,
    codecs::blocks,
    codecs::resp
);
criterion::criterion_main!(benches);
