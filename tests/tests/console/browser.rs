//! Runs `tests/browser`, which drives Chromium against the daemon.

use std::process::Command;

use thalweg_tests::{output_of, server_binary};

#[test]
#[ignore = "needs chromium, openssl, and the Python packages in tests/browser/requirements.txt"]
fn every_flow_works_in_chromium() {
    let mut pytest = Command::new("pytest");
    pytest.current_dir(concat!(env!("CARGO_MANIFEST_DIR"), "/browser"));
    pytest.env("THALWEG_TEST_SERVER", server_binary());
    println!("{}", output_of(pytest.arg("--quiet")));
}
