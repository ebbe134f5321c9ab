//! docs/commands.md names exactly the commands of Redis that the daemon lacks.

use std::collections::BTreeSet;

use thalweg_tests::Daemon;

const PAGE: &str = include_str!("../../../docs/commands.md");
const REDIS_COMMANDS: &str = include_str!("../../../server/src/acl/redis_commands.txt");

/// The second column of the table of missing commands, named as in COMMAND LIST.
fn listed_as_missing() -> BTreeSet<String> {
    let section = PAGE.split("\n## ").find(|it| it.starts_with("What does not work"));
    let cells = section.expect("the section").lines().filter_map(|line| line.split('|').nth(2));
    let names = cells.flat_map(|cell| cell.split('`').skip(1).step_by(2));
    names.map(|name| name.to_lowercase().replace(' ', "|")).collect()
}

#[test]
fn every_command_of_redis_is_either_served_or_listed_as_missing() {
    let served = Daemon::start(&[]).client().ok("COMMAND LIST");
    let served = BTreeSet::from_iter(served.items().iter().map(|name| name.text()));
    // A command that is missing as a whole stands for its subcommands.
    let needs_a_mention = |name: &&str| {
        !served.contains(name) && name.split_once('|').is_none_or(|(it, _)| served.contains(it))
    };
    let missing = REDIS_COMMANDS.split_whitespace().filter(needs_a_mention);
    let (missing, listed) =
        (BTreeSet::from_iter(missing.map(str::to_lowercase)), listed_as_missing());
    let wrong = Vec::from_iter(missing.symmetric_difference(&listed));
    assert!(wrong.is_empty(), "add these to \"What does not work\", or remove them: {wrong:?}");
}
