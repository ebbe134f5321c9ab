//! The `[[policy]]` tables of the configuration file.

use std::process::Command;

use tempfile::NamedTempFile;
use thalweg_tests::{Daemon, Signal, server_binary, wait_until};

fn file_with(text: &str) -> NamedTempFile {
    let file = NamedTempFile::new().unwrap();
    std::fs::write(&file, text).unwrap();
    file
}

/// Whether `--check-config` accepts the file, and what it says.
fn check(text: &str) -> (bool, String) {
    let file = file_with(text);
    let mut command = Command::new(server_binary());
    let output = command.args(["--check-config", "--config"]).arg(file.path()).output().unwrap();
    (output.status.success(), String::from_utf8([output.stdout, output.stderr].concat()).unwrap())
}

#[test]
fn the_manuals_example_is_put_in_force_and_sighup_replaces_it_unless_bad() {
    let manual = include_str!("../../../docs/reference/policies.md");
    let example = manual.split("```toml").nth(1).unwrap().split("```").next().unwrap();
    assert!(check(example).1.contains(r#"keys = "orders:*""#));
    let file = file_with(example);
    let mut daemon = Daemon::start(&["--config", file.path().to_str().unwrap()]);
    let mut client = daemon.client().resp3();
    client.ok("XGROUP CREATE orders:eu billing 0 MKSTREAM");
    client.ok("XPOLICY SETGROUP orders:eu billing MAXPENDING 9");
    client.ok("CONFIG SET stream-node-max-entries 50");
    assert_eq!(
        client.ok("XPOLICY GET orders:eu").to_string(),
        concat!(
            r#"{"maxage": [604800000, "config:orders:*"], "maxbytes": [0, "default"], "maxlen": [0, "default"], "#,
            r#""references": ["ACKED", "config:orders:*"], "quota": [10737418240, "config:*"], "#,
            r#""groups": [{"name": "billing", "maxdeliveries": [5, "config:orders:*"], "#,
            r#""deadletter": ["dead:orders:eu", "config:orders:*"], "#,
            r#""consumeridle": [3600000, "config:*"], "maxpending": [9, "group"], "#,
            r#""ackwait": [30000, "config:orders:*"], "backoff-first": [1000, "config:orders:*"], "#,
            r#""backoff-longest": [300000, "config:orders:*"]}]}"#,
        )
    );

    client.pipeline(["XADD orders:eu * k v"; 5]);
    for (limit, outcome) in
        [("max_len = 2", "configuration reloaded"), ("maxlen = -1", "reload failed")]
    {
        std::fs::write(&file, format!("[[policy]]\nkeys = '*'\n{limit}")).unwrap();
        daemon.signal(Signal::HUP);
        wait_until(outcome, || daemon.log().contains(outcome));
        wait_until("retention", || client.ok("XLEN orders:eu").integer() == 2);
        let limits = client.ok("XPOLICY GET orders:eu");
        assert_eq!(["maxlen", "maxage"].map(|name| limits.field(name)[0].integer()), [2, 0]);
    }
}

#[test]
fn a_bad_table_is_refused_with_its_line_and_the_fix() {
    for (lines, line, problem) in [
        ("maxlen = 1", 1, "needs a key pattern"),
        ("keys = 'a'", 1, "needs a limit"),
        ("keys = ''", 2, "must not be empty"),
        ("keys = 'a'\nmaxagee = '1d'", 3, "did you mean \"maxage\""),
        ("keys = 'a'\nmaxage = 60000", 3, "needs a unit"),
        ("keys = 'a'\nquota = 'lots'", 3, "like 4096, 64mb"),
        ("keys = 'a'\nreferences = 'ackd'", 3, "did you mean \"acked\""),
        ("keys = 'a'\nmax-len = 1\nmaxlen = 2", 3, "given twice"),
        ("keys = 'a'\nmaxdeliveries = 3", 1, "must be given together"),
        ("keys = 'a*'\nmaxdeliveries = 3\ndeadletter = '{key}'", 1, "its own dead-letter target"),
        ("keys = 'a'\nackwait = 30", 3, "needs a unit"),
        ("keys = 'a'\nbackoff = '1s'", 3, "the first wait and then the longest"),
        ("keys = 'a'\nbackoff = ['5m', '1s']", 3, "the first wait and then the longest"),
        ("keys = 'a'\nbackoff = [100, 5000]", 3, "needs a unit"),
        ("keys = 'a'\ngroups = 'g'\nmaxlen = 1", 1, "groups selects only"),
    ] {
        let (accepted, said) = check(&format!("[[policy]]\n{lines}\n"));
        assert!(
            !accepted && said.contains(problem) && said.contains(&format!(":{line}:")),
            "{lines}: {said}"
        );
    }
}
