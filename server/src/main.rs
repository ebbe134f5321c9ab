//! The `thalweg-server` program.

/// Lua frees small objects in bursts, for which glibc's allocator took a fifth of a script's time.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

fn main() -> std::process::ExitCode {
    thalweg_server::main()
}
