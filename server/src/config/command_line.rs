//! The flags, and the text of `--help`.

use std::ffi::OsString;
use std::path::PathBuf;

use clap::{Arg, ArgAction, ArgMatches, Command, value_parser};

use super::error::{ConfigError, Origin};
use super::flags::take_settings;
use super::model::Config;
use super::redis::Directive;
use super::table::{SETTINGS, Setting};

const AFTER_HELP: &str = "\
Every setting can also be a variable (THALWEG_HTTP_PORT=9121) or a line of the TOML file
(http-port = 9121). Flags win over variables, and variables over the file.
Sizes read like 64mb or 1GiB; times like 250ms, 30s or 7d, and a bare number is seconds.

Examples:
  thalweg-server                    then: redis-cli XADD ticks '*' price 9530
  thalweg-server --http-port 9121   then open the console: http://localhost:9121
  thalweg-server --dir /var/lib/thalweg --bind 0.0.0.0 --requirepass-file password.txt
  thalweg-server --read-only --dir backups/monday --port 6380
  thalweg-server --config thalweg.toml --check-config
  thalweg-server redis.conf --port 6380   Redis's files and flags carry over

Users go in the file, with Redis's ACL rules:
  [[user]]
  name = \"orders\"
  password-file = \"orders.password\"
  rules = \"~orders:* +@stream -xpolicy +@transaction +@connection -@dangerous\"

So do retention, dead letters and other policies, by key pattern:
  [[policy]]
  keys = \"orders:*\"
  maxage = \"7d\"

SIGHUP reads the file and the certificates again. SIGTERM and Ctrl-C stop cleanly.";

/// The settings, and the other options. `--help` and `--version` print and exit.
pub(super) fn parse(
    arguments: impl IntoIterator<Item = OsString>,
) -> Result<(Vec<Directive>, ArgMatches), ConfigError> {
    let (settings, others) = take_settings(arguments)?;
    let matches = command().try_get_matches_from(others).map_err(|error| {
        if !error.use_stderr() {
            error.exit();
        }
        Origin::CommandLine.error(one_line(&error))
    })?;
    Ok((settings, matches))
}

/// The settings never reach it. It knows them for `--help`, and to suggest one for a misspelling.
fn command() -> Command {
    let defaults = Config::default();
    let flags = SETTINGS.iter().map(|setting| {
        let help = match setting.get(&defaults) {
            default if default.is_empty() => setting.help.to_owned(),
            default => format!("{} [default: {}]", setting.help, readable(setting, default)),
        };
        Arg::new(setting.name)
            .long(setting.name)
            .value_name(setting.placeholder)
            .help_heading(setting.group)
            .help(help)
    });
    let file = |id| Arg::new(id).value_name("FILE").value_parser(value_parser!(PathBuf));
    Command::new("thalweg-server")
        .version(env!("CARGO_PKG_VERSION"))
        .about("Redis Streams on disk. Every setting is optional.")
        .args_override_self(true)
        .arg(file("file").help("The same as --config").conflicts_with("config"))
        .arg(
            file("config")
                .long("config")
                .short('c')
                .help("Read settings, users and policies from this TOML file, or a redis.conf"),
        )
        .arg(
            Arg::new("check-config")
                .long("check-config")
                .action(ArgAction::SetTrue)
                .help("Check settings, users and certificates, then exit"),
        )
        .args(flags)
        .after_help(AFTER_HELP)
}

/// A default as someone would type it: `64mb` for 67108864.
fn readable(setting: &Setting, value: String) -> String {
    let bytes = value.parse::<u64>().ok().filter(|_| setting.placeholder == "SIZE");
    let short = [(30, "gb"), (20, "mb"), (10, "kb")].into_iter().find_map(|(shift, unit)| {
        bytes
            .filter(|bytes| bytes.trailing_zeros() >= shift)
            .map(|b| format!("{}{unit}", b >> shift))
    });
    short.unwrap_or(value)
}

fn one_line(error: &clap::Error) -> String {
    let text = error.to_string();
    let mut lines = text.lines().map(str::trim);
    let problem = lines.next().unwrap_or_default().trim_start_matches("error: ");
    let tip =
        lines.find_map(|line| line.strip_prefix("tip: ").filter(|tip| tip.contains("similar")));
    format!("{problem}; {}", tip.unwrap_or("see --help"))
}
