//! The `[[user]]` tables of the file.

use super::console::{ConsoleRights, Globs};
use super::error::{ConfigError, Origin};
use super::file::Section;
use super::values::Secret;

const KEYS: [&str; 8] = [
    "name",
    "password",
    "password-file",
    "rules",
    "console-view",
    "console-read",
    "console-unmasked",
    "console-write",
];

/// A user as the file gives it. Access control compiles the rules.
#[derive(Clone, Debug)]
pub struct UserConfig {
    pub name: String,
    /// The `[[user]]` line.
    pub origin: Origin,
    pub password: Option<Secret>,
    /// Rules in Redis's ACL syntax, one each. They are secret because `>password` is one.
    pub rules: Vec<Secret>,
    /// The `rules` line.
    pub rules_origin: Origin,
    pub console: ConsoleRights,
}

impl UserConfig {
    pub(super) fn read(section: &Section) -> Result<Self, ConfigError> {
        let mut user = Self {
            name: String::new(),
            origin: section.origin.clone(),
            password: None,
            rules: Vec::new(),
            rules_origin: section.origin.clone(),
            console: ConsoleRights::default(),
        };
        for entry in &section.entries {
            let at = &entry.origin;
            match entry.key.as_str() {
                "name" => entry.text()?.clone_into(&mut user.name),
                "password" | "password-file" if user.password.is_some() => {
                    return Err(at.error("give password or password-file, not both"));
                }
                "password" if entry.text()?.is_empty() => {
                    return Err(at.error("the password is empty; for none, use the rule nopass"));
                }
                "password" => user.password = Some(Secret::new(entry.text()?)),
                "password-file" => {
                    let path = entry.text()?;
                    let password = Secret::read(path.as_ref());
                    user.password = Some(password.map_err(|bad| bad.at(at, &entry.key, path))?);
                }
                "rules" => {
                    let rules = entry.texts()?.into_iter().flat_map(str::split_whitespace);
                    user.rules = rules.map(Secret::new).collect();
                    user.rules_origin = at.clone();
                }
                "console-view" => user.console.view = Globs::read(entry)?,
                "console-read" => user.console.read = Globs::read(entry)?,
                "console-unmasked" => user.console.unmasked = Globs::read(entry)?,
                "console-write" => user.console.write = Globs::read(entry)?,
                _ => return Err(entry.unknown(KEYS)),
            }
        }
        if user.name.is_empty() || user.name.contains(|c: char| c.is_whitespace() || c.is_control())
        {
            return Err(user.origin.error("a user needs a name without spaces: name = \"...\""));
        }
        if user.console.needs_view() {
            let problem = "the other console rights add to console-view; give that too";
            return Err(user.origin.error(problem));
        }
        Ok(user)
    }
}
