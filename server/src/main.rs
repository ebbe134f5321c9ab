//! The `thalweg-server` program.

/// Lua frees small objects in bursts, for which glibc's allocator took a fifth of a script's time.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

fn main() -> std::process::ExitCode {
    // By default freed pages are kept for a while, and for good once the daemon falls idle.
    mimalloc::option_set(mimalloc::sys::mi_option_purge_delay, 0);
    thalweg_server::main()
}
