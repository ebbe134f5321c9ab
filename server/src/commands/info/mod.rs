//! The INFO command. A field of Redis's that would have no true value is left out.

mod following;
mod process;
mod replication;
mod report;
mod sections;
mod storage;

use report::InfoReport;

use super::command::Command;
use super::context::Context;
use crate::protocol::error::CommandResult;
use crate::protocol::spec::{Category, Flag, Search};
use crate::resp::Args;

pub const COMMANDS: &[Command] = &[Command::new("info", -1, info)
    .long_reply()
    .search(|args| wants(args, "Clients").then_some(Search::Connections))
    .flags(&[Flag::Loading, Flag::Stale])
    .category(Category::Dangerous)
    .tips(&["nondeterministic_output", "request_policy:all_shards", "response_policy:special"])
    .docs("1.0.0", "[section [section ...]]", "Reports the server's state and statistics.")];

type Section = fn(&mut InfoReport<'_>) -> CommandResult;

const SECTIONS: &[(&str, Section)] = &[
    ("Server", process::server),
    ("Clients", sections::clients),
    ("Memory", process::memory),
    ("Persistence", sections::persistence),
    ("Storage", storage::storage),
    ("Stats", sections::stats),
    ("Replication", replication::replication),
    ("CPU", process::cpu),
    ("Modules", |_| Ok(())),
    ("Commandstats", sections::commandstats),
    ("Errorstats", sections::errorstats),
    ("Cluster", sections::cluster),
    ("Keyspace", sections::keyspace),
];

fn wants(args: Args<'_>, section: &str) -> bool {
    let asks = |name: &str| (1..args.len()).any(|at| args.is(at, name));
    let wants_default = || args.len() == 1 || asks("default");
    asks("all")
        || asks("everything")
        || asks(section)
        || (section != "Commandstats" && wants_default())
}

fn info(ctx: &mut Context<'_>, args: Args<'_>) -> CommandResult {
    ctx.client.update_profile();
    let store = &ctx.server.store_stats(ctx.store);
    let text = String::new();
    let mut report = InfoReport { ctx, store, text };
    for &(name, section) in SECTIONS {
        if wants(args, name) {
            let gap = if report.text.is_empty() { "" } else { "\r\n" };
            report.text += &format!("{gap}# {name}\r\n");
            section(&mut report)?;
        }
    }
    let text = report.text;
    ctx.reply.text(text);
    Ok(())
}
