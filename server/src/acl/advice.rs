//! What to tell someone about the rules in a file: mistakes, and loopholes.

use super::command_rules::CommandList;
use super::password::PasswordHash;
use super::rule_error::{RuleError, UserError};
use super::user::User;
use crate::config::closest;
use crate::protocol::spec::Category;

/// The rule at `index`, unless it may be a secret.
pub(super) fn showable<'a>(rules: &[&'a [u8]], index: usize) -> Option<&'a str> {
    let starts = |rule: &[u8], signs: &[u8]| rule.first().is_some_and(|it| signs.contains(it));
    // A bad rule after a `>` may be the rest of a password that has a space in it.
    let follows_password = rules.get(index.wrapping_sub(1)).is_some_and(|it| starts(it, b"><"));
    let rule = rules.get(index).filter(|rule| starts(rule, b"+-~%&") && !follows_password)?;
    str::from_utf8(rule).ok()
}

/// Says which of `rules` is wrong, and the likely fix.
pub(super) fn explain(error: &UserError, rules: &[&[u8]], commands: &CommandList) -> String {
    let UserError::Rule { index, error } = *error else {
        return error.to_string();
    };
    let rule = showable(rules, index);
    let fix = match error {
        RuleError::UnknownName => {
            let categories = Category::ALL.iter().map(|it| format!("@{}", it.name()));
            let names: Vec<String> =
                commands.iter().map(|it| it.name.into()).chain(categories).collect();
            let name = rule.and_then(|rule| rule.get(1..)).map(str::to_ascii_lowercase);
            match name.and_then(|name| closest(&name, names.iter().map(String::as_str))) {
                Some(meant) => format!("; did you mean {meant:?}?"),
                None => "; ACL CAT lists the names".to_owned(),
            }
        }
        RuleError::Syntax => {
            "; rules look like ~orders:* %R~ticks:* &news +@stream -xtrim".to_owned()
        }
        _ => String::new(),
    };
    let shown = rule.map_or_else(|| format!("number {}", index + 1), |rule| format!("{rule:?}"));
    format!("rule {shown}: {error}{fix}")
}

/// The ways in which `rules`, which gave `user`, still allow something that they appear to forbid.
pub(super) fn loopholes(user: &User, rules: &[&[u8]], commands: &CommandList) -> Vec<&'static str> {
    let may_run = |name| user.may_run_named(name, commands);
    let has_rule = |test: fn(&[u8]) -> bool| rules.iter().any(|rule| test(rule));
    [
        (
            user.takes_any_password() && has_rule(|rule| matches!(rule, [b'>' | b'#', ..])),
            "takes any password: nopass undoes the passwords before it",
        ),
        (
            !user.takes_any_password() && user.accepts(&PasswordHash::of(b"")),
            "has an empty password",
        ),
        (
            has_rule(|rule| rule.eq_ignore_ascii_case(b"+@connection"))
                && may_run("client|kill")
                && !may_run("acl|setuser"),
            "can disconnect any client: +@connection includes CLIENT KILL, so follow it with \
             -@dangerous",
        ),
    ]
    .into_iter()
    .filter_map(|(applies, loophole)| applies.then_some(loophole))
    .collect()
}
