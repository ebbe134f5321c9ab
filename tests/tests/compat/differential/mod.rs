//! Sends the same random commands to Thalweg and Redis, and compares every reply and event.
//!
//! `DIFFERENTIAL_SEEDS=100..200` chooses the seeds; each is one episode on an empty store.

mod arguments;
mod commands;
mod compare;
mod episode;
mod malformed;
mod servers;

use std::ops::Range;
use std::panic::{AssertUnwindSafe, catch_unwind};

use thalweg_tests::Redis;

#[test]
#[ignore = "needs redis-server 8.8"]
fn thalweg_answers_random_commands_as_redis_does() {
    let redis = Redis::start(&["--stream-node-max-bytes", "0"]);
    assert!(redis.client().info("redis_version").unwrap().starts_with("8.8."));
    let (mut compared, mut failed) = (0, Vec::new());
    for seed in seeds() {
        match catch_unwind(AssertUnwindSafe(|| episode::run(seed, &redis))) {
            Ok(commands) => compared += commands,
            Err(_) => failed.push(seed),
        }
    }
    assert!(failed.is_empty(), "these seeds failed: {failed:?}");
    assert!(compared > 0);
    println!("seeds {:?}: {compared} commands with no difference", seeds());
}

fn seeds() -> Range<u64> {
    let text = std::env::var("DIFFERENTIAL_SEEDS").unwrap_or_else(|_| "0..12".into());
    let parse = || {
        let (start, end) = text.split_once("..")?;
        Some(start.parse().ok()?..end.parse().ok()?)
    };
    parse().expect("DIFFERENTIAL_SEEDS looks like 100..200")
}
