//! The daemon and the tool still offer every name that a release has promised.
//!
//! Each file in `released` lists what that release added, as a lone daemon shows it. The files
//! never change.

use std::collections::BTreeSet;
use std::path::Path;
use std::process::Command;

use thalweg_tests::{Daemon, output_of, server_binary, tool_binary};

use crate::support::get;

const RELEASES: [&str; 2] =
    [include_str!("released/0.1.0.txt"), include_str!("released/0.2.0.txt")];

/// The words under the heading `[kind]`, in all releases.
fn promised(kind: &str) -> Vec<&'static str> {
    let heading = format!("[{kind}]");
    let sections = RELEASES.iter().flat_map(|release| release.split("\n\n"));
    let names = sections.filter_map(|section| section.strip_prefix(&heading));
    let names = Vec::from_iter(names.flat_map(str::split_whitespace));
    assert!(!names.is_empty(), "nothing is listed under {heading}");
    names
}

#[track_caller]
fn assert_kept(kind: &str, offered: impl IntoIterator<Item = impl Into<String>>) {
    let offered = BTreeSet::from_iter(offered.into_iter().map(Into::into));
    let gone = Vec::from_iter(promised(kind).into_iter().filter(|name| !offered.contains(*name)));
    assert!(gone.is_empty(), "these {kind} have gone: {gone:?}");
}

/// The long flags that `-h` lists.
fn flags_of(program: &Path, subcommand: Option<&str>) -> Vec<String> {
    let help = output_of(Command::new(program).args(subcommand).arg("-h"));
    let options = help.lines().filter(|line| line.trim_start().starts_with('-'));
    let flags = options.filter_map(|line| line.split(' ').find(|word| word.starts_with("--")));
    flags.map(str::to_owned).collect()
}

#[test]
fn commands_and_info_fields_are_kept() {
    let daemon = Daemon::start(&[]);
    let mut client = daemon.client();
    assert_kept("commands", client.ok("COMMAND LIST").items().iter().map(|name| name.text()));
    let info = client.ok("INFO everything");
    assert_kept("info-fields", info.text().lines().filter_map(|it| Some(it.split_once(':')?.0)));
}

#[test]
fn metrics_and_routes_are_kept() {
    let daemon = Daemon::start(&["--http-port", "0"]);
    daemon.client().ok("XGROUP CREATE s g 0 MKSTREAM");
    let port = daemon.named_port("http_port");
    let page = get(port, "/metrics", None).body;
    let types = page.lines().filter_map(|line| line.strip_prefix("# TYPE thalweg_"));
    assert_kept("metrics", types.map(|name_and_type| name_and_type.replace(' ', ":")));

    // A route that takes only POST answers 405.
    let exists = |path: &&str| get(port, &format!("{path}?stream=s&group=g"), None).status != 404;
    assert!(!exists(&"/no-such-route"));
    assert_kept("routes", promised("routes").into_iter().filter(exists));
}

/// A setting's flag, variable and key in the file all come from one row of one table.
#[test]
fn settings_are_kept() {
    assert_kept("daemon-flags", flags_of(server_binary(), None));
}

#[test]
fn the_tools_commands_and_flags_are_kept() {
    let names = promised("tool-flags");
    let commands = BTreeSet::from_iter(names.iter().filter_map(|it| Some(it.split_once(':')?.0)));
    let offered = commands.into_iter().flat_map(|command| {
        let flags = flags_of(tool_binary(), Some(command));
        flags.into_iter().map(move |flag| format!("{command}:{flag}"))
    });
    assert_kept("tool-flags", offered);
}
