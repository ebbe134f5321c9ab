//! Who makes a request, and what they may see and do.

use axum::http::HeaderMap;
use thalweg::{Entry, KeyType, Name};

use super::kinds::KINDS;
use super::problem::Problem;
use super::sessions::Sessions;
use super::text::label;
use crate::acl::{DEFAULT_USER, User, Users};
use crate::config::{Config, ConsoleConfig, ConsoleRights, Globs, Mask};

/// The commands that the console's writes stand for. It would be a way round a disabled one.
const WRITE_COMMANDS: [&str; 10] = [
    "xclaim",
    "xautoclaim",
    "xack",
    "xnack",
    "xackdel",
    "xtrim",
    "xredrive",
    "xdel",
    "xpolicy",
    "xgroup",
];

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Right {
    View,
    Read,
    Write,
}

enum Identity {
    /// Has yet to sign in.
    Stranger,
    /// Needs no sign-in, because the console is open.
    Anonymous,
    User(Name),
}

pub(super) struct Viewer<'a> {
    identity: Identity,
    rights: ConsoleRights,
    /// The viewer's ACL rules, which values need as well as the console's rights.
    rules: User,
    /// Each type of value, with the ID of the command that reads it.
    readers: Vec<(KeyType, usize)>,
    console: &'a ConsoleConfig,
    /// Whether the configuration allows no writes.
    is_locked: bool,
    /// Whether the daemon follows a Redis server, or the leader of its replica set.
    is_on_follower: bool,
    /// What this viewer's forms must carry.
    pub form_token: String,
}

impl<'a> Viewer<'a> {
    pub fn of(
        headers: &HeaderMap,
        sessions: &Sessions,
        users: &Users,
        config: &'a Config,
        is_on_follower: bool,
    ) -> Self {
        let mut form_token = sessions.shared_form_token.clone();
        let (identity, rights, rules) = if users.are_open() && !config.is_exposed() {
            let rules = users.default_account().user().clone();
            (Identity::Anonymous, rights_of(DEFAULT_USER, &rules, users, config), rules)
        } else if let Some(session) = sessions.find(headers, config) {
            let (name, rules) = (session.account.name(), session.account.user().clone());
            form_token = session.form_token;
            (Identity::User(Name::new(name)), rights_of(name, &rules, users, config), rules)
        } else {
            (Identity::Stranger, ConsoleRights::default(), User::default())
        };
        let id_of = |name| users.commands().iter().position(|spec| spec.name == name);
        let readers = KINDS.iter().filter_map(|kind| Some((kind.key_type, id_of(kind.command)?)));
        Self {
            identity,
            rights,
            rules,
            readers: readers.collect(),
            console: &config.console,
            is_locked: config.console.read_only
                || config.read_only
                || WRITE_COMMANDS.iter().any(|it| config.disables(it)),
            is_on_follower,
            form_token,
        }
    }

    pub fn is_admitted(&self) -> bool {
        !matches!(self.identity, Identity::Stranger)
    }

    pub fn user(&self) -> Option<&Name> {
        match &self.identity {
            Identity::User(name) => Some(name),
            _ => None,
        }
    }

    pub fn views_everything(&self) -> bool {
        self.rights.view.is_everything()
    }

    pub fn views_nothing(&self) -> bool {
        self.rights.view.is_empty()
    }

    pub fn is_read_only(&self) -> bool {
        self.is_locked || self.is_on_follower
    }

    pub fn may(&self, right: Right, key: &[u8]) -> bool {
        self.rights.view.matches(key)
            && match right {
                Right::View => true,
                Right::Read => self.rights.read.matches(key),
                Right::Write => !self.is_read_only() && self.rights.write.matches(key),
            }
    }

    /// Whether the viewer may know that `key` holds a value of this type.
    pub fn sees_value(&self, key: &[u8], key_type: KeyType) -> bool {
        let reads = |(it, id): &(KeyType, usize)| *it == key_type && self.rules.may_read(*id, key);
        self.may(Right::View, key) && self.readers.iter().any(reads)
    }

    pub fn sees_every_value(&self) -> bool {
        let reads_all = |id| self.rules.readable_globs(id).any(|glob| glob == b"*");
        self.views_everything() && self.readers.iter().all(|(_, id)| reads_all(*id))
    }

    /// The patterns of the "view" right, and those of the ACL rules. A value that the viewer sees
    /// matches one of each.
    pub fn value_globs(&self) -> [Vec<&[u8]>; 2] {
        let readable = self.readers.iter().flat_map(|(_, id)| self.rules.readable_globs(*id));
        [self.rights.view.iter().collect(), readable.collect()]
    }

    /// The refusal is the same whether or not the stream exists.
    pub fn require(&self, right: Right, key: &[u8]) -> Result<(), Problem> {
        let needed = match right {
            _ if self.may(right, key) => return Ok(()),
            Right::Write if self.is_locked => {
                return Err(Problem::forbidden("The console is read-only."));
            }
            Right::Write if self.is_on_follower => return Err(Problem::not_leader()),
            _ if !self.may(Right::View, key) => "view",
            Right::Write => "write",
            _ => "read contents",
        };
        Err(Problem::forbidden(format!("This needs the “{needed}” right on “{}”.", label(key))))
    }

    /// Says which fields of an entry of `key` to hide. A dead letter also keeps the masks of every
    /// stream that it came through, unless the viewer may read that stream unmasked.
    pub fn masks(&self, key: &Name, entry: &Entry) -> impl Fn(&[u8]) -> bool + use<'a> {
        let sources = entry.dead_letter_sources().into_iter().map(|source| source.stream);
        let masks = self.masks_on(sources.chain([key.clone()]).collect());
        move |field| masks.iter().any(|mask| mask.fields.matches(field))
    }

    /// Whether some entry of some stream could have `field` masked for this viewer.
    pub fn may_be_masked(&self, field: &[u8]) -> bool {
        let ConsoleRights { view, read, unmasked, .. } = &self.rights;
        ![view, read, unmasked].into_iter().all(Globs::is_everything)
            && self.console.masks.iter().any(|mask| mask.fields.matches(field))
    }

    /// The masks that apply to any of `keys`.
    pub fn masks_on(&self, mut keys: Vec<Name>) -> Vec<&'a Mask> {
        keys.retain(|key| !(self.may(Right::Read, key) && self.rights.unmasked.matches(key)));
        let masks = self.console.masks.iter();
        masks.filter(|mask| keys.iter().any(|key| mask.keys.matches(key))).collect()
    }
}

fn rights_of(name: &[u8], rules: &User, users: &Users, config: &Config) -> ConsoleRights {
    // Redis's ways to give users have no console rights, and may restrict the default user.
    let is_owner = if config.has_redis_users() {
        rules.may_run_named("acl|setuser", users.commands()) && !config.disables("acl")
    } else {
        name == DEFAULT_USER && (config.requirepass.is_some() || config.users.is_empty())
    };
    match config.users.iter().find(|user| user.name.as_bytes() == name) {
        Some(user) => user.console.clone(),
        None if is_owner => unlisted_rights(),
        None => ConsoleRights::default(),
    }
}

/// For someone who could do anything over RESP. Masks still apply, or a daemon without users could
/// not have any.
fn unlisted_rights() -> ConsoleRights {
    ConsoleRights {
        view: Globs::everything(),
        read: Globs::everything(),
        unmasked: Globs::default(),
        write: Globs::everything(),
    }
}
