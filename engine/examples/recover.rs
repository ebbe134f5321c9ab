//! A worker takes over the jobs of one that died before it acknowledged them.
//!
//! `cargo run -p thalweg --example recover`

use std::error::Error;
use std::thread;
use std::time::Duration;

use thalweg::{AutoClaimOptions, Entry, Group, PendingQuery, Start, Store, Wait, fields};

/// A job that has been with one worker this long is taken to be abandoned.
const ABANDONED_AFTER: Duration = Duration::from_millis(100);

fn main() -> Result<(), Box<dyn Error>> {
    let dir = tempfile::tempdir()?;

    // The first worker reads three jobs, finishes one, and is gone.
    {
        let store = Store::open(&dir)?;
        let jobs = store.stream("jobs");
        let workers = jobs.create_group("workers", Start::Beginning)?;
        let mut batch = store.batch();
        for file in ["a.png", "b.png", "c.png"] {
            batch.append(&jobs, fields! { "resize" => file, "width" => 640 });
        }
        batch.commit()?;

        let taken = workers.consumer("worker-1").read(3, Wait::No)?;
        finish(&store, &workers, &taken[0])?;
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
            finish(&store, &workers, &job)?;
        }
        let Some(next) = pass.next else { break };
        options = options.start(next);
    }
    let done = store.stream("done").len()?;
    println!("{done} jobs are done, and {} are pending", workers.pending_summary()?.count);
    Ok(())
}

/// Records a job's result and acknowledges it in one commit, so that no crash comes between.
fn finish(store: &Store, workers: &Group, job: &Entry) -> thalweg::Result<()> {
    let (file, width) = (job.text("resize")?, job.parse::<u32>("width")?);
    let mut batch = store.batch();
    batch.append(
        &store.stream("done"),
        fields! { "job" => job.id(), "file" => format!("{width}/{file}") },
    );
    batch.ack(workers, [job.id()]);
    batch.commit().map(drop)
}
