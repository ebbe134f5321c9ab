//! Block encoding and RESP parsing, with no I/O.

use std::hint::black_box;

use criterion::{Criterion, Throughput};
use thalweg::Id;
use thalweg::unstable::BlockCodec;
use thalweg_benches::data::{Tick, Ticker};
use thalweg_benches::request;
use thalweg_server::resp::{Decoder, RequestLimits};

/// About what a block of the default size holds.
const TICKS_PER_BLOCK: u64 = 800;
/// Enough different inputs that the branch predictor cannot learn them.
const BLOCKS: usize = 64;
const REQUESTS: u64 = 10_000;

pub fn blocks(criterion: &mut Criterion) {
    let mut ticker = Ticker::new(1);
    let mut block = || {
        let mut codec = BlockCodec::default();
        for number in 0..TICKS_PER_BLOCK {
            let id = Id::new(1_790_000_000_000 + number / 100, number % 100);
            ticker.any().with_fields(|fields| codec.push(id, fields));
        }
        codec.encode();
        codec
    };
    let mut codecs: Vec<_> = (0..BLOCKS).map(|_| block()).collect();
    let mut turns = (0..BLOCKS).cycle();
    let mut turn = || turns.next().unwrap_or_default();

    let mut group = criterion.benchmark_group("block");
    group.throughput(Throughput::Elements(TICKS_PER_BLOCK));
    group.bench_function("encode", |bencher| bencher.iter(|| codecs[turn()].encode()));
    group.bench_function("decode", |bencher| {
        bencher.iter(|| assert_eq!(codecs[turn()].decode(), Some(TICKS_PER_BLOCK as usize)));
    });
}

pub fn resp(criterion: &mut Criterion) {
    const MIB: usize = 1 << 20;
    let limits = RequestLimits {
        argument_bytes: MIB,
        arguments: MIB,
        inline_bytes: MIB,
        request_bytes: MIB,
    };
    let mut ticker = Ticker::new(1);
    let mut pipeline = Vec::new();
    for _ in 0..REQUESTS {
        request::line_with_more(&mut pipeline, "XADD ticks *", 2 * Tick::FIELDS);
        request::tick_fields(&mut pipeline, &ticker.any());
    }

    let mut decoder = Decoder::default();
    let mut group = criterion.benchmark_group("resp");
    group.throughput(Throughput::Elements(REQUESTS));
    group.bench_function("parse_xadd", |bencher| {
        bencher.iter(|| {
            let mut input = black_box(&pipeline[..]);
            for _ in 0..REQUESTS {
                assert_eq!(decoder.decode(input, &limits), Ok(true));
                assert_eq!(black_box(decoder.args(input)).len(), 3 + 2 * Tick::FIELDS);
                input = &input[decoder.finish()..];
            }
        });
    });
}
