//! One set of commands, keys and channels: a user's own, or one of its selectors.

use super::command_rules::{CommandList, CommandRules};
use super::patterns::{Access, Patterns};
use super::rule_error::RuleError;
use crate::protocol::spec::{Channels, Flag, Spec};
use crate::resp::Args;

/// What a user lacks to run a command. The variants are in the order of the checks, so a greater
/// one means that more checks passed.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Denial<'a> {
    Command,
    Key(&'a [u8]),
    Channel(&'a [u8]),
}

#[derive(Clone, Default, PartialEq, Eq)]
pub struct Permissions {
    commands: CommandRules,
    keys: Patterns,
    channels: Patterns,
}

impl Permissions {
    pub(super) fn new(all_channels: bool) -> Self {
        let channels = if all_channels { Patterns::ALL } else { Patterns::default() };
        Self { channels, ..Self::default() }
    }

    pub(super) fn apply(&mut self, rule: &[u8], commands: &CommandList) -> Result<(), RuleError> {
        let all_keys = RuleError::PatternAfterAll("keys", "patterns");
        let all_channels = RuleError::PatternAfterAll("channels", "channels");
        match (rule.to_ascii_lowercase().as_slice(), rule) {
            (b"allkeys", _) => self.keys = Patterns::ALL,
            (b"resetkeys", _) => self.keys = Patterns::default(),
            (b"allchannels", _) => self.channels = Patterns::ALL,
            (b"resetchannels", _) => self.channels = Patterns::default(),
            (b"allcommands", _) => self.commands.set(b"@all", true, commands)?,
            (b"nocommands", _) => self.commands.set(b"@all", false, commands)?,
            // Valkey saves this for every user that is not limited to some databases.
            (b"alldbs", _) => {}
            (b"resetdbs" | [b'd', b'b', b'=', ..], _) => return Err(RuleError::Databases),
            (_, [b'+', name @ ..]) => self.commands.set(name, true, commands)?,
            (_, [b'-', name @ ..]) => self.commands.set(name, false, commands)?,
            (_, [b'&', glob @ ..]) => self.channels.add(glob, Access::FULL, all_channels)?,
            (_, [b'~', glob @ ..]) => self.keys.add(glob, Access::FULL, all_keys)?,
            (_, [b'%', rest @ ..]) => {
                let tilde = memchr::memchr(b'~', rest).ok_or(RuleError::Syntax)?;
                self.keys.add(&rest[tilde + 1..], Access::parse(&rest[..tilde])?, all_keys)?;
            }
            _ => return Err(RuleError::Syntax),
        }
        Ok(())
    }

    #[inline]
    pub(super) fn check<'a>(
        &self,
        spec: &Spec,
        id: usize,
        args: Args<'a>,
    ) -> Result<(), Denial<'a>> {
        if !self.commands.allows(id)
            && !spec.has(Flag::NoAuth)
            && !self.commands.allows_with(id, args.at(1))
        {
            return Err(Denial::Command);
        }
        if !self.keys.allows_all() {
            for (key, usage) in spec.keys_in(args) {
                let needed = Access { read: usage.needs_read(), write: usage.needs_write() };
                if !self.keys.allows(key, needed) {
                    return Err(Denial::Key(key));
                }
            }
        }
        let channels = match spec.channels {
            Channels::None => return Ok(()),
            Channels::First => args.skip(1).take(1),
            Channels::All | Channels::Patterns => args.skip(1),
        };
        let are_patterns = spec.channels == Channels::Patterns;
        let refused = channels.iter().find(|name| !self.allows_channel(name, are_patterns));
        refused.map_or(Ok(()), |channel| Err(Denial::Channel(channel)))
    }

    pub(super) fn allows_command(&self, id: usize) -> bool {
        self.commands.allows(id)
    }

    pub(super) fn allows_key(&self, key: &[u8], needed: Access) -> bool {
        self.keys.allows(key, needed)
    }

    pub(super) fn allows_reading_all_keys(&self) -> bool {
        self.keys.allows_reading_all()
    }

    pub(super) fn key_globs(&self, needed: Access) -> impl Iterator<Item = &[u8]> {
        self.keys.globs(needed)
    }

    fn allows_channel(&self, name: &[u8], is_pattern: bool) -> bool {
        if is_pattern {
            self.channels.allows_pattern(name)
        } else {
            self.channels.allows(name, Access::ANY)
        }
    }

    /// The three parts as ACL GETUSER names and words them.
    pub fn fields(&self) -> [(&'static str, Vec<u8>); 3] {
        [
            ("commands", self.commands.describe().into_bytes()),
            ("keys", self.keys.rules(b'~').join(&b' ')),
            ("channels", self.channels.rules(b'&').join(&b' ')),
        ]
    }

    /// Rules that give these permissions, as ACL LIST words them.
    pub(super) fn describe(&self) -> Vec<u8> {
        let mut rules = self.keys.rules(b'~');
        if !self.channels.allows_all() {
            rules.push(b"resetchannels".to_vec());
        }
        rules.extend(self.channels.rules(b'&'));
        rules.push(self.commands.describe().into_bytes());
        rules.join(&b' ')
    }
}
