//! The `thalweg-server` program.

fn main() -> std::process::ExitCode {
    thalweg_server::main()
}
