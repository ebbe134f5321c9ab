//! Waiting on conditions.

use std::thread::sleep;
use std::time::{Duration, Instant};

/// How long a test waits for anything. Generous, because only a failing test waits it out.
pub const PATIENCE: Duration = Duration::from_secs(60);

/// Polls until `probe` gives a value. `what` completes "timed out waiting for ...".
#[track_caller]
pub fn wait_for<T>(what: &str, mut probe: impl FnMut() -> Option<T>) -> T {
    let deadline = Instant::now() + PATIENCE;
    let mut pause = Duration::from_micros(200);
    loop {
        if let Some(value) = probe() {
            return value;
        }
        assert!(Instant::now() < deadline, "timed out waiting for {what}");
        sleep(pause);
        pause = (pause * 2).min(Duration::from_millis(25));
    }
}

/// Polls until `condition` holds.
#[track_caller]
pub fn wait_until(what: &str, mut condition: impl FnMut() -> bool) {
    wait_for(what, || condition().then_some(()));
}
