//! Bounds every wait, by a time limit and by Ctrl-C.

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, LazyLock};
use std::thread;
use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use signal_hook::consts::{SIGINT, SIGTERM};

/// A server that makes no progress for this long fails its row.
pub const LIMIT: Duration = Duration::from_secs(120);

static INTERRUPTED: LazyLock<Arc<AtomicBool>> = LazyLock::new(Arc::default);

/// Turns signals into errors, so that servers, folders and cgroups are cleaned up on the way out.
pub fn catch_interrupts() -> Result<()> {
    for signal in [SIGINT, SIGTERM] {
        signal_hook::flag::register(signal, Arc::clone(&INTERRUPTED))?;
    }
    Ok(())
}

pub fn check_interrupt() -> Result<()> {
    ensure!(!INTERRUPTED.load(Ordering::Relaxed), "interrupted");
    Ok(())
}

/// Polls until `ready`; the pause grows with the wait, to at most 2% of it.
pub fn wait_for(what: &str, mut ready: impl FnMut() -> Result<bool>) -> Result<()> {
    let started = Instant::now();
    while !ready()? {
        check_interrupt()?;
        ensure!(started.elapsed() < LIMIT, "gave up waiting for {what}");
        thread::sleep((started.elapsed() / 50).max(Duration::from_micros(200)));
    }
    Ok(())
}
