//! The `+command` and `-@category` rules.

use std::collections::BTreeSet;

use super::redis_names::{has_subcommands, is_redis_category, is_redis_command};
use super::rule_error::RuleError;
use crate::protocol::spec::{Category, Spec};

/// Every command and subcommand. A command's place in the list is its ID.
pub type CommandList = [&'static Spec];

/// Each new rule is compared with all that are kept. Only rules on first arguments and on modules'
/// commands, whose names are open-ended, can come to this many.
const MAX_RULES: usize = 1024;

#[derive(Clone, Default, PartialEq, Eq)]
pub struct CommandRules {
    /// Whether each command is allowed, by command ID. An ID past the end is refused.
    allowed: Vec<bool>,
    /// Command IDs, each with a first argument that allows it, as in `+select|0`.
    first_arguments: BTreeSet<(usize, String)>,
    starts_from_all: bool,
    /// The rules since the last `+@all` or `-@all`, kept to be shown again.
    rules: Vec<(bool, String)>,
}

impl CommandRules {
    #[inline]
    pub fn allows(&self, id: usize) -> bool {
        self.allowed.get(id).copied().unwrap_or(false)
    }

    /// Whether a command that is not allowed as a whole is allowed with this first argument.
    #[cold]
    pub fn allows_with(&self, id: usize, first_argument: &[u8]) -> bool {
        let mut rules = self.first_arguments.iter();
        rules.any(|rule| rule.0 == id && rule.1.as_bytes().eq_ignore_ascii_case(first_argument))
    }

    /// Allows or refuses `name`: a command, a `command|subcommand` or a `@category`.
    pub fn set(
        &mut self,
        name: &[u8],
        allow: bool,
        commands: &CommandList,
    ) -> Result<(), RuleError> {
        let name = str::from_utf8(name).or(Err(RuleError::UnknownName))?.to_ascii_lowercase();
        if name == "@all" {
            let allowed = vec![allow; commands.len()];
            *self = Self { allowed, starts_from_all: allow, ..Self::default() };
            return Ok(());
        }
        let category_name = name.strip_prefix('@');
        let category = Category::ALL.iter().find(|it| Some(it.name()) == category_name);
        let is_named = |spec: &Spec| match category {
            Some(category) => spec.is_in(*category),
            None => is_or_is_under(spec.name, &name),
        };
        if category.is_some() || commands.iter().any(|spec| is_named(spec)) {
            self.allowed.resize(commands.len(), false);
            for (allowed, spec) in self.allowed.iter_mut().zip(commands) {
                if is_named(spec) {
                    *allowed = allow;
                }
            }
            self.first_arguments.retain(|(id, _)| !is_named(commands[*id]));
        } else if !category_name.is_some_and(is_redis_category) && !is_redis_command(&name) {
            let parts = name.rsplit_once('|').filter(|_| allow);
            let (command, argument) = parts.ok_or(RuleError::UnknownName)?;
            self.allow_first_argument(command, argument, commands)?;
        }
        self.rules.retain(|(_, earlier)| !is_or_is_under(earlier, &name));
        if self.rules.len() == MAX_RULES {
            return Err(RuleError::TooManyRules(MAX_RULES));
        }
        self.rules.push((allow, name));
        Ok(())
    }

    fn allow_first_argument(
        &mut self,
        command: &str,
        argument: &str,
        commands: &CommandList,
    ) -> Result<(), RuleError> {
        let id = commands.iter().position(|spec| spec.name == command);
        let is_container = has_subcommands(command)
            || commands.iter().any(|it| it.name != command && is_or_is_under(it.name, command));
        if is_container || (id.is_none() && !is_redis_command(command)) {
            return Err(RuleError::UnknownName);
        } else if command.contains('|') {
            return Err(RuleError::ArgumentOfSubcommand);
        } else if argument.is_empty() || argument.contains(|it: char| it <= ' ') {
            return Err(RuleError::Syntax);
        }
        self.first_arguments.extend(id.map(|id| (id, argument.to_owned())));
        Ok(())
    }

    pub fn describe(&self) -> String {
        let sign = |allow| if allow { '+' } else { '-' };
        let rules = self.rules.iter().map(|(allow, name)| format!(" {}{name}", sign(*allow)));
        format!("{}@all{}", sign(self.starts_from_all), rules.collect::<String>())
    }
}

/// Whether `name` is `command` or one of its subcommands.
fn is_or_is_under(name: &str, command: &str) -> bool {
    name.strip_prefix(command).is_some_and(|rest| rest.is_empty() || rest.starts_with('|'))
}
