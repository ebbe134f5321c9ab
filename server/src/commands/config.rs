//! CONFIG.

use thalweg::glob;

use super::command::Command;
use super::context::Context;
use super::patterns;
use crate::config::{Config, Parameter, SETTINGS};
use crate::process::logging;
use crate::protocol::error::{CommandError, CommandResult, abridged};
use crate::protocol::spec::Flag::{self, Admin, Loading, NoScript, Stale};
use crate::protocol::spec::Search;
use crate::resp::Args;

const ADMIN: &[Flag] = &[Admin, NoScript, Loading, Stale];
const EVERY_NODE: &[&str] = &["request_policy:all_nodes", "response_policy:all_succeeded"];

pub const COMMANDS: &[Command] =
    &[Command::container("config", SUBCOMMANDS).docs("2.0.0", "", "Reads and changes settings.")];

const SUBCOMMANDS: &[Command] = &[
    Command::new("config|get", -3, get).long_reply().flags(ADMIN).docs(
        "2.0.0",
        "parameter [parameter ...]",
        "Shows the settings that match patterns.",
    ),
    Command::help("config|help", "5.0.0"),
    Command::new("config|resetstat", 2, reset_statistics).flags(ADMIN).tips(EVERY_NODE).docs(
        "2.0.0",
        "",
        "Sets the command and connection counters to zero.",
    ),
    Command::new("config|set", -4, set)
        .search(|_| Some(Search::Connections))
        .flags(ADMIN)
        .tips(EVERY_NODE)
        .docs(
            "2.0.0",
            "parameter value [parameter value ...]",
            "Changes settings, until a restart.",
        ),
];

fn get(ctx: &mut Context<'_>, args: Args<'_>) -> CommandResult {
    let mut found: Vec<(&[u8], Parameter)> = Vec::new();
    let mut others = Vec::from_iter(SETTINGS);
    for pattern in args.skip(2).iter() {
        let lower_case = patterns::checked(pattern)?.to_ascii_lowercase();
        for setting in others.extract_if(.., |it| glob::matches(&lower_case, it.name.as_bytes())) {
            // As in Redis, an exact name comes back in the client's own case.
            let name = setting.name.as_bytes();
            found.push((if lower_case == name { pattern } else { name }, Parameter::Own(setting)));
        }
        // An alias, or a setting that only Redis has, answers to its exact name alone. A pattern
        // so lists what has an effect.
        if let Some(parameter) = Parameter::find(pattern)
            && !found.iter().any(|(name, _)| name.eq_ignore_ascii_case(pattern))
        {
            found.push((pattern, parameter));
        }
    }
    let config = ctx.server.config_in_force();
    ctx.reply.map(found.len());
    for (name, setting) in found {
        ctx.reply.bulk(name);
        ctx.reply.bulk(setting.get(&config));
    }
    Ok(())
}

/// Changes all of the settings, or none.
fn set(ctx: &mut Context<'_>, args: Args<'_>) -> CommandResult {
    if !args.len().is_multiple_of(2) {
        return Err(CommandError::SYNTAX);
    }
    let mut changes: Vec<(Parameter, &[u8])> = Vec::new();
    for (name, value) in args.skip(2).pairs() {
        let setting = Parameter::find(name).ok_or_else(|| {
            let template = "ERR Unknown option or number of arguments for CONFIG SET - '{}'";
            CommandError::quoting(template, &[abridged(name)])
        })?;
        if !setting.is_live() {
            return Err(failure(setting, "can't set immutable config"));
        }
        if changes.iter().any(|(earlier, _)| earlier.name() == setting.name()) {
            return Err(failure(setting, "duplicate parameter"));
        }
        changes.push((setting, value));
    }
    // A reload may be under way, reading files.
    ctx.leave_network_thread()?;
    let server = ctx.server;
    server.config.update(|current| {
        let next = with_changes(current, &changes)?;
        if let Some(&(setting, _)) = changes.iter().find(|(it, _)| it.name() == "requirepass") {
            let password = next.requirepass.as_ref().map(|secret| secret.expose().as_bytes());
            let changed = server.users.set_default_password(password);
            changed.map_err(|error| failure(setting, &error.to_string()))?;
        }
        server.reconfigure(&next)?;
        Ok::<_, CommandError>(next)
    })?;
    let config = server.config.get();
    let names = changes.iter().map(|(setting, _)| setting.name());
    let (moot, changed): (Vec<_>, Vec<_>) = names.partition(|name| config.is_moot(name));
    if !changed.is_empty() {
        tracing::info!(settings = changed.join(","), "changed by CONFIG SET");
    }
    logging::note_moot(&moot);
    ctx.reply.ok();
    Ok(())
}

fn with_changes(current: &Config, changes: &[(Parameter, &[u8])]) -> CommandResult<Config> {
    let mut next = current.clone();
    for &(setting, value) in changes {
        let text =
            std::str::from_utf8(value).map_err(|_| failure(setting, "argument must be UTF-8"))?;
        setting.set(&mut next, text).map_err(|bad| failure(setting, &bad.problem))?;
        if let Some(problem) = next.fsync_conflict().or_else(|| next.schedule_conflict()) {
            return Err(failure(setting, &problem));
        }
    }
    Ok(next)
}

fn failure(setting: Parameter, problem: &str) -> CommandError {
    let name = setting.name();
    CommandError::formatted(format!(
        "ERR CONFIG SET failed (possibly related to argument '{name}') - {problem}"
    ))
}

fn reset_statistics(ctx: &mut Context<'_>, _: Args<'_>) -> CommandResult {
    ctx.server.reset_stats();
    ctx.reply.ok();
    Ok(())
}
