//! Sends the same random commands to Thalweg and Redis, and compares every reply and event.
//!
//! `DIFFERENTIAL_SEEDS=100..200` chooses the seeds; each is one episode on an empty store.
//! `DIFFERENTIAL_FAMILIES=stream,hash` chooses among the families of `families.rs`.

mod arguments;
mod commands;
mod compare;
mod coverage;
mod episode;
mod families;
mod generator;
mod grammar;
mod malformed;
mod oracle;
mod order;
mod random;
mod scripts;
mod servers;
mod subject;

use std::ops::Range;
use std::panic::{AssertUnwindSafe, catch_unwind};

use thalweg_tests::Redis;

use self::families::{FAMILIES, Family};
use self::subject::Shape;

#[test]
#[ignore = "needs redis-server 8.8"]
fn thalweg_answers_random_commands_as_redis_does() {
    compare(Shape::Lone, seeds("0..16"));
}

#[test]
#[ignore = "needs redis-server 8.8"]
#[cfg(all(target_os = "linux", target_env = "gnu"))]
fn a_follower_answers_as_redis_does_across_failovers() {
    compare(Shape::Set, seeds("0..1"));
}

fn compare(shape: Shape, seeds: Range<u64>) {
    // The limit on an argument is Thalweg's default. It also bounds LCS.
    let flags = "--stream-node-max-bytes 0 --locale-collate C --proto-max-bulk-len 64mb";
    let redis = Redis::start(&Vec::from_iter(flags.split(' ')));
    assert!(redis.client().info("redis_version").expect("a version").starts_with("8.8."));
    let (mut compared, mut failed) = (0, Vec::new());
    for seed in seeds.clone() {
        match catch_unwind(AssertUnwindSafe(|| episode::run(seed, shape, &redis, &families()))) {
            Ok(commands) => {
                println!("seed {seed}: {commands} commands");
                compared += commands;
            }
            Err(_) => failed.push(seed),
        }
    }
    assert!(failed.is_empty(), "these seeds failed: {failed:?}");
    assert!(compared > 0);
    println!("seeds {seeds:?}: {compared} commands with no difference");
}

fn seeds(usual: &str) -> Range<u64> {
    let text = std::env::var("DIFFERENTIAL_SEEDS").unwrap_or_else(|_| usual.into());
    let parse = || {
        let (start, end) = text.split_once("..")?;
        Some(start.parse().ok()?..end.parse().ok()?)
    };
    parse().expect("DIFFERENTIAL_SEEDS looks like 100..200")
}

fn families() -> Vec<&'static Family> {
    let Ok(names) = std::env::var("DIFFERENTIAL_FAMILIES") else { return FAMILIES.to_vec() };
    let find = |name| {
        let family = FAMILIES.into_iter().find(|family| family.name == name);
        family.unwrap_or_else(|| panic!("{name} is not among {:?}", FAMILIES.map(|it| it.name)))
    };
    names.split(',').map(find).collect()
}
