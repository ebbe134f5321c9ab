//! `check`: what a Redis server does that Thalweg would not serve, and which of its keys
//! `import` would not copy.

use std::cmp::Reverse;

use clap::Args;
use thalweg::{KeyType, Store};

use super::{rdb_check, rdb_file};
use crate::migration::{OtherKeys, Server, Source, TlsOptions};
use crate::outcome::{Failure, Outcome, Verdict};
use crate::output::{Report, counted};

/// The daemon's COMMAND LIST. A test keeps the two equal.
const SERVED: &str = include_str!("served_commands.txt");

/// The daemon serves these, but `import` copies only streams.
const VALUE_TYPES: [KeyType; 5] =
    [KeyType::String, KeyType::Hash, KeyType::List, KeyType::Set, KeyType::SortedSet];

#[derive(Args)]
pub struct Check {
    /// The server or the RDB file to look at; nothing is written to it
    url: String,
    #[command(flatten)]
    tls: TlsOptions,
}

impl Check {
    pub fn run(&self, report: &mut Report) -> Outcome {
        if rdb_file::is_file(&self.url) {
            return rdb_check::run(self.url.as_ref(), report);
        }
        let mut server = self.tls.connect(&self.url)?;
        let commands = unserved_commands(&mut server)?;
        let mut obstacles = obstacles(&mut server)?;
        let (mut streams, mut others) = (0, Vec::new());
        let only = server.database;
        for database in server.databases()? {
            if only.is_some_and(|only| only != database) {
                continue;
            }
            let listing = server.list(database, b"*")?;
            if database >= Store::DATABASES as u64 {
                obstacles.push(format!("database {database} has keys; Thalweg's last is 15"));
            }
            streams += listing.streams.len() as u64;
            others.extend(listing.others.into_iter().map(|it| (database, it)));
        }

        let (values, others): (Vec<_>, Vec<_>) = others
            .into_iter()
            .partition(|(_, (kind, _))| VALUE_TYPES.iter().any(|it| it.name() == kind));
        let is_served = commands.is_empty() && others.is_empty() && obstacles.is_empty();
        let has_values = !values.is_empty();
        for (name, column, keys) in
            [("keys", "unserved_type", others), ("values", "uncopied_type", values)]
        {
            let mut table = report.table(name, ["db", column, "keys", "example"]);
            for (database, (kind, OtherKeys { count, mut examples })) in keys {
                let example = examples.pop_first();
                table.push([database.into(), kind.into(), count.into(), example.into()]);
            }
        }
        let mut table = report.table("commands", ["unserved_command", "calls"]);
        for (name, calls) in commands {
            table.push([name.into(), calls.into()]);
        }
        drop(table);
        report.list("obstacles", &obstacles);
        report.datum("streams", streams);
        let verdict = if is_served {
            "Thalweg would serve every key, and every command in the server's statistics."
        } else {
            "Thalweg would not serve everything: see above."
        };
        let streams = counted(streams, "stream", "streams");
        report.sentence(&format!("Found {streams}. {verdict}"));
        if has_values {
            report.sentence(
                "`import` copies only streams, and would leave the uncopied types behind.",
            );
        }
        Ok(Verdict::damaged_if(!is_served || has_values))
    }
}

/// The commands that are not served, with their numbers of calls, the most used first.
fn unserved_commands(server: &mut Server) -> Result<Vec<(String, u64)>, Failure> {
    let unserved = |(field, figures): (String, String)| {
        let name = field.strip_prefix("cmdstat_")?;
        let calls = figures.split(',').find_map(|it| it.strip_prefix("calls="))?;
        let is_served = SERVED.lines().any(|served| served == name);
        (!is_served).then_some((name.to_owned(), calls.parse().ok()?))
    };
    let statistics = server.info("commandstats")?;
    let mut commands: Vec<(String, u64)> = statistics.into_iter().filter_map(unserved).collect();
    commands.sort_by_key(|(_, calls)| Reverse(*calls));
    Ok(commands)
}

fn obstacles(server: &mut Server) -> Result<Vec<String>, Failure> {
    let mut obstacles = Vec::new();
    if server.version < (6, 2) {
        obstacles.push("import needs Redis 6.2 or later".into());
    }
    for (section, field, obstacle) in [
        ("cluster", "cluster_enabled", "it is part of a cluster"),
        ("replication", "connected_slaves", "it has replicas"),
    ] {
        if server.info(section)?.get(field).is_some_and(|it| it != "0") {
            obstacles.push(format!("{obstacle}; Thalweg is one node"));
        }
    }
    Ok(obstacles)
}
