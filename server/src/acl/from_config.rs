//! The users that a configuration asks for.

use std::collections::BTreeMap;

use super::command_rules::CommandList;
use super::password::PasswordHash;
use super::rule_error::{RuleError, UserError};
use super::user::User;
use crate::config::{Config, ConfigError, UserConfig};

/// The user of a connection that has not named one.
pub const DEFAULT_USER: &[u8] = b"default";

/// A configuration's users, checked and ready to be put in force.
#[derive(Clone)]
pub struct ConfiguredUsers {
    /// The users that have a `[[user]]` table.
    pub(super) listed: BTreeMap<Vec<u8>, User>,
    /// The default user, listed or not.
    pub(super) default: User,
    /// Whether the default user must never be usable without a password.
    pub(super) is_protected: bool,
}

impl ConfiguredUsers {
    pub fn from_config(config: &Config, commands: &CommandList) -> Result<Self, ConfigError> {
        let password = config.requirepass.as_ref().map(|secret| secret.expose().as_bytes());
        let mut listed = BTreeMap::new();
        for given in &config.users {
            let name = given.name.as_bytes();
            let mut user = compile(given, commands)?;
            if name == DEFAULT_USER && password.is_some() {
                user.set_password(password);
            }
            let problem = |text| given.origin.error(format!("user {:?} {text}", given.name));
            if user.is_locked_out() {
                return Err(problem(
                    "has no password; add password, password-file or the rule nopass",
                ));
            }
            if listed.insert(name.to_vec(), user).is_some() {
                return Err(problem("is given twice; join the two"));
            }
        }
        let default = match listed.get(DEFAULT_USER) {
            Some(user) => user.clone(),
            // Listing users would protect nothing if anyone could still be the default one.
            None if password.is_none() && !listed.is_empty() => User::default(),
            None => {
                let mut user = User::default()
                    .with_rules(&["on", "~*", "&*", "+@all"], commands)
                    .map_err(|error| ConfigError::Conflict(error.to_string()))?;
                user.set_password(password);
                user
            }
        };
        let is_protected = config.protected_mode && config.is_exposed();
        if is_protected && default.is_open() {
            return Err(ConfigError::Conflict(format!(
                "refusing to serve {} without a password: set --requirepass-file, list users in \
                 the config file, or pass --protected-mode no",
                config.bind
            )));
        }
        Ok(Self { listed, default, is_protected })
    }

    /// Warnings about rules that are valid, but that still allow something they appear to forbid.
    pub fn loopholes(&self, config: &Config, commands: &CommandList) -> Vec<String> {
        let mut found = Vec::new();
        if self.default.is_open() && self.listed.keys().any(|name| name != DEFAULT_USER) {
            found.push(
                "the default user is nopass, so clients need not sign in as any other".into(),
            );
        }
        for given in &config.users {
            let Some(user) = self.listed.get(given.name.as_bytes()) else { continue };
            let mut note =
                |text| found.push(format!("{}: user {:?} {text}", given.rules_origin, given.name));
            let may_run = |name| {
                commands.iter().position(|it| it.name == name).is_some_and(|id| user.may_run(id))
            };
            let has_rule = |test: fn(&str) -> bool| given.rules.iter().any(|it| test(it.expose()));
            if user.takes_any_password() {
                if has_rule(|rule| rule.starts_with(['>', '#'])) {
                    note("takes any password: nopass undoes the passwords before it");
                }
            } else if user.accepts(&PasswordHash::of(b"")) {
                note("has an empty password");
            }
            if has_rule(|rule| rule.eq_ignore_ascii_case("+@connection"))
                && may_run("client|kill")
                && !may_run("acl|setuser")
            {
                note(
                    "can disconnect any client: +@connection includes CLIENT KILL, so follow it with -@dangerous",
                );
            }
        }
        found
    }

    /// Each listed user's name and rules, without its passwords.
    pub fn rights(&self) -> impl Iterator<Item = (String, String)> {
        let text = |bytes: &[u8]| String::from_utf8_lossy(bytes).into_owned();
        self.listed.iter().map(move |(name, user)| (text(name), text(&user.describe_rights())))
    }
}

fn compile(given: &UserConfig, commands: &CommandList) -> Result<User, ConfigError> {
    let rules: Vec<&str> = given.rules.iter().map(|rule| rule.expose()).collect();
    let user = User::default().with_rules(&["on"], commands);
    let mut user = user.and_then(|user| user.with_rules(&rules, commands)).map_err(|error| {
        given.rules_origin.error(format!(
            "user {:?}: {}",
            given.name,
            explain(&error, &rules, commands)
        ))
    })?;
    if let Some(password) = &given.password {
        user.add_password(PasswordHash::of(password.expose().as_bytes()));
    }
    Ok(user)
}

fn explain(error: &UserError, rules: &[&str], commands: &CommandList) -> String {
    let UserError::Rule { index, error } = *error else {
        return error.to_string();
    };
    let rule = rules.get(index).copied().unwrap_or_default();
    // A bad rule after a `>` may be the rest of a password that has a space in it.
    let may_be_secret = !rule.starts_with(['+', '-', '~', '%', '&'])
        || rules.get(index.wrapping_sub(1)).is_some_and(|before| before.starts_with(['>', '<']));
    let shown = if may_be_secret { format!("number {}", index + 1) } else { format!("{rule:?}") };
    let fix = match error {
        RuleError::UnknownName => {
            let categories =
                crate::protocol::spec::Category::ALL.iter().map(|it| format!("@{}", it.name()));
            let names: Vec<String> =
                commands.iter().map(|it| it.name.into()).chain(categories).collect();
            let name = rule.get(1..).unwrap_or_default().to_ascii_lowercase();
            match crate::config::closest(&name, names.iter().map(String::as_str)) {
                Some(meant) if !may_be_secret => format!("; did you mean {meant:?}?"),
                _ => "; ACL CAT lists the names".to_owned(),
            }
        }
        RuleError::Syntax => {
            "; rules look like ~orders:* %R~ticks:* &news +@stream -xtrim".to_owned()
        }
        _ => String::new(),
    };
    format!("rule {shown}: {error}{fix}")
}
