//! The `thalweg-server` program.

use std::process::ExitCode;
use std::thread;
use std::time::Duration;

/// Lua frees small objects in bursts, for which glibc's allocator took a fifth of a script's time.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

/// How often freed memory goes back to the system. Each checkpoint frees the blocks that the next
/// appends need again, and giving those back at once costs a page fault for every 60 short entries.
const RELEASE_INTERVAL: Duration = Duration::from_secs(1);

fn main() -> ExitCode {
    // Left to itself, the allocator releases memory on whichever thread calls it next, which may
    // hold the state lock, and never once the daemon falls idle. So its own delay is far longer.
    mimalloc::option_set(mimalloc::sys::mi_option_purge_delay, 60_000);
    let release = || loop {
        thread::sleep(RELEASE_INTERVAL);
        mimalloc::collect(true);
    };
    if let Err(error) = thread::Builder::new().name("thalweg-memory".into()).spawn(release) {
        eprintln!("error: cannot start a thread: {error}");
        return ExitCode::FAILURE;
    }
    thalweg_server::main()
}
