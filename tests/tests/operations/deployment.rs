//! The files that are shipped to be copied: sample users, the image and the alerts.

use std::fs;
use std::path::Path;
use std::process::Command;

use thalweg_tests::{Daemon, output_of, server_binary};

use crate::support::{Files, assert_contains, get, user};

const DOCKERFILE: &str = include_str!("../../../docs/deploy/Dockerfile");
const ALERTS: &str = include_str!("../../../docs/deploy/alerts.yml");

/// The `rules` of every `[[user]]` in the manual, the deployment files and `--help`.
fn sample_rules() -> Vec<String> {
    let top = Path::new(env!("CARGO_MANIFEST_DIR")).join("..");
    let folders = [".", "docs", "docs/deploy"].map(|it| top.join(it).read_dir().expect("a folder"));
    let files = folders.into_iter().flatten().flatten();
    let mut texts = Vec::from_iter(files.filter_map(|file| fs::read_to_string(file.path()).ok()));
    texts.push(output_of(Command::new(server_binary()).arg("--help")));
    let lines = texts.iter().flat_map(|text| text.lines());
    lines
        .filter_map(|line| Some(line.trim().strip_prefix("rules = \"")?.split('"').next()?.into()))
        .collect()
}

#[test]
fn no_sample_user_but_the_administrator_can_reach_beyond_its_own_streams() {
    let daemon = Daemon::start(&[]);
    let mut admin = daemon.client();
    let dangerous = admin.ok("ACL CAT dangerous");
    let names = dangerous.items().iter().map(|name| name.text()).filter(|name| *name != "info");
    let forbidden = Vec::from_iter(names.chain(["scan", "xpolicy|set", "xpolicy|reset"]));
    let mut samples = sample_rules();
    samples.retain(|rules| rules != "~* &* +@all");
    assert!(samples.len() >= 4 && forbidden.contains(&"client|kill"), "{samples:?}");
    for rules in samples {
        user(&daemon, "sample", &rules);
        for name in &forbidden {
            let arity = admin.ok(&format!("COMMAND INFO {name}"))[0][1].integer().unsigned_abs();
            let words = name.split('|').chain(std::iter::repeat("orders:1")).take(arity as usize);
            let verdict =
                admin.ok(&format!("ACL DRYRUN sample {}", Vec::from_iter(words).join(" ")));
            assert!(verdict.text().contains("no permissions to run"), "{rules} allows {name}");
        }
    }
}

#[test]
fn the_sample_configuration_is_valid_and_draws_no_warning() {
    let files = Files::new();
    for name in ["admin", "orders", "prometheus"] {
        files.write(&format!("{name}.password"), "secret\n");
    }
    let sample = include_str!("../../../docs/deploy/thalweg.toml").replace("/etc/thalweg/", "");
    let output = files.run(&["--check-config", &files.write("t.toml", sample)]);
    assert!(output.status.success() && output.stderr.is_empty(), "{output:?}");
}

#[test]
fn the_defaults_of_the_image_yield_to_a_file_and_to_variables() {
    let files = Files::new();
    let check = |file: &str, variables: &[(&str, &str)]| {
        let image = DOCKERFILE.lines().filter_map(|it| it.strip_prefix("ENV ")?.split_once('='));
        let mut command = Command::new(server_binary());
        command.env_clear().envs(image).envs(variables.iter().copied());
        output_of(command.args(["--check-config", "--requirepass=a", &files.write("t.toml", file)]))
    };
    let alone = check("", &[]);
    for setting in ["dir = \"/data/store\"", "0.0.0.0", "http-port = \"9121\"", "json"] {
        assert_contains(&alone, setting);
    }
    let file = "dir = '/mnt/streams'\nbind = '127.0.0.1'\nhttp-port = 'off'\nlog-format = 'text'";
    assert_eq!(
        check(file, &[]),
        "The configuration is valid.\n  dir = \"/mnt/streams\"\n  requirepass = \"(redacted)\"\n"
    );
    assert_contains(&check(file, &[("THALWEG_DIR", "/other")]), "dir = \"/other\"");
}

/// `.ci/steps/alerts.sh` runs the rules, but on made-up series.
#[test]
fn every_alert_uses_real_metrics_and_is_tested_and_explained() {
    let daemon = Daemon::start(&["--http-port", "0"]);
    daemon.client().pipeline(["XGROUP CREATE s g $ MKSTREAM", "FAIL"]);
    let page = get(daemon.named_port("http_port"), "/metrics", None).body;
    for word in ALERTS.split(|c: char| !c.is_alphanumeric() && c != '_') {
        if word.starts_with("thalweg_") {
            assert!(page.lines().any(|it| it.split([' ', '{']).next() == Some(word)), "{word}");
        } else if word.starts_with("Thalweg") {
            assert_contains(
                include_str!("../../alerts/rules.yml"),
                &format!("- alertname: {word}\n"),
            );
            assert_contains(include_str!("../../../docs/operations.md"), &format!("| `{word}` |"));
        }
    }
}
