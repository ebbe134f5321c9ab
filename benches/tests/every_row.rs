//! Runs the load generator at a tiny scale. It checks that rows work, never how fast they are.

use std::path::Path;
use std::process::{Command, Output};

fn benchmark(folder: &Path, arguments: &str) -> Output {
    Command::new(env!("CARGO_BIN_EXE_thalweg-benches"))
        .args(arguments.split(' '))
        .args(["--seconds", "0.1", "--rounds", "1", "--scale", "0.002", "--dir", "data"])
        .arg("--thalweg-server")
        .arg(thalweg_tests::server_binary())
        .current_dir(folder)
        .output()
        .expect("the benchmark starts")
}

fn tables(output: &Output) -> String {
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    String::from_utf8_lossy(&output.stdout).into_owned()
}

#[test]
#[ignore = "needs redis-server and redis-benchmark 8.8 on PATH, and Node with BullMQ"]
fn every_row_passes_its_checks_and_fills_its_table() {
    let folder = tempfile::tempdir_in(env!("CARGO_TARGET_TMPDIR")).unwrap();
    let measured =
        tables(&benchmark(folder.path(), "--skip confined,replicas --save results.json"));
    assert_eq!(measured.matches("\n### ").count(), 19, "{measured}");
    // Only Thalweg has checkpoints, redis-benchmark reports no CPU, and BullMQ no latency.
    let gaps = measured.lines().filter(|line| line.contains('–'));
    let gaps: Vec<_> = gaps.filter_map(|line| line.split('|').nth(1)).map(str::trim).collect();
    assert_eq!(
        gaps,
        [
            "measured by redis-benchmark",
            "BullMQ jobs",
            "BullMQ jobs",
            "Checkpoint after 100 acks",
            "Bytes that it writes"
        ]
    );
    assert_eq!(folder.path().join("data").read_dir().unwrap().count(), 0);

    assert_eq!(
        tables(&benchmark(folder.path(), "--load results.json --chart chart.svg")),
        measured
    );
    let chart = std::fs::read_to_string(folder.path().join("chart.svg")).unwrap();
    assert_eq!(chart.matches(r#"class="ratio""#).count(), 9);
}

#[test]
#[ignore = "needs redis-server 8.8 on PATH"]
fn every_replica_row_passes_its_checks_and_fills_its_table() {
    let folder = tempfile::tempdir_in(env!("CARGO_TARGET_TMPDIR")).unwrap();
    let rows =
        "replicas elections seeding --failovers 1 --elections-seconds 0.3 --seeding-rate 200";
    let measured = tables(&benchmark(folder.path(), rows));
    assert_eq!(measured.matches("\n### ").count(), 5, "{measured}");
    assert!(!measured.contains('–'), "{measured}");
    assert_eq!(folder.path().join("data").read_dir().unwrap().count(), 0);
}

#[test]
#[ignore = "needs redis-server 8.8 on PATH"]
fn every_way_of_moving_passes_its_checks_and_fills_its_table() {
    let folder = tempfile::tempdir_in(env!("CARGO_TARGET_TMPDIR")).unwrap();
    assert_eq!(thalweg_tests::tool_binary().parent(), thalweg_tests::server_binary().parent());
    let measured = tables(&benchmark(folder.path(), "moving"));
    let ways = measured.lines().filter(|line| line.starts_with('|') && line.contains('`'));
    assert_eq!(ways.count(), 7, "{measured}");
    assert!(!measured.contains('–'), "{measured}");
}

#[test]
#[ignore = "starts daemons under load, so it runs with the other benchmarks"]
fn a_baseline_runs_beside_the_daemon_and_gives_a_ratio() {
    let folder = tempfile::tempdir_in(env!("CARGO_TARGET_TMPDIR")).unwrap();
    std::os::unix::fs::symlink(thalweg_tests::server_binary(), folder.path().join("old")).unwrap();
    let rows = "xadd-capped replay --servers thalweg --baseline-server ./old";
    let measured = tables(&benchmark(folder.path(), rows));
    let (_, table) = measured.split_once("### Against the baseline").unwrap();
    assert_eq!(table.matches("x |").count(), 2, "{table}");
    assert!(!table.contains('–'), "{table}");
}

#[test]
fn a_missing_program_is_named_with_its_flag() {
    let folder = tempfile::tempdir().unwrap();
    let output = benchmark(folder.path(), "replay --redis-server ./absent");
    assert_eq!(output.status.code(), Some(1));
    assert_eq!(
        String::from_utf8_lossy(&output.stderr),
        "error: cannot find ./absent: put it on PATH or name it with --redis-server\n"
    );
}
