//! The users that a configuration lists: in `[[user]]` tables, on `user` lines or in an ACL file.

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::path::Path;

use encoding_rs::Encoding;

use super::advice::{explain, loopholes, showable};
use super::password::PasswordHash;
use super::rule_error::{RuleError, UserError};
use super::user::{RuleContext, User, check_name};
use crate::config::{Config, ConfigError, Origin, read_bytes};

/// A file with more wrong lines than this is probably no ACL file at all.
const MAX_MISTAKES: usize = 16;

#[derive(Default)]
pub(super) struct Listing {
    /// Each user, with the place that gives it.
    pub users: BTreeMap<Vec<u8>, (User, Origin)>,
    pub warnings: Vec<String>,
}

/// Why users could not be read. Neither wording holds a secret.
pub(super) struct Mistake {
    /// The first mistake, with the likely fix.
    pub error: ConfigError,
    /// Every mistake, as ACL LOAD words them.
    pub in_redis_words: String,
}

impl From<ConfigError> for Mistake {
    fn from(error: ConfigError) -> Self {
        Self { in_redis_words: format!("{error}. "), error }
    }
}

impl Listing {
    pub fn of(config: &Config, context: RuleContext<'_>) -> Result<Self, Mistake> {
        if let Some(path) = &config.aclfile {
            let bytes = read_bytes(path).map_err(|error| {
                Origin::File(path.clone()).error(format!("cannot read the aclfile: {error}"))
            })?;
            return Self::of_acl_file(path, &bytes, context);
        }
        let mut listing = Self::default();
        for line in &config.redis.users {
            let words = Vec::from_iter(line.words.iter().map(|word| word.expose().as_bytes()));
            listing.add_line(&line.origin, &words, context)?;
        }
        for table in &config.users {
            let rules = Vec::from_iter(table.rules.iter().map(|rule| rule.expose().as_bytes()));
            let name = table.name.as_bytes();
            let mut user = User::new(context).switched_on();
            user = compile(user, name, &rules, &table.rules_origin, context)?;
            if let Some(password) = &table.password {
                user.add_password(PasswordHash::of(password.expose().as_bytes()));
            }
            listing.warn(name, &user, &rules, &table.rules_origin, context);
            listing.insert(name, user, &table.origin)?;
        }
        Ok(listing)
    }

    /// An ACL file has no quotes, and its names and patterns may be any bytes but spaces.
    pub fn of_acl_file(
        path: &Path,
        bytes: &[u8],
        context: RuleContext<'_>,
    ) -> Result<Self, Mistake> {
        let decoded = Encoding::for_bom(bytes).map(|(encoding, _)| encoding.decode(bytes).0);
        let bytes = decoded.as_ref().map_or(bytes, |text: &Cow<'_, str>| text.as_bytes());
        let lines = bytes.split(|byte| *byte == b'\n');
        let lines = lines.flat_map(|line| line.trim_ascii_end().split(|byte| *byte == b'\r'));
        let mut listing = Self::default();
        let mistakes = (1..).zip(lines).filter_map(|(number, line)| {
            let origin = Origin::Line(path.into(), number);
            let words = line.split(u8::is_ascii_whitespace).filter(|word| !word.is_empty());
            match &Vec::from_iter(words)[..] {
                [] | [[b'#', ..], ..] => None,
                [b"user", words @ ..] => listing.add_line(&origin, words, context).err(),
                _ => Some(not_a_user(&origin)),
            }
        });
        let joined = mistakes.take(MAX_MISTAKES).reduce(|mut first, later| {
            first.in_redis_words += &later.in_redis_words;
            first
        });
        joined.map_or(Ok(listing), Err)
    }

    /// Adds the user of a name and its rules. As in Redis, it starts off.
    fn add_line(
        &mut self,
        origin: &Origin,
        words: &[&[u8]],
        context: RuleContext<'_>,
    ) -> Result<(), Mistake> {
        // Without its name, a line may start with a password, which must not be shown as a name.
        let is_name = |word: &[u8]| check_name(word).is_ok() && !word.starts_with(b">");
        let named = words.split_first().filter(|(name, _)| is_name(name));
        let (name, rules) = named.ok_or_else(|| not_a_user(origin))?;
        let user = compile(User::new(context), name, rules, origin, context)?;
        self.warn(name, &user, rules, origin, context);
        self.insert(name, user, origin)
    }

    fn warn(
        &mut self,
        name: &[u8],
        user: &User,
        rules: &[&[u8]],
        origin: &Origin,
        context: RuleContext<'_>,
    ) {
        let found = loopholes(user, rules, context.commands).into_iter();
        self.warnings.extend(found.map(|text| format!("{origin}: {} {text}", label(name))));
    }

    fn insert(&mut self, name: &[u8], user: User, origin: &Origin) -> Result<(), Mistake> {
        if self.users.insert(name.to_vec(), (user, origin.clone())).is_none() {
            return Ok(());
        }
        let line = if let Origin::Line(_, line) = origin { *line } else { 0 };
        Err(Mistake {
            error: origin.error(format!("{} is given twice; join the two", label(name))),
            in_redis_words: format!(
                "WARNING: Duplicate user '{}' found on line {line}. ",
                name.escape_ascii()
            ),
        })
    }
}

/// A user as messages name it.
pub(super) fn label(name: &[u8]) -> String {
    format!("user {:?}", String::from_utf8_lossy(name))
}

fn compile(
    user: User,
    name: &[u8],
    rules: &[&[u8]],
    origin: &Origin,
    context: RuleContext<'_>,
) -> Result<User, Mistake> {
    user.with_rules(rules, context).map_err(|error| {
        let problem = match error {
            UserError::Rule { error: RuleError::OpenSelector, .. } => {
                "Unmatched parenthesis in selector definition.".to_owned()
            }
            UserError::Rule { index, error: RuleError::UnknownName }
                if let Some(rule) = showable(rules, index) =>
            {
                format!("Error in applying operation '{}': {error}. ", rule.escape_debug())
            }
            _ => format!("{error}. "),
        };
        let advice = explain(&error, rules, context.commands);
        Mistake {
            error: origin.error(format!("{}: {advice}", label(name))),
            in_redis_words: format!("{origin}: {problem}"),
        }
    })
}

fn not_a_user(origin: &Origin) -> Mistake {
    Mistake {
        error: origin.error("write the word user, a name and its rules, with plain spaces between"),
        in_redis_words: format!(
            "{origin} should start with user keyword followed by the username. "
        ),
    }
}
