//! Turns directives into values of settings.

use std::collections::HashSet;
use std::path::{Path, PathBuf};

use super::directive::Directive;
use super::{RedisConfig, Rename, UserLine, output_buffers};
use crate::config::error::{ConfigError, closest};
use crate::config::parameter::{GivenValue, Parameter};
use crate::config::values::{Choice, Secret};

/// The modules that the configuration shipped with Redis 8 loads.
const BUNDLED_MODULES: [&str; 4] = ["redisbloom", "redisearch", "rejson", "redistimeseries"];

/// The values that count, in their order. What is no setting's value goes into `redis`.
pub(in crate::config) fn translate(
    directives: &[Directive],
    redis: &mut RedisConfig,
) -> Result<Vec<GivenValue>, ConfigError> {
    let dir = directives.iter().rfind(|it| it.name == "dir").map(Directive::value).transpose()?;
    let dir = PathBuf::from(dir.unwrap_or_default());
    let (mut values, mut modules) = (Vec::new(), Vec::new());
    for directive in directives {
        match directive.name.as_str() {
            "user" => redis.users.push(user(directive)),
            "rename-command" => redis.renames.push(rename(directive)?),
            "loadmodule" => modules.push(directive),
            _ => values.extend(value(directive, &dir)?),
        }
    }
    check_modules(&modules)?;
    redis.bundled_modules = modules.first().map(|it| it.origin.clone());
    redis.working_dir = directives.iter().any(Directive::is_in_file).then_some(dir);
    let mut values = last_of_each(values)?;
    drop_unused_appendfsync(&mut values, redis);
    Ok(values)
}

fn value(directive: &Directive, dir: &Path) -> Result<Option<GivenValue>, ConfigError> {
    let parameter = Parameter::find(&directive.name).ok_or_else(|| unknown(directive))?;
    let mut text = directive.value()?;
    if let Parameter::Own(setting) = parameter
        && directive.is_in_file()
    {
        let is_zero = text.trim().parse() == Ok(0u32);
        match setting.placeholder {
            "PORT" if is_zero => text = "off".into(),
            // Redis's way to give no mode.
            _ if is_zero && setting.name == "unixsocketperm" => return Ok(None),
            "FILE" | "PATH" | "DIR" if setting.name != "dir" && !text.is_empty() => {
                text = dir.join(text).display().to_string();
            }
            _ => {}
        }
    }
    Ok(Some(GivenValue { parameter, text, origin: directive.origin.clone() }))
}

/// A stray word may be part of a password, so a name is repeated only if it looks like one.
fn unknown(directive: &Directive) -> ConfigError {
    let name = &directive.name;
    let is_plain = name.bytes().all(|it| it.is_ascii_alphanumeric() || b"-_.".contains(&it));
    let names = Parameter::names().chain(["user", "include", "rename-command"]);
    let problem = if !is_plain || directive.words.is_empty() {
        "this is not a setting; write a name, a plain space and a value, or start it with #".into()
    } else if let Some(meant) = closest(name, names) {
        format!("unknown setting {name:?}; did you mean {meant:?}?")
    } else {
        format!("unknown setting {name:?}; remove it, or see --help for the names")
    };
    directive.origin.error(problem)
}

/// As in Redis the last value counts, so an earlier one is not judged: a service unit overrides
/// `daemonize yes` in that way. But whoever repeats one of our lists means to add to it.
fn last_of_each(values: Vec<GivenValue>) -> Result<Vec<GivenValue>, ConfigError> {
    let (mut kept, mut seen) = (Vec::new(), HashSet::new());
    let mut lists = HashSet::new();
    for value in values.into_iter().rev() {
        let name = value.parameter.name();
        if value.parameter.is_list() && !lists.insert((name, value.is_flag())) {
            let dashes = if value.is_flag() { "--" } else { "" };
            let problem = "is given twice; give it once, with commas in its list";
            return Err(value.origin.error(format!("{dashes}{name} {problem}")));
        }
        // Each of these lines may be about another class.
        if seen.insert(name) || name == output_buffers::NAME {
            kept.push(value);
        }
    }
    kept.reverse();
    Ok(kept)
}

/// Redis's stock files have `appendfsync everysec` beside `appendonly no`, where it does nothing.
/// No one chose it, so it must not weaken durability here.
fn drop_unused_appendfsync(values: &mut Vec<GivenValue>, redis: &mut RedisConfig) {
    let is = |value: &GivenValue, name| value.parameter.name() == name;
    if values.iter().any(|it| is(it, "appendonly") && bool::parse(&it.text) == Ok(false)) {
        for value in values.extract_if(.., |it| is(it, "appendfsync") && !it.is_flag()) {
            redis.moot.insert("appendfsync", value.text);
        }
    }
}

fn user(directive: &Directive) -> UserLine {
    let words = directive.words.iter().map(Secret::new).collect();
    UserLine { origin: directive.origin.clone(), words }
}

fn rename(directive: &Directive) -> Result<Rename, ConfigError> {
    let origin = directive.origin.clone();
    let [command, new_name] = &directive.words[..] else {
        return Err(origin.error("rename-command takes a command and \"\", which disables it"));
    };
    Ok(Rename { origin, command: command.to_ascii_lowercase(), disables: new_name.is_empty() })
}

/// Whoever loads a module needs it, unless the lines are just those that came with Redis.
fn check_modules(modules: &[&Directive]) -> Result<(), ConfigError> {
    let is = |module: &Directive, name: &str| {
        module.words.first().and_then(|path| Path::new(path).file_stem()) == Some(name.as_ref())
    };
    let has_bundle = BUNDLED_MODULES.iter().all(|name| modules.iter().any(|it| is(it, name)));
    let is_stock = |module| has_bundle && BUNDLED_MODULES.iter().any(|name| is(module, name));
    match modules.iter().find(|module| !is_stock(module)) {
        Some(module) => Err(module.origin.error(
            "loadmodule: modules are not supported; keep the data that needs one in Redis, and \
             remove this",
        )),
        None => Ok(()),
    }
}
