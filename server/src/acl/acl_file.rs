//! ACL LOAD and ACL SAVE. Call them inside `LiveConfig::between_updates`, so that they take turns
//! with each other and with a reload.

use std::fs::{self, File};
use std::io::{self, Write};
use std::os::unix::fs::{MetadataExt, fchown};
use std::path::Path;

use tempfile::NamedTempFile;

use super::from_config::ConfiguredUsers;
use super::listing::{Listing, Mistake, label};
use super::user::RuleContext;
use super::users::Users;
use crate::config::{Config, ConfigError, MAX_FILE_BYTES};

#[derive(Debug, thiserror::Error)]
pub enum AclFileError {
    #[error(
        "This Redis instance is not configured to use an ACL file. You may want to specify users \
         via the ACL SETUSER command and then issue a CONFIG REWRITE (assuming you have a Redis \
         configuration file set) in order to store users in the Redis configuration."
    )]
    NotConfigured,
    #[error(
        "{0}WARNING: ACL errors detected, no change to the previously active ACL rules was performed"
    )]
    Mistakes(String),
    #[error("the ACL file was left as it is, because the new one would not load: {0}")]
    Unloadable(String),
    #[error(
        "There was an error trying to save the ACLs. Please check the server logs for more information"
    )]
    Write(#[source] io::Error),
}

/// Replaces every user by those that a restart would give, or changes nothing. Returns warnings.
pub fn load(users: &Users, config: &Config) -> Result<Vec<String>, AclFileError> {
    config.aclfile.as_ref().ok_or(AclFileError::NotConfigured)?;
    let (config, context) =
        (as_at_restart(users, config), RuleContext::new(config, users.commands()));
    let configured = Listing::of(&config, context)
        .and_then(|listing| Ok(ConfiguredUsers::from_listing(listing, &config, context)?))
        .map_err(|mistake: Mistake| AclFileError::Mistakes(mistake.in_redis_words))?;
    let warnings = configured.loopholes().to_vec();
    users.replace_all(configured);
    Ok(warnings)
}

/// Writes every user to the file, durably. It never writes a file that would stop the next start,
/// or give other users then.
pub fn save(users: &Users, config: &Config) -> Result<(), AclFileError> {
    let path = config.aclfile.as_ref().ok_or(AclFileError::NotConfigured)?;
    let accounts = users.all();
    let described = Vec::from_iter(accounts.iter().map(|it| (it.name(), it.user().describe())));
    let line =
        |(name, rules): &(&[u8], Vec<u8>)| [&b"user "[..], name, b" ", rules, b"\n"].concat();
    let bytes = Vec::from_iter(described.iter().flat_map(line));
    if bytes.len() as u64 > MAX_FILE_BYTES {
        return Err(AclFileError::Unloadable("it is too large".into()));
    }
    let unloadable = |error: ConfigError| AclFileError::Unloadable(error.to_string());
    let context = RuleContext::new(config, users.commands());
    let listing = Listing::of_acl_file(path, &bytes, context).map_err(|it| unloadable(it.error))?;
    for (name, rules) in &described {
        if listing.users.get(*name).is_none_or(|(user, _)| user.describe() != *rules) {
            return Err(AclFileError::Unloadable(format!("{} would change", label(name))));
        }
    }
    let configured = ConfiguredUsers::from_listing(listing, &as_at_restart(users, config), context);
    let configured = configured.map_err(unloadable)?;
    replace_file(path, &bytes).map_err(AclFileError::Write)?;
    users.note_saved(configured);
    Ok(())
}

/// A password from CONFIG SET would be gone by then.
fn as_at_restart(users: &Users, config: &Config) -> Config {
    Config { requirepass: users.configured_password(), ..config.clone() }
}

/// The new file has the old one's mode, or is private if there was none. A link is followed.
fn replace_file(path: &Path, bytes: &[u8]) -> io::Result<()> {
    let path = path.canonicalize().or_else(|_| std::path::absolute(path))?;
    let folder = path.parent().ok_or(io::ErrorKind::IsADirectory)?;
    let mut draft = NamedTempFile::new_in(folder)?;
    // The old mode goes with the old group. Under another, it could show the hashes to new readers.
    if let Ok(old) = fs::metadata(&path)
        && (fchown(draft.as_file(), Some(old.uid()), Some(old.gid())).is_ok()
            || fchown(draft.as_file(), None, Some(old.gid())).is_ok())
    {
        draft.as_file().set_permissions(old.permissions())?;
    }
    draft.write_all(bytes)?;
    // Before the rename, or a power cut could leave an empty file, which opens the default user.
    draft.as_file().sync_all()?;
    draft.persist(&path)?;
    File::open(folder)?.sync_all()
}
