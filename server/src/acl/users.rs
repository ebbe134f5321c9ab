//! The users in force, and changes to them.

use std::collections::{BTreeMap, VecDeque};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use parking_lot::{Mutex, RwLock, RwLockReadGuard};

use super::command_rules::CommandList;
use super::from_config::{ConfiguredUsers, DEFAULT_USER};
use super::log::AclLog;
use super::password::PasswordHash;
use super::rule_error::UserError;
use super::throttle::{AuthAttempt, Source, Throttle};
use super::user::{RuleContext, User, check_name};
use crate::config::{Config, Secret};

/// How many of a user's changes of password a signed-in connection can be relayed across.
const FORMER_RULES_KEPT: usize = 16;

/// A named user, shared with its connections so that a change reaches them at once.
pub struct Account {
    name: Vec<u8>,
    user: RwLock<User>,
    /// The rules before each change that ended a way to sign in, and its time. The newest is first.
    former: Mutex<VecDeque<(Instant, User)>>,
    is_removed: AtomicBool,
}

impl Account {
    fn new(name: &[u8], user: User) -> Arc<Self> {
        let (former, is_removed) = Default::default();
        Arc::new(Self { name: name.to_vec(), user: user.into(), former, is_removed })
    }

    pub fn name(&self) -> &[u8] {
        &self.name
    }

    /// The rules now in force. Changes wait while this is held, and the user's commands behind them,
    /// so never keep it across a call to the store.
    #[inline]
    pub fn user(&self) -> RwLockReadGuard<'_, User> {
        self.user.read()
    }

    pub fn is_removed(&self) -> bool {
        self.is_removed.load(Ordering::Acquire)
    }

    /// Whether `lets_in` holds of the rules now, or of any that were in force in the last `time`.
    pub fn has_let_in(&self, time: Duration, lets_in: impl Fn(&User) -> bool) -> bool {
        let user = self.user();
        lets_in(&user)
            || self.former.lock().iter().any(|(end, user)| end.elapsed() < time && lets_in(user))
    }

    fn replace(&self, next: User) {
        let mut user = self.user.write();
        let previous = std::mem::replace(&mut *user, next);
        if previous.loses_access_in(&user) {
            let mut former = self.former.lock();
            former.push_front((Instant::now(), previous));
            former.truncate(FORMER_RULES_KEPT);
        }
    }

    /// Marks the account as removed. It also loses every permission, so that its connections can
    /// run nothing before they are closed.
    fn remove(&self) {
        self.replace(User::default());
        self.is_removed.store(true, Ordering::Release);
    }
}

/// Every user of the daemon.
pub struct Users {
    pub log: AclLog,
    commands: Box<CommandList>,
    default: Arc<Account>,
    state: Mutex<State>,
    throttle: Arc<Throttle>,
}

struct State {
    accounts: BTreeMap<Vec<u8>, Arc<Account>>,
    /// What the configuration last asked for.
    configured: ConfiguredUsers,
}

impl State {
    fn put(&mut self, name: &[u8], user: User) {
        match self.accounts.get(name) {
            Some(account) => account.replace(user),
            None => drop(self.accounts.insert(name.to_vec(), Account::new(name, user))),
        }
    }

    fn put_checked(&mut self, name: &[u8], user: User) -> Result<(), UserError> {
        if name == DEFAULT_USER && self.configured.is_protected && user.is_open() {
            return Err(UserError::Unprotected);
        }
        self.put(name, user);
        Ok(())
    }

    fn remove(&mut self, name: &[u8]) -> bool {
        self.accounts.remove(name).inspect(|account| account.remove()).is_some()
    }
}

impl Users {
    pub fn new(configured: ConfiguredUsers, commands: Box<CommandList>) -> Self {
        let default = Account::new(DEFAULT_USER, configured.default.clone());
        let accounts = BTreeMap::from([(DEFAULT_USER.to_vec(), default.clone())]);
        let state = Mutex::new(State { accounts, configured: configured.clone() });
        let (log, throttle) = Default::default();
        let users = Self { log, commands, default, state, throttle };
        users.reload(configured);
        // The rules that a listed default user has just replaced were never in force.
        users.default.former.lock().clear();
        users
    }

    /// The commands that rules can name.
    pub fn commands(&self) -> &CommandList {
        &self.commands
    }

    pub fn default_account(&self) -> &Arc<Account> {
        &self.default
    }

    pub fn get(&self, name: &[u8]) -> Option<Arc<Account>> {
        self.state.lock().accounts.get(name).cloned()
    }

    /// Every account, by name.
    pub fn all(&self) -> Vec<Arc<Account>> {
        self.state.lock().accounts.values().cloned().collect()
    }

    /// Whether there is neither a password nor any user but the default one.
    pub fn are_open(&self) -> bool {
        self.state.lock().accounts.len() == 1 && self.default.user().is_open()
    }

    /// Finds the account that this name and password open. Every password from a client is checked
    /// here, so that guesses are slowed whichever port they come through.
    pub fn authenticate(
        self: &Arc<Self>,
        source: Source,
        name: &[u8],
        password: &[u8],
    ) -> AuthAttempt<Arc<Account>> {
        // Hashed first, so that an unknown name takes as long as a wrong password.
        let password = PasswordHash::of(password);
        let (users, own_name) = (self.clone(), name.to_vec());
        self.throttle.attempt(source, name, &password, move || {
            users.get(&own_name).filter(|account| account.user().accepts(&password))
        })
    }

    /// How many names and passwords have been refused.
    pub fn failed_attempts(&self) -> u64 {
        self.throttle.failures()
    }

    /// Applies all of `rules` to a user, who need not exist yet, or none of them.
    pub fn set(&self, name: &[u8], rules: &[&[u8]], config: &Config) -> Result<(), UserError> {
        check_name(name)?;
        let context = RuleContext::new(config, &self.commands);
        let mut state = self.state.lock();
        let user = state.accounts.get(name).map_or(User::new(context), |it| it.user().clone());
        state.put_checked(name, user.with_rules(rules, context)?)
    }

    /// Gives the default user this password alone, or with `None` accepts any password.
    pub fn set_default_password(&self, password: Option<&[u8]>) -> Result<(), UserError> {
        let mut state = self.state.lock();
        let mut user = self.default.user().clone();
        user.set_password(password);
        state.put_checked(DEFAULT_USER, user)
    }

    /// Removes users, and counts those that existed.
    pub fn remove(&self, names: &[&[u8]]) -> Result<usize, UserError> {
        if names.contains(&DEFAULT_USER) {
            return Err(UserError::RemovingDefault);
        }
        let mut state = self.state.lock();
        Ok(names.iter().filter(|name| state.remove(name)).count())
    }

    /// Puts the users that `configured` lists in force and removes those that it no longer lists.
    ///
    /// Users that only ACL SETUSER knows are left alone, and so is an unlisted default user whose
    /// configuration is unchanged: renewing a certificate must not undo a run-time password.
    pub fn reload(&self, configured: ConfiguredUsers) {
        let mut state = self.state.lock();
        let previous = std::mem::replace(&mut state.configured, configured.clone());
        for name in previous.listed.keys() {
            if name != DEFAULT_USER && !configured.listed.contains_key(name) {
                state.remove(name);
            }
        }
        if configured.default != previous.default {
            state.put(DEFAULT_USER, configured.default);
        }
        for (name, user) in configured.listed {
            state.put(&name, user);
        }
    }

    /// Puts `configured` in force, and removes every other user.
    pub(super) fn replace_all(&self, configured: ConfiguredUsers) {
        let mut state = self.state.lock();
        for name in Vec::from_iter(state.accounts.keys().cloned()) {
            if name != DEFAULT_USER && !configured.listed.contains_key(&name) {
                state.remove(&name);
            }
        }
        state.put(DEFAULT_USER, configured.default.clone());
        configured.listed.iter().for_each(|(name, user)| state.put(name, user.clone()));
        state.configured = configured;
    }

    /// Takes note that the ACL file now lists these users, so that a reload removes any that are
    /// later taken out of it.
    pub(super) fn note_saved(&self, configured: ConfiguredUsers) {
        self.state.lock().configured = configured;
    }

    /// `requirepass` as the configuration last gave it, whatever CONFIG SET has done since.
    pub(super) fn configured_password(&self) -> Option<Secret> {
        self.state.lock().configured.requirepass.clone()
    }
}
