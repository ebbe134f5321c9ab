//! A worker takes over the jobs of one that died before it acknowledged them.
//!
//! `cargo run -p thalweg --example recover`

use std::error::Error;
use std::thread;
use std::time::Duration;

use thalweg::{AutoClaimOptions, PendingQuery, Start, Store, Wait};

/// A job that has been with one worker this long is taken to be abandoned.
const ABANDONED_AFTER: Duration = Duration::from_millis(100);

fn main() -> Result<(), Box<dyn Error>> {
    let dir = tempfile::tempdir()?;

    // The first worker reads three jobs, finishes one, and is gone.
    {
        let store = Store::open(&dir)?;
        let jobs = store.stream("jobs");
        let workers = jobs.create_group("workers", Start::Beginning)?;
        for file in ["a.png", "b.png", "c.png"] {
            jobs.append([("resize", file)])?;
        }
        let taken = workers.consumer("worker-1").read(3, Wait::No)?;
        workers.ack([taken[0].id()])?;
    }
    thread::sleep(ABANDONED_AFTER);

    let store = Store::open(&dir)?;
    let workers = store.stream("jobs").group("workers");
    for job in workers.pending(&PendingQuery::new(10))? {
        println!("{} is pending with {:?}, idle for {:?}", job.id, job.consumer, job.idle);
    }

    let rescuer = workers.consumer("worker-2");
    let mut options = AutoClaimOptions::new(ABANDONED_AFTER);
    loop {
        let pass = rescuer.auto_claim(&options)?;
        for job in pass.claimed.entries {
            let job = job?;
            println!("worker-2 finishes {job:?}");
            workers.ack([job.id()])?;
        }
        let Some(next) = pass.next else { break };
        options = options.start(next);
    }
    println!("{} jobs are pending", workers.pending_summary()?.count);
    Ok(())
}
