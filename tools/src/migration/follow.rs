//! Keeps a copy up to date while the source's clients run, until the user asks for the final pass.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};
use std::{process, thread};

use signal_hook::consts::{SIGINT, SIGTERM};
use signal_hook::flag;
use thalweg::Name;

use super::Result;
use super::run::{Migration, Summary};
use super::status::Status;
use crate::outcome::{COULD_NOT_RUN, Failure};
use crate::output::{counted, warn};

/// The copy has caught up when a pass is this quick, or when it finds so few new entries that
/// more passes would not make it quicker.
const QUICK_PASS: Duration = Duration::from_secs(2);
const FEW_ENTRIES: u64 = 100_000;
/// Between passes the source rests for as long as the last one took, within these bounds.
const MIN_REST: Duration = Duration::from_millis(200);
const MAX_REST: Duration = Duration::from_secs(2);
const SIGNAL_POLL: Duration = Duration::from_millis(10);
/// How many keys are named as their problems are found. The report has the others.
const MAX_WARNINGS: usize = 20;

pub fn follow(mut migration: Migration) -> Result<Summary> {
    let is_asked = on_signal()?;
    let should_stop = || is_asked.load(Ordering::Relaxed);
    let (mut was_caught_up, mut warned) = (false, BTreeSet::new());
    warn("copying; the source's clients can keep running");
    for pass in 0_u64.. {
        let began = Instant::now();
        migration.refresh()?;
        let entries = migration.catch_up(&should_stop)?;
        let took = began.elapsed();
        if should_stop() {
            break;
        }
        warn_of_problems(&migration, &mut warned);
        if pass == 0 {
            warn_of_kept(&migration);
        }
        let is_caught_up = pass > 0 && (took <= QUICK_PASS || entries <= FEW_ENTRIES);
        let (entries, seconds) = (counted(entries, "entry", "entries"), took.as_secs_f64());
        if !is_caught_up {
            warn(format_args!("catching up: copied {entries} in {seconds:.1} s"));
        } else if !was_caught_up {
            warn(format_args!(
                "caught up: a pass takes {seconds:.1} s. To finish, stop the source's clients, then \
                 press Ctrl-C or run `kill {}`",
                process::id()
            ));
        }
        was_caught_up = is_caught_up;
        let rested = Instant::now() + took.clamp(MIN_REST, MAX_REST);
        while is_caught_up && !should_stop() && Instant::now() < rested {
            thread::sleep(SIGNAL_POLL);
        }
        if should_stop() {
            break;
        }
    }
    warn("making the final pass; a second signal stops the tool at once");
    migration.refresh()?;
    migration.finish()
}

/// A flag that the first SIGINT or SIGTERM sets. The second ends the process.
fn on_signal() -> Result<Arc<AtomicBool>> {
    let is_asked = Arc::new(AtomicBool::new(false));
    for signal in [SIGINT, SIGTERM] {
        // Handlers run in this order, so the first finds the flag set only the second time.
        flag::register_conditional_shutdown(signal, COULD_NOT_RUN.into(), is_asked.clone())
            .and_then(|_| flag::register(signal, is_asked.clone()))
            .map_err(Failure::Signals)?;
    }
    Ok(is_asked)
}

/// Names the keys that will fail the move, while there is time to see to them.
fn warn_of_problems(migration: &Migration, warned: &mut BTreeSet<(u64, Name)>) {
    for (database, key, tracked) in migration.tracked() {
        if !matches!(tracked.status, Status::Changed(_) | Status::Kept)
            && warned.len() < MAX_WARNINGS
            && let Some(problem) = tracked.status.problem()
            && warned.insert((database, key.clone()))
        {
            warn(format_args!("{key:?} in database {database}: {problem}"));
        }
    }
}

fn warn_of_kept(migration: &Migration) {
    let kept = migration.tracked().filter(|it| it.2.status == Status::Kept).count() as u64;
    if kept > 0 {
        let keys = counted(kept, "key", "keys");
        warn(format_args!("keeping {keys} that the source no longer has; see --delete"));
    }
}
