//! Builds and finds the workspace's binaries, which Cargo does not do for another package's tests.

use std::env;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::OnceLock;

use crate::output_of;

/// An up-to-date `thalweg-server`, or the one that `THALWEG_TEST_SERVER` names.
pub fn server_binary() -> &'static Path {
    static PATH: OnceLock<PathBuf> = OnceLock::new();
    PATH.get_or_init(|| locate("THALWEG_TEST_SERVER", "thalweg-server", "thalweg-server"))
}

/// An up-to-date `thalweg-tool`, or the one that `THALWEG_TEST_TOOL` names.
pub fn tool_binary() -> &'static Path {
    static PATH: OnceLock<PathBuf> = OnceLock::new();
    PATH.get_or_init(|| locate("THALWEG_TEST_TOOL", "thalweg-tools", "thalweg-tool"))
}

fn locate(override_variable: &str, package: &str, binary: &str) -> PathBuf {
    env::var_os(override_variable).map_or_else(|| build(package, binary), PathBuf::from)
}

fn build(package: &str, binary: &str) -> PathBuf {
    let mut cargo = Command::new(env!("CARGO"));
    // A target folder that was copied from another checkout has that one's path compiled in.
    let checkout = env::var_os("CARGO_MANIFEST_DIR");
    cargo.current_dir(checkout.unwrap_or_else(|| env!("CARGO_MANIFEST_DIR").into()));
    cargo.args(["build", "--message-format=json-render-diagnostics"]);
    if cfg!(debug_assertions) {
        // This unifies features as `cargo test --workspace` has, so that little is compiled again.
        cargo.args(["--workspace", "--bins", "--tests"]);
    } else {
        cargo.args(["--release", "--package", package, "--bin", binary]);
    }
    // Some build scripts watch the variables that Cargo sets for a test, and would run again.
    for (name, _) in env::vars_os() {
        let text = name.to_string_lossy();
        if text.starts_with("CARGO_PKG_") || text.starts_with("CARGO_MANIFEST_") {
            cargo.env_remove(&name);
        }
    }
    output_of(&mut cargo)
        .lines()
        .filter_map(|line| serde_json::from_str::<serde_json::Value>(line).ok())
        .filter(|message| {
            message["target"]["name"] == binary && message["profile"]["test"] == false
        })
        .find_map(|message| message["executable"].as_str().map(PathBuf::from))
        .unwrap_or_else(|| panic!("cargo built no executable named {binary}"))
}
