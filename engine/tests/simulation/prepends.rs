//! Entries go back into streams amid all the other work, and every crash leaves that whole or undone.

use rand::seq::IteratorRandom;

use crate::Chance;
use crate::model::{Model, Stream};
use crate::op::{GroupOp, Key, Name, Op, SYSTEM};
use crate::process::Process;
use crate::run::{crash, live_by};
use crate::values::ValueOp;
use crate::world::World;

/// Where a stream's copy waits, while the stream itself is trimmed and grows.
const SOURCE: Name = "v";

/// How many entries `stream` would gain, if `source` suits it.
fn gain(stream: &Stream, source: &Stream) -> Option<u64> {
    let suits = source.last_id <= stream.last_id && source.remembered_keys() == 0;
    let replaced = stream.entries.range(..=source.last_id).count() as u64;
    source.len().checked_sub(replaced).filter(|_| suits)
}

/// The next step towards a prepend to `key`.
fn operation(model: &Model, key: Key) -> Op {
    let to = Key(key.0, SOURCE);
    let copy = Op::Value(key, ValueOp::Copy { to, replaces: true });
    let Some(source) = model.streams.get(&to) else { return copy };
    if let Some(group) = source.groups.keys().next() {
        return Op::Group(to, group, GroupOp::Destroy);
    }
    let count = gain(&model.streams[&key], source);
    count.map_or(copy, |count| Op::Value(key, ValueOp::Prepend(SOURCE, count)))
}

/// Counts the prepends that gained entries, that had groups, and that a crash cut short.
fn step(mut process: Process, counts: &mut [u64; 3]) -> Process {
    let (model, random) = (&process.model, &mut process.world.random);
    let keys = model.streams.keys().filter(|it| it.0 != SYSTEM && it.1 != SOURCE);
    let key = keys.choose(random).filter(|_| process.transaction.is_none() && random.one_in(5));
    let Some(&key) = key else { return process.step() };
    let (op, has_groups) = (operation(model, key), !model.streams[&key].groups.is_empty());
    process.readers.dismiss_all();
    process.run_durable(&op);
    if let Op::Value(_, ValueOp::Prepend(_, count)) = op {
        let cases = [count > 0, has_groups, process.world.disk.machine().is_dead];
        counts.iter_mut().zip(cases).for_each(|(count, case)| *count += u64::from(case));
    }
    process
}

#[test]
fn a_prepend_is_whole_or_absent_after_any_crash() {
    let mut counts = [0; 3];
    for seed in 0..crate::variable("THALWEG_SIM_PREPEND_SEEDS").unwrap_or(24) {
        println!("seed {seed}");
        let mut world = World::new(seed);
        world.mix.add_values(&mut world.random);
        for _ in 0..24 {
            world = live_by(world, |it| step(it, &mut counts));
            crash(&mut world);
        }
    }
    println!("gained entries, had groups, cut short: {counts:?}");
    assert!(counts.iter().all(|it| *it >= 3), "the runs have become too tame: {counts:?}");
}
