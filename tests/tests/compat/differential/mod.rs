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

use std::ops::Range;
use std::panic::{AssertUnwindSafe, catch_unwind};

use thalweg_tests::Redis;

use self::families::{FAMILIES, Family};

#[test]
#[ignore = "needs redis-server 8.8"]
fn thalweg_answers_random_commands_as_redis_does() {
    // The limit on an argument is Thalweg's default. It also bounds LCS.
    let flags = "--stream-node-max-bytes 0 --locale-collate C --proto-max-bulk-len 64mb";
    let redis = Redis::start(&Vec::from_iter(flags.split(' ')));
    assert!(redis.client().info("redis_version").unwrap().starts_with("8.8."));
    let (mut compared, mut failed) = (0, Vec::new());
    for seed in seeds() {
        match catch_unwind(AssertUnwindSafe(|| episode::run(seed, &redis, &families()))) {
            Ok(commands) => {
                println!("seed {seed}: {commands} commands");
                compared += commands;
            }
            Err(_) => failed.push(seed),
        }
    }
    assert!(failed.is_empty(), "these seeds failed: {failed:?}");
    assert!(compared > 0);
    println!("seeds {:?}: {compared} commands with no difference", seeds());
}

fn seeds() -> Range<u64> {
    let text = std::env::var("DIFFERENTIAL_SEEDS").unwrap_or_else(|_| "0..16".into());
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
