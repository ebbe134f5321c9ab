//! The examples of "A reliable worker" do what the guide says, and it quotes them as they are.

use std::path::{Path, PathBuf};
use std::process::Command;

use thalweg_tests::{Daemon, output_of, server_binary};

const GUIDE: &str = include_str!("../../../docs/guides/reliable-worker.md");
const PYTHON: &str = "docs/examples/reliable_worker.py";
const NODE: &str = "docs/examples/reliable_worker.cjs";
const RUST: &str = "engine/examples/reliable_worker.rs";

fn path(file: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("..").join(file)
}

/// The guide's block of code in this language.
fn quoted(language: &str) -> &'static str {
    let (_, rest) = GUIDE.split_once(&format!("```{language}\n")).expect(language);
    rest.split_once("```").expect("the block ends").0
}

fn check_against_a_daemon(interpreter: &str, file: &str) {
    let daemon = Daemon::start(&[]);
    let output =
        output_of(Command::new(interpreter).arg(path(file)).arg(daemon.port().to_string()));
    assert_eq!(output, quoted("text"));
    let mut client = daemon.client();
    assert_eq!(client.ok("XPENDING example:orders billing")[0].integer(), 0);
    let lengths = ["orders", "dead"].map(|it| client.ok(&format!("XLEN example:{it}")).integer());
    assert_eq!(lengths, [3, 0]);
    // The long job was extended after each of its steps.
    let claims = client.info("cmdstat_xclaim").expect("XCLAIM was called");
    assert!(claims.starts_with("calls=6,"), "{claims}");
}

#[test]
fn the_guide_quotes_its_examples() {
    for (language, file) in [("python", PYTHON), ("js", NODE), ("rust", RUST)] {
        let source = std::fs::read_to_string(path(file)).expect(file);
        assert!(source.contains(quoted(language)), "the guide differs from {file}");
    }
}

#[test]
#[ignore = "needs Python with redis-py"]
fn the_python_worker_prints_what_the_guide_shows() {
    check_against_a_daemon("python3", PYTHON);
}

#[test]
#[ignore = "needs Node with ioredis"]
fn the_node_worker_prints_what_the_guide_shows() {
    check_against_a_daemon("node", NODE);
}

#[test]
#[ignore = "needs the examples to have been built"]
fn the_rust_worker_prints_what_the_guide_shows() {
    let example = server_binary().with_file_name("examples/reliable_worker");
    assert_eq!(output_of(&mut Command::new(example)), quoted("text"));
}
