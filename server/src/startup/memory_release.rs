//! Decides when the allocator gives freed memory back to the system.
//!
//! As a rule it does so at once, which keeps the heap small. But each checkpoint frees the blocks
//! that the next appends need again, and at full speed the page faults would take a tenth of the
//! daemon's time. So a busy daemon keeps what it frees for up to a second.

use std::sync::Arc;
use std::time::Duration;

use mimalloc::sys::mi_option_purge_delay;
use tokio::task::spawn_blocking;
use tokio::time::sleep;

use crate::state::Server;

const PERIOD: Duration = Duration::from_millis(200);
/// The commands in a period from which the daemon is busy.
const BUSY_COMMANDS: u64 = 20_000;
const PERIODS_KEPT: u32 = 5;
/// The allocator's own delay never passes. It would release memory on whichever thread called it
/// next, which may hold the state lock, and not at all once the daemon fell idle.
const LONG_DELAY_MS: i32 = 60_000;

pub async fn run(server: Arc<Server>) {
    let (mut commands, mut busy_periods) = (0, 0_u32);
    loop {
        sleep(PERIOD).await;
        let earlier = std::mem::replace(&mut commands, server.stats.total_commands());
        let is_busy = commands.saturating_sub(earlier) >= BUSY_COMMANDS;
        if busy_periods == PERIODS_KEPT || (busy_periods > 0 && !is_busy) {
            // The allocator finds what it has put off only while its delay is set.
            drop(spawn_blocking(|| mimalloc::collect(true)).await);
            busy_periods = 0;
        }
        busy_periods += u32::from(is_busy);
        mimalloc::option_set(mi_option_purge_delay, if is_busy { LONG_DELAY_MS.into() } else { 0 });
    }
}
