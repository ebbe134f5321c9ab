//! Takes the settings out of a command line, in Redis's grammar as well as the usual one.

use std::ffi::OsString;
use std::iter::Peekable;
use std::path::Path;

use super::bind::BindAddress;
use super::error::{ConfigError, Origin};
use super::parameter::Parameter;
use super::redis::{Directive, canonical_name, takes_several_words};
use super::values::Choice;

const HERE: Origin = Origin::CommandLine;

/// Returns the settings, and the arguments that are left: the file, the program's own options, and
/// mistakes.
///
/// A setting is `--name=value`, `--name value...`, or all of that in one argument, as lists of
/// arguments in YAML often have it.
pub(super) fn take_settings(
    arguments: impl IntoIterator<Item = OsString>,
) -> Result<(Vec<Directive>, Vec<OsString>), ConfigError> {
    let mut arguments = arguments.into_iter().peekable();
    let (mut settings, mut others) = (Vec::new(), Vec::from_iter(arguments.next()));
    while let Some(argument) = arguments.next_if(|it| it != "--") {
        let text = argument.to_string_lossy();
        let flag = text.strip_prefix("--").unwrap_or_default();
        let (name, rest) = flag.split_at(flag.find(['=', ' ']).unwrap_or(flag.len()));
        if !is_setting(name) {
            // An error about an unknown flag would repeat a value that is in the same argument.
            let has_words = rest.starts_with(' ');
            others.push(if has_words { format!("--{name}").into() } else { argument.clone() });
            continue;
        }
        argument.to_str().ok_or_else(|| not_utf8(name))?;
        let words = match rest.strip_prefix('=') {
            Some(value) => vec![value.to_owned()],
            None if rest.trim().is_empty() => take_words(&canonical_name(name), &mut arguments)?,
            None => Directive::split(&HERE, rest)?,
        };
        settings.push(Directive::new(HERE, name, words)?);
    }
    others.extend(arguments);
    Ok((settings, others))
}

fn is_setting(name: &str) -> bool {
    let name = canonical_name(name);
    Parameter::find(&name).is_some() || takes_several_words(&name) || name == "include"
}

fn take_words(
    name: &str,
    arguments: &mut Peekable<impl Iterator<Item = OsString>>,
) -> Result<Vec<String>, ConfigError> {
    let is_flag = |word: &OsString| {
        word.as_encoded_bytes().starts_with(b"--") || ["-c", "-h", "-V"].iter().any(|it| word == it)
    };
    if name == "read-only" {
        // It is also a switch, so the next word is its value only if it reads as one.
        let value = arguments.next_if(|it| it.to_str().is_some_and(|it| bool::parse(it).is_ok()));
        return Ok(vec![value.map_or("yes".into(), |it| it.to_string_lossy().into_owned())]);
    }
    let mut words = Vec::new();
    while let Some(word) = arguments.next_if(|it| !is_flag(it) && continues(name, &words, it)) {
        words.push(word.into_string().map_err(|_| not_utf8(name))?);
    }
    if words.is_empty() && !matches!(name, "save" | "sentinel") {
        return Err(HERE.error(format!("--{name} needs a value; see --help")));
    }
    // The rest of a password would be taken for the config file, and named in an error.
    if Parameter::find(name).is_some_and(Parameter::is_secret)
        && arguments.peek().is_some_and(|next| !is_flag(next) && !Path::new(next).exists())
    {
        return Err(HERE.error(format!("--{name} takes one value; quote one that has spaces")));
    }
    Ok(words)
}

/// Whether `word` is more of a value. If not, it is the config file, which may follow any flag.
fn continues(name: &str, words: &[String], word: &OsString) -> bool {
    let text = word.to_string_lossy();
    let is_other_argument = || text.starts_with('-') || Path::new(word).exists();
    match (name, words) {
        (_, []) => true,
        ("bind", _) => BindAddress::parse(&text).is_some() || !is_other_argument(),
        ("save", _) => text.parse::<u64>().is_ok() || !is_other_argument(),
        ("replicaof", _) => matches!(words, [host] if !host.contains(' ')),
        _ => takes_several_words(name),
    }
}

fn not_utf8(name: &str) -> ConfigError {
    HERE.error(format!("the value of --{name} is not UTF-8"))
}
