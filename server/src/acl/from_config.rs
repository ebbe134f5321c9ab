//! The users that a configuration asks for.

use std::collections::BTreeMap;

use super::command_rules::CommandList;
use super::listing::{Listing, label};
use super::password::PasswordHash;
use super::user::{RuleContext, User};
use crate::config::{Config, ConfigError, Origin, Secret};

/// The user of a connection that has not named one.
pub const DEFAULT_USER: &[u8] = b"default";

/// A configuration's users, checked and ready to be put in force.
#[derive(Clone)]
pub struct ConfiguredUsers {
    pub(super) listed: BTreeMap<Vec<u8>, User>,
    /// The default user, listed or not.
    pub(super) default: User,
    /// Whether the default user must never be usable without a password.
    pub(super) is_protected: bool,
    pub(super) requirepass: Option<Secret>,
    warnings: Vec<String>,
}

impl ConfiguredUsers {
    pub fn from_config(config: &Config, commands: &CommandList) -> Result<Self, ConfigError> {
        let context = RuleContext::new(config, commands);
        let listing = Listing::of(config, context).map_err(|mistake| mistake.error)?;
        Self::from_listing(listing, config, context)
    }

    pub(super) fn from_listing(
        Listing { users, mut warnings }: Listing,
        config: &Config,
        context: RuleContext<'_>,
    ) -> Result<Self, ConfigError> {
        let password = config.requirepass.as_ref().map(|secret| secret.expose().as_bytes());
        let has_tables = !config.users.is_empty();
        let mut listed = BTreeMap::new();
        for (name, (mut user, origin)) in users {
            match password.filter(|_| name == DEFAULT_USER) {
                Some(_) if has_tables => user.set_password(password),
                Some(password) => require_password(&mut user, password, &origin, &mut warnings)?,
                None => {}
            }
            // Redis saves such users, so only a table is held to this.
            if has_tables && user.is_locked_out() {
                let fix = "add password, password-file or the rule nopass";
                return Err(origin.error(format!("{} has no password; {fix}", label(&name))));
            }
            listed.insert(name, user);
        }
        let default = match listed.get(DEFAULT_USER) {
            Some(user) => user.clone(),
            // Listing users would protect nothing if anyone could still be the default one. Redis's
            // own ways to list them leave it on, and its clients may depend on that.
            None if password.is_none() && has_tables => User::default(),
            None => {
                let mut user = User::default()
                    .with_rules(&["on", "~*", "&*", "+@all"], context)
                    .map_err(|error| ConfigError::Conflict(error.to_string()))?;
                user.set_password(password);
                user
            }
        };
        let is_protected = config.protected_mode && config.is_exposed();
        if is_protected && default.is_open() {
            let with_users = if config.has_redis_users() {
                "give the default user a password or turn it off"
            } else {
                "list users in the config file"
            };
            return Err(ConfigError::Conflict(format!(
                "refusing to serve {} without a password: set --requirepass-file, {with_users}, or \
                 pass --protected-mode no",
                config.bind
            )));
        }
        if default.is_open() && listed.keys().any(|name| name != DEFAULT_USER) {
            let text = "the default user is nopass, so clients need not sign in as any other";
            warnings.insert(0, text.into());
        }
        let requirepass = config.requirepass.clone();
        Ok(Self { listed, default, is_protected, requirepass, warnings })
    }

    /// Warnings about rules that are valid, but that still allow something they appear to forbid.
    pub fn loopholes(&self) -> &[String] {
        &self.warnings
    }

    /// Each listed user's name and rules, without its passwords.
    pub fn rights(&self) -> impl Iterator<Item = (String, String)> {
        let text = |bytes: &[u8]| String::from_utf8_lossy(bytes).into_owned();
        self.listed.iter().map(move |(name, user)| (text(name), text(&user.describe_rights())))
    }
}

/// Redis ignores `requirepass` once the default user is listed, even as `nopass`. Here it counts,
/// or else is refused.
fn require_password(
    default: &mut User,
    password: &[u8],
    origin: &Origin,
    warnings: &mut Vec<String>,
) -> Result<(), ConfigError> {
    if default.is_open() {
        warnings
            .push(format!("{origin}: the default user is nopass, but requirepass overrides that"));
    }
    if default.password_hashes().len() == 0 {
        default.set_password(Some(password));
    } else if !default.clone().switched_on().accepts(&PasswordHash::of(password)) {
        return Err(origin.error(
            "requirepass is not a password that the default user has here; remove one of the two",
        ));
    }
    Ok(())
}
