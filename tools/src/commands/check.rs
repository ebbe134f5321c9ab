//! `check`: what a Redis server does that Thalweg would not serve, and which of its keys
//! `import` would not copy.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};

use clap::Args;
use thalweg::{KeyType, Name, Store};

use super::transfer_report::MAX_NAMED_KEYS;
use super::{rdb_check, rdb_file};
use crate::migration::{
    BATCH_KEYS, Found, Server, ServerSource, Side, Source, TlsOptions, out_of_reach, refusal,
};
use crate::outcome::{Failure, Outcome, Verdict};
use crate::output::{Report, counted};

/// The daemon's COMMAND LIST. A test keeps the two equal.
const SERVED: &str = include_str!("served_commands.txt");

#[derive(Args)]
pub struct Check {
    /// The server or the RDB file to look at; nothing is written to it
    url: String,
    #[command(flatten)]
    tls: TlsOptions,
}

/// What `import` would make of the keys.
#[derive(Default)]
struct Survey {
    streams: u64,
    copied_keys: u64,
    /// How many keys are refused and the first of them, by database and type.
    unserved: BTreeMap<(u64, String), (u64, Name)>,
    /// The same for the types that Thalweg has.
    uncopied: BTreeMap<(u64, String), (u64, Name)>,
    /// The first of all those, with their databases and the reasons.
    named: Vec<(u64, Name, String)>,
    obstacles: Vec<String>,
}

impl Check {
    pub fn run(&self, report: &mut Report) -> Outcome {
        if rdb_file::is_file(&self.url) {
            return rdb_check::run(self.url.as_ref(), report);
        }
        let server = self.tls.connect(&self.url)?;
        let (only, is_too_old) = (server.database, server.version < (6, 2));
        let mut source = ServerSource::new(server)?;
        // The statistics come first, before the survey adds to them.
        let commands = unserved_commands(source.shards())?;
        let mut survey = Survey { obstacles: source.doubts()?, ..Survey::default() };
        if is_too_old {
            survey.obstacles.push("import needs Redis 6.2 or later".into());
        }
        if source.shards().iter().any(|it| it.is_cluster) {
            let obstacle = "it is a cluster: import copies every shard, but clients must then \
                            connect as to one server";
            survey.obstacles.push(obstacle.into());
        }
        let mut databases = BTreeSet::from_iter(source.databases()?);
        // A proxy's INFO may count no keys at all.
        databases.insert(only.unwrap_or(0));
        databases.retain(|it| !is_too_old && only.is_none_or(|only| only == *it));
        for database in databases {
            survey.add_database(&mut source, database)?;
        }
        Ok(survey.conclude(report, commands))
    }
}

impl Survey {
    fn add_database(&mut self, source: &mut ServerSource, database: u64) -> Result<(), Failure> {
        if !source.select(database)? {
            self.obstacles.push(out_of_reach(database));
            return Ok(());
        }
        let has_database = database < Store::DATABASES as u64;
        if !has_database {
            self.obstacles.push(format!("database {database} has keys; Thalweg's last is 15"));
        }
        let listing = source.list(b"*")?;
        self.obstacles.extend(listing.doubt(database));
        for keys in listing.keys.chunks(BATCH_KEYS) {
            for (key, found) in keys.iter().zip(source.describe(keys)?) {
                self.streams += u64::from(found.stream().is_some());
                match refusal(key, &found, has_database) {
                    Some(reason) => self.refuse(database, key, &found, reason),
                    None => self.copied_keys += u64::from(found.held().is_some()),
                }
            }
        }
        Ok(())
    }

    fn refuse(&mut self, database: u64, key: &Name, found: &Found, reason: String) {
        let is_unserved =
            matches!(found, Found::Foreign { type_name, .. } if type_name != KeyType::Hash.name());
        let counts = if is_unserved { &mut self.unserved } else { &mut self.uncopied };
        counts.entry((database, found.type_name().into())).or_insert((0, key.clone())).0 += 1;
        if self.named.len() < MAX_NAMED_KEYS {
            self.named.push((database, key.clone(), reason));
        }
    }

    fn conclude(self, report: &mut Report, commands: Vec<(String, u64)>) -> Verdict {
        let refused: u64 =
            self.unserved.values().chain(self.uncopied.values()).map(|it| it.0).sum();
        let is_served = commands.is_empty() && refused == 0 && self.obstacles.is_empty();
        for (name, column, counts) in
            [("keys", "unserved_type", self.unserved), ("values", "uncopied_type", self.uncopied)]
        {
            let mut table = report.table(name, ["db", column, "keys", "example"]);
            for ((database, type_name), (count, example)) in counts {
                table.push([database.into(), type_name.into(), count.into(), example.into()]);
            }
        }
        let mut table = report.table("refused", ["db", "refused_key", "reason"]);
        for (database, key, reason) in self.named {
            table.push([database.into(), key.into(), reason.into()]);
        }
        drop(table);
        let mut table = report.table("commands", ["unserved_command", "calls"]);
        for (name, calls) in commands {
            table.push([name.into(), calls.into()]);
        }
        drop(table);
        report.list("obstacles", &self.obstacles);
        report.datum("streams", self.streams);
        report.datum("copied_keys", self.copied_keys);
        report.datum("refused_keys", refused);
        let verdict = if is_served {
            "Thalweg would serve every key, and every command in the server's statistics."
        } else {
            "Thalweg would not serve everything: see above."
        };
        let streams = counted(self.streams, "stream", "streams");
        let copied = counted(self.copied_keys, "key", "keys");
        report.sentence(&format!(
            "Found {streams}. `import` would copy {copied} of all types, and refuse {refused}."
        ));
        report.sentence(verdict);
        Verdict::damaged_if(!is_served)
    }
}

/// The commands that are not served, with their numbers of calls, the most used first.
fn unserved_commands(shards: &mut [Server]) -> Result<Vec<(String, u64)>, Failure> {
    let unserved = |(field, figures): (String, String)| {
        let name = field.strip_prefix("cmdstat_")?;
        let calls = figures.split(',').find_map(|it| it.strip_prefix("calls="))?;
        let is_served = SERVED.lines().any(|served| served == name);
        (!is_served).then_some((name.to_owned(), calls.parse::<u64>().ok()?))
    };
    let mut totals = BTreeMap::<String, u64>::new();
    for shard in shards {
        for (name, calls) in shard.info("commandstats")?.into_iter().filter_map(unserved) {
            let total = totals.entry(name).or_default();
            *total = total.saturating_add(calls);
        }
    }
    let mut commands = Vec::from_iter(totals);
    commands.sort_by_key(|(_, calls)| Reverse(*calls));
    Ok(commands)
}
