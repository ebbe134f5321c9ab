//! The `+command` and `-@category` rules.

use super::rule_error::RuleError;
use crate::protocol::spec::{Category, Spec};

/// Every command and subcommand. A command's place in the list is its ID.
pub type CommandList = [&'static Spec];

/// Redis's categories for other key types. Rules may name them, so that rules written for Redis
/// still load.
pub const EMPTY_CATEGORIES: [&str; 4] = ["array", "bitmap", "hyperloglog", "geo"];

#[derive(Clone, Default, PartialEq, Eq)]
pub struct CommandRules {
    /// Whether each command is allowed, by command ID. An ID past the end is refused.
    allowed: Vec<bool>,
    starts_from_all: bool,
    /// The rules since the last `+@all` or `-@all`, kept to be shown again.
    rules: Vec<(bool, String)>,
}

impl CommandRules {
    #[inline]
    pub fn allows(&self, id: usize) -> bool {
        self.allowed.get(id).copied().unwrap_or(false)
    }

    /// Allows or refuses `name`: a command, a `command|subcommand` or a `@category`.
    pub fn set(
        &mut self,
        name: &[u8],
        allow: bool,
        commands: &CommandList,
    ) -> Result<(), RuleError> {
        let name = String::from_utf8_lossy(name).to_ascii_lowercase();
        if name == "@all" {
            let allowed = vec![allow; commands.len()];
            *self = Self { allowed, starts_from_all: allow, rules: Vec::new() };
            return Ok(());
        }
        let category_name = name.strip_prefix('@');
        let category = Category::ALL.iter().find(|it| Some(it.name()) == category_name);
        let is_named = |spec: &Spec| match category {
            Some(category) => spec.is_in(*category),
            None => is_or_is_under(spec.name, &name),
        };
        let is_empty_category = category_name.is_some_and(|it| EMPTY_CATEGORIES.contains(&it));
        if category.is_none() && !is_empty_category && !commands.iter().any(|spec| is_named(spec)) {
            return Err(RuleError::UnknownName);
        }
        self.allowed.resize(commands.len(), false);
        for (allowed, spec) in self.allowed.iter_mut().zip(commands) {
            if is_named(spec) {
                *allowed = allow;
            }
        }
        self.rules.retain(|(_, earlier)| !is_or_is_under(earlier, &name));
        self.rules.push((allow, name));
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
