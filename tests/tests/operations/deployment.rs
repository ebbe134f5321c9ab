//! The files that are shipped to be copied: sample users, the image and the alerts.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use thalweg_tests::{Daemon, output_of, server_binary};

use crate::support::{Files, assert_contains, get, user};

const DOCKERFILE: &str = include_str!("../../../docs/deploy/Dockerfile");
pub const ALERTS: &str = include_str!("../../../docs/deploy/alerts.yml");
const RULE_TESTS: &str = concat!(
    include_str!("../../alerts/backups.yml"),
    include_str!("../../alerts/rules.yml"),
    include_str!("../../alerts/streams.yml"),
);

pub fn image_variables() -> impl Iterator<Item = (&'static str, &'static str)> {
    DOCKERFILE.lines().filter_map(|it| it.strip_prefix("ENV ")?.split_once('='))
}

/// The `rules` of every `[[user]]` in the manual, the deployment files and `--help`.
fn sample_rules() -> Vec<String> {
    let top = Path::new(env!("CARGO_MANIFEST_DIR")).join("..");
    let folders = [".", "docs", "docs/deploy", "docs/guides", "docs/reference"];
    let files = folders.iter().flat_map(|it| top.join(it).read_dir().expect("a folder")).flatten();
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
        let mut command = Command::new(server_binary());
        command.env_clear().envs(image_variables()).envs(variables.iter().copied());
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

/// Every file under `folder` and its text, leaving out what tools have put there.
fn files_under(folder: &Path, is_wanted: fn(&str) -> bool) -> Vec<(PathBuf, String)> {
    let mut found = Vec::new();
    for entry in folder.read_dir().expect("a folder").flatten() {
        let (name, path) = (entry.file_name().to_string_lossy().into_owned(), entry.path());
        if name.starts_with('.') || name == "target" || name == "node_modules" {
            continue;
        }
        if path.is_dir() {
            found.extend(files_under(&path, is_wanted));
        } else if is_wanted(&name) {
            let text = fs::read_to_string(&path).expect("text");
            let code = text.lines().filter(|line| !line.trim_start().starts_with('#'));
            found.push((path, code.map(|line| format!("{line}\n")).collect()));
        }
    }
    found
}

fn shipped(is_wanted: fn(&str) -> bool) -> Vec<(PathBuf, String)> {
    files_under(&Path::new(env!("CARGO_MANIFEST_DIR")).join(".."), is_wanted)
}

/// The words of each YAML `key` that is beside the key on line `at`, with all that is under it.
fn beside<'a>(lines: &[&'a str], at: usize, key: &str) -> Vec<&'a str> {
    let depth = |line: &str| line.find(|c: char| c != ' ').unwrap_or(usize::MAX);
    let own = depth(lines[at]);
    let first = lines[..at].iter().rposition(|line| depth(line) < own).map_or(0, |it| it + 1);
    let mapping = lines[first..].iter().take_while(|line| depth(line) >= own);
    let mut is_inside = false;
    let under = mapping.filter(|line| {
        if depth(line) == own {
            is_inside = line.trim_start().starts_with(key);
        }
        is_inside
    });
    under.flat_map(|line| line.split([' ', ',', '{', '}'])).filter(|it| !it.is_empty()).collect()
}

#[test]
fn every_image_has_the_certificates_of_the_public_authorities() {
    let images = shipped(|name| name.contains("Dockerfile") && !name.ends_with("ignore"));
    assert!(!images.is_empty());
    for (path, text) in images {
        // Only the last stage is shipped.
        let stage = text.rsplit("FROM ").next().expect("a stage").replace("\\\n", " ");
        let mut installs =
            stage.split(['\n', '&', ';']).filter(|it| it.contains("apt-get install"));
        let has_them = installs.any(|it| it.split(' ').any(|word| word == "ca-certificates"));
        assert!(has_them, "{} does not install ca-certificates", path.display());
    }
}

/// A new Kubernetes volume belongs to root. Docker gives one the owner of the image's folder.
#[test]
fn every_deployment_lets_the_user_of_the_image_write_its_volume() {
    let user = DOCKERFILE.lines().find_map(|line| line.strip_prefix("USER ")).expect("a user");
    let group = user.split_once(':').expect("a group").1;
    let mut pods = 0;
    for (path, text) in shipped(|name| name.ends_with(".yml") || name.ends_with(".yaml")) {
        let (path, lines) = (path.display(), Vec::from_iter(text.lines()));
        for (at, line) in lines.iter().enumerate() {
            if line.trim_start().starts_with("containers:") {
                let context = beside(&lines, at, "securityContext:");
                let is_set = context.windows(2).any(|pair| pair == ["fsGroup:", group]);
                assert!(is_set, "a pod in {path} lacks fsGroup: {group}");
                pods += 1;
            } else if line.trim_start().starts_with("image: thalweg") {
                let chosen = beside(&lines, at, "user:");
                let chosen = chosen.get(1).map(|it| it.trim_matches(['"', '\'']));
                assert!(chosen.is_none_or(|it| it == user), "a service in {path} is not {user}");
            }
        }
    }
    assert!(pods > 0);
}

/// `.ci/steps/alerts.sh` runs the rules, but on made-up series.
#[test]
fn every_alert_uses_real_metrics_and_is_tested_and_explained() {
    let daemon = Daemon::start(&["--http-port", "0"]);
    daemon.client().pipeline(["XGROUP CREATE s g $ MKSTREAM", "FAIL"]);
    let page = get(daemon.named_port("http_port"), "/metrics", None).body;
    for word in ALERTS.split(|c: char| !c.is_alphanumeric() && c != '_') {
        // A lone daemon lacks a member's series, which `set_monitoring.rs` looks for.
        // The tests of following look for a mirror's.
        let is_elsewhere =
            ["thalweg_replica_", "thalweg_following_"].map(|it| word.starts_with(it));
        if word.starts_with("thalweg_") && !is_elsewhere.contains(&true) {
            assert!(page.lines().any(|it| it.split([' ', '{']).next() == Some(word)), "{word}");
        } else if word.starts_with("Thalweg") {
            assert_contains(RULE_TESTS, &format!("- alertname: {word}\n"));
            assert_contains(RULE_TESTS, &format!("- {{ alertname: {word},"));
            assert_contains(
                include_str!("../../../docs/reference/monitoring.md"),
                &format!("| `{word}` |"),
            );
        }
    }
}
