//! One user's passwords and permissions.

use std::iter;

use super::command_rules::CommandList;
use super::password::PasswordHash;
use super::patterns::Access;
use super::permissions::{Denial, Permissions};
use super::rule_error::{RuleError, UserError};
use crate::config::Config;
use crate::protocol::spec::Spec;
use crate::resp::Args;

/// A user's passwords are limited because every sign-in and every password rule compares with all
/// of them.
const MAX_PASSWORDS: usize = 1024;

/// What the meaning of rules depends on.
#[derive(Clone, Copy)]
pub(super) struct RuleContext<'a> {
    pub commands: &'a CommandList,
    /// Whether a new user or selector starts with every channel.
    all_channels: bool,
}

impl<'a> RuleContext<'a> {
    pub fn new(config: &Config, commands: &'a CommandList) -> Self {
        Self { commands, all_channels: config.acl_all_channels }
    }
}

pub(super) fn check_name(name: &[u8]) -> Result<(), UserError> {
    let has_space = name.iter().any(|byte| byte.is_ascii_whitespace() || *byte == 0);
    if has_space { Err(UserError::BadName) } else { Ok(()) }
}

/// A new user is off and may do nothing.
#[derive(Clone, Default, PartialEq, Eq)]
pub struct User {
    enabled: bool,
    any_password: bool,
    /// RESTORE checks every payload, so this is kept only to be shown again.
    skip_sanitize_payload: bool,
    passwords: Vec<PasswordHash>,
    permissions: Permissions,
    selectors: Vec<Permissions>,
}

impl User {
    pub(super) fn new(context: RuleContext<'_>) -> Self {
        Self { permissions: Permissions::new(context.all_channels), ..Self::default() }
    }

    pub(super) fn switched_on(self) -> Self {
        Self { enabled: true, ..self }
    }

    /// This user after `rules`. A selector may be one rule or be spread over several.
    pub(super) fn with_rules(
        mut self,
        rules: &[impl AsRef<[u8]>],
        context: RuleContext<'_>,
    ) -> Result<Self, UserError> {
        let mut rules = rules.iter().map(AsRef::as_ref).enumerate();
        while let Some((index, rule)) = rules.next() {
            let refuse = |error| UserError::Rule { index, error };
            let mut rule = rule.to_vec();
            while rule.starts_with(b"(") && !rule.ends_with(b")") {
                let (_, more) = rules.next().ok_or(refuse(RuleError::OpenSelector))?;
                rule.push(b' ');
                rule.extend(more);
            }
            self.apply(&rule, context).map_err(refuse)?;
        }
        Ok(self)
    }

    fn apply(&mut self, rule: &[u8], context: RuleContext<'_>) -> Result<(), RuleError> {
        match (rule.to_ascii_lowercase().as_slice(), rule) {
            (b"", _) => {}
            (b"on", _) => self.enabled = true,
            (b"off", _) => self.enabled = false,
            (b"nopass", _) => self.set_password(None),
            (b"resetpass", _) => (self.any_password, self.passwords) = (false, Vec::new()),
            (b"sanitize-payload", _) => self.skip_sanitize_payload = false,
            (b"skip-sanitize-payload", _) => self.skip_sanitize_payload = true,
            (b"clearselectors", _) => self.selectors.clear(),
            (b"reset", _) => *self = Self::new(context),
            (_, [b'>' | b'#', ..]) if self.passwords.len() >= MAX_PASSWORDS => {
                return Err(RuleError::TooManyPasswords(MAX_PASSWORDS));
            }
            (_, [b'>', password @ ..]) => self.add_password(PasswordHash::of(password)),
            (_, [b'#', hex @ ..]) => self.add_password(PasswordHash::from_hex(hex)?),
            (_, [b'<', password @ ..]) => self.remove_password(PasswordHash::of(password))?,
            (_, [b'!', hex @ ..]) => self.remove_password(PasswordHash::from_hex(hex)?)?,
            (_, [b'(', rules @ .., b')']) => {
                let mut selector = Permissions::new(context.all_channels);
                for rule in rules.split(u8::is_ascii_whitespace).filter(|rule| !rule.is_empty()) {
                    selector.apply(rule, context.commands)?;
                }
                self.selectors.push(selector);
            }
            _ => self.permissions.apply(rule, context.commands)?,
        }
        Ok(())
    }

    /// Makes `password` the only one, or with `None` accepts any password.
    pub(super) fn set_password(&mut self, password: Option<&[u8]>) {
        self.any_password = password.is_none();
        self.passwords = password.map(PasswordHash::of).into_iter().collect();
    }

    pub(super) fn add_password(&mut self, hash: PasswordHash) {
        self.any_password = false;
        if !self.passwords.contains(&hash) {
            self.passwords.push(hash);
        }
    }

    fn remove_password(&mut self, hash: PasswordHash) -> Result<(), RuleError> {
        let place = self.passwords.iter().position(|known| *known == hash);
        self.passwords.remove(place.ok_or(RuleError::NoSuchPassword)?);
        Ok(())
    }

    pub fn accepts(&self, password: &PasswordHash) -> bool {
        (password.is_among(&self.passwords) | self.any_password) & self.enabled
    }

    /// As [`accepts`](Self::accepts), for a password that only `is_it` can recognize.
    pub fn accepts_one(&self, is_it: impl Fn(&PasswordHash) -> bool) -> bool {
        self.enabled && (self.any_password || self.passwords.iter().any(is_it))
    }

    /// Whether a sign-in that this user accepts may be one that `next` refuses.
    pub(super) fn loses_access_in(&self, next: &Self) -> bool {
        let keeps_all = next.any_password
            || (!self.any_password && next.passwords.starts_with(&self.passwords));
        self.enabled && !(next.enabled && keeps_all)
    }

    pub fn takes_any_password(&self) -> bool {
        self.any_password
    }

    /// Whether anyone can sign in as this user, with no password.
    pub fn is_open(&self) -> bool {
        self.enabled && self.any_password
    }

    /// Whether the user is on, and yet no password can work.
    pub(super) fn is_locked_out(&self) -> bool {
        self.enabled && !self.any_password && self.passwords.is_empty()
    }

    /// Passes if the user's own permissions, or one selector, allow the whole command.
    #[inline]
    pub fn check<'a>(&self, spec: &Spec, id: usize, args: Args<'a>) -> Result<(), Denial<'a>> {
        let Err(mut furthest) = self.permissions.check(spec, id, args) else {
            return Ok(());
        };
        for selector in &self.selectors {
            match selector.check(spec, id, args) {
                Ok(()) => return Ok(()),
                Err(denial) => furthest = furthest.max(denial),
            }
        }
        Err(furthest)
    }

    /// Whether the same permissions allow the whole command and reading any key. A command needs
    /// that if it finds the names of keys in the data.
    pub fn may_run_on_any_key(&self, spec: &Spec, id: usize, args: Args<'_>) -> bool {
        self.all_permissions()
            .any(|it| it.allows_reading_all_keys() && it.check(spec, id, args).is_ok())
    }

    /// Whether the same permissions allow the whole command and writing to `key`, which the
    /// command has found in the data.
    pub fn may_run_and_write(&self, spec: &Spec, id: usize, args: Args<'_>, key: &[u8]) -> bool {
        self.all_permissions()
            .any(|it| it.allows_key(key, Access::WRITE) && it.check(spec, id, args).is_ok())
    }

    /// Whether the user may run the command with this ID on at least some keys.
    pub fn may_run(&self, id: usize) -> bool {
        self.all_permissions().any(|it| it.allows_command(id))
    }

    pub fn may_run_named(&self, name: &str, commands: &CommandList) -> bool {
        commands.iter().position(|spec| spec.name == name).is_some_and(|id| self.may_run(id))
    }

    /// Whether any of the user's key patterns covers `key`.
    pub fn may_see_key(&self, key: &[u8]) -> bool {
        self.all_permissions().any(|it| it.allows_key(key, Access::ANY))
    }

    /// Whether the user may read `key` with the command that has this ID.
    pub fn may_read(&self, id: usize, key: &[u8]) -> bool {
        self.all_permissions().any(|it| it.allows_command(id) && it.allows_key(key, Access::READ))
    }

    /// The patterns of the keys that the user may read with the command that has this ID.
    pub fn readable_globs(&self, id: usize) -> impl Iterator<Item = &[u8]> {
        let allowing = self.all_permissions().filter(move |it| it.allows_command(id));
        allowing.flat_map(|it| it.key_globs(Access::READ))
    }

    fn all_permissions(&self) -> impl Iterator<Item = &Permissions> {
        iter::once(&self.permissions).chain(&self.selectors)
    }

    pub fn permissions(&self) -> &Permissions {
        &self.permissions
    }

    pub fn selectors(&self) -> &[Permissions] {
        &self.selectors
    }

    pub fn flags(&self) -> Vec<&'static str> {
        let mut flags = vec![if self.enabled { "on" } else { "off" }];
        flags.extend(self.any_password.then_some("nopass"));
        flags.push(if self.skip_sanitize_payload {
            "skip-sanitize-payload"
        } else {
            "sanitize-payload"
        });
        flags
    }

    pub fn password_hashes(&self) -> impl ExactSizeIterator<Item = String> {
        self.passwords.iter().map(ToString::to_string)
    }

    /// Rules that give this user, as ACL LIST words them.
    pub fn describe(&self) -> Vec<u8> {
        let mut rules: Vec<Vec<u8>> = self.flags().into_iter().map(Vec::from).collect();
        rules.extend(self.password_hashes().map(|hash| format!("#{hash}").into_bytes()));
        rules.push(self.describe_rights());
        rules.join(&b' ')
    }

    pub(super) fn describe_rights(&self) -> Vec<u8> {
        let mut rules = vec![self.permissions.describe()];
        rules.extend(self.selectors.iter().map(|it| [b"(", &it.describe()[..], b")"].concat()));
        rules.join(&b' ')
    }
}
