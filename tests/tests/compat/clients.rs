//! Real client libraries at their default settings. `.ci/steps/compat.sh` installs them.

use std::path::{Path, PathBuf};
use std::process::Command;

use thalweg_tests::{Daemon, output_of};

fn scripts() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("clients")
}

pub fn script(interpreter: &str, name: &str, daemon: &Daemon) -> Command {
    let mut command = Command::new(interpreter);
    command.arg(scripts().join(name)).arg(daemon.port().to_string());
    command
}

/// Each script produces 20 jobs, lets one worker die holding 5, and has another finish them all.
/// It has only the rights of the sample application user, which so are shown to be enough.
fn check_worker(interpreter: &str, name: &str) {
    let mut sample = include_str!("../../../docs/deploy/thalweg.toml").split('"');
    let rules = sample.find_map(|text| text.strip_prefix("~orders:*")).expect("the sample's rules");
    let daemon = Daemon::start(&[]);
    daemon.client().ok(&format!("ACL SETUSER default reset on nopass ~jobs {rules}"));
    output_of(&mut script(interpreter, name, &daemon));
    assert_eq!(daemon.client().info("errorstat_NOPERM"), None);
    let groups = daemon.client().ok("XINFO GROUPS jobs");
    let counts =
        ["consumers", "pending", "entries-read"].map(|name| groups[0].field(name).integer());
    assert_eq!(counts, [2, 0, 20]);
}

#[test]
#[ignore = "needs Python with redis-py"]
fn redis_py_produces_works_and_reclaims() {
    check_worker("python3", "redis_py_worker.py");
}

#[test]
#[ignore = "needs Node with ioredis"]
fn ioredis_produces_works_and_reclaims() {
    check_worker("node", "ioredis_worker.cjs");
}

#[test]
#[ignore = "needs Node with node-redis"]
fn node_redis_produces_works_and_reclaims() {
    check_worker("node", "node_redis_worker.cjs");
}

/// `redis_py_selection.py` says which run. The counts are those that Redis 8.8 gets.
#[test]
#[ignore = "needs pytest, and redis-py's unpacked source in REDIS_PY_SOURCE"]
fn redis_py_passes_its_own_tests() {
    let source = std::env::var_os("REDIS_PY_SOURCE").expect("REDIS_PY_SOURCE is set");
    let daemon = Daemon::start(&[]);
    let url = format!("redis://127.0.0.1:{}/0", daemon.port());
    let mut pytest = Command::new("python3");
    pytest.current_dir(source).env("PYTHONPATH", scripts());
    pytest.args(["-B", "-m", "pytest", "-q", "--disable-warnings", "--tb=short"]);
    pytest.args(["-p", "redis_py_selection", "-m", "not onlycluster"]);
    for folder in ["tests", "tests/test_asyncio"] {
        let subjects = ["commands", "scripting", "lock"];
        pytest.args(subjects.map(|subject| format!("{folder}/test_{subject}.py")));
    }
    pytest.args([format!("--redis-url={url}"), format!("--redis-mod-url={url}")]);
    let report = output_of(&mut pytest);
    assert!(report.contains("1147 passed, 102 skipped"), "{report}");
}

#[test]
#[ignore = "needs redis-cli, and Python with redis-py"]
fn a_market_ticker_carries_on_after_a_kill() {
    let redis_cli = |daemon: &Daemon, line: &str| {
        let port = daemon.port().to_string();
        output_of(Command::new("redis-cli").args(["-e", "-p", &port]).args(line.split(' ')))
    };
    let ticker =
        |daemon: &Daemon, step: &str| output_of(script("python3", "ticker.py", daemon).arg(step));

    let mut daemon = Daemon::start(&[]);
    let mut acknowledged = redis_cli(&daemon, "-r 50 XADD market:BBCA * symbol BBCA price 9530");
    acknowledged += &ticker(&daemon, "produce");
    let ids: Vec<&str> = acknowledged.lines().collect();
    assert_eq!(ids.len(), 1050);
    // The worker reads 600 ticks, and stops before it acknowledges the last 100.
    let unfinished = ticker(&daemon, "work");
    assert_eq!(unfinished.lines().collect::<Vec<_>>(), ids[500..600]);

    daemon.restart();
    let stored = daemon.client().ok("XRANGE market:BBCA - +");
    assert_eq!(stored.items().iter().map(|entry| entry[0].text()).collect::<Vec<_>>(), ids);
    let summary = format!("100\n{}\n{}\nworker-1\n100\n", ids[500], ids[599]);
    assert_eq!(redis_cli(&daemon, "XPENDING market:BBCA alerts"), summary);
    assert_eq!(ticker(&daemon, "resume").lines().collect::<Vec<_>>(), ids[500..]);
}
