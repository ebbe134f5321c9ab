//! The daemon's own files in the store's folder, which must not keep a store from being made there.

use std::ffi::OsString;
use std::path::Path;

use crate::config::Config;

/// The names in `config.dir` that the configuration refers to, or refers to something inside.
pub(super) fn own_names(config: &Config, config_file: Option<&Path>) -> Vec<OsString> {
    let Ok(dir) = config.dir.canonicalize() else {
        return Vec::new();
    };
    let name_in_dir = |path: &Path| {
        // Only the parent is resolved, since the name itself may be a link to somewhere else.
        let is_in_dir =
            |it: &&Path| it.parent().and_then(|it| it.canonicalize().ok()).as_ref() == Some(&dir);
        let path = std::path::absolute(path).ok()?;
        path.ancestors().find(is_in_dir)?.file_name().map(OsString::from)
    };
    let paths = [
        &config.backup_dir,
        &config.unixsocket,
        &config.requirepass_file,
        &config.aclfile,
        &config.process.logfile,
        &config.process.pidfile,
        &config.tls.cert_file,
        &config.tls.key_file,
        &config.tls.ca_cert_file,
        &config.sentinel.password_file,
        &config.source.password_file,
        &config.replica_set.secret_file,
        &config.replica_set.cert_file,
        &config.replica_set.key_file,
        &config.replica_set.ca_cert_file,
    ];
    let paths = paths.into_iter().filter_map(Option::as_deref).chain(config_file);
    paths.filter_map(name_in_dir).collect()
}
