//! What the fuzz target for commands needs.

use std::error::Error;
use std::sync::Arc;

use thalweg::Store;

use crate::acl::{ConfiguredUsers, Users};
use crate::commands::Registry;
use crate::config::Config;
use crate::net::Conversation;
use crate::protocol::spec::Flag;
use crate::resp::{Encoder, Protocol};
use crate::state::Server;

/// Names such as `xadd` and `xgroup|create`. Administrative commands other than
/// ACL are left out, because some take the paths of real files.
pub fn command_names() -> Vec<&'static str> {
    let rows = Registry::get().table.all().iter().filter(|row| row.subcommands == 0);
    rows.filter(|row| !row.has(Flag::Admin) || row.name.starts_with("acl|"))
        .map(|row| row.name)
        .collect()
}

/// Runs `requests` as one client of a daemon with the default settings, and returns the replies.
pub fn converse(store: Store, requests: &[u8]) -> Result<Encoder, Box<dyn Error>> {
    let (config, specs) = (Config::default(), Registry::get().table.specs());
    let users = Users::new(ConfiguredUsers::from_config(&config, &specs)?, specs);
    let server = Server::new(store, &config, Arc::new(users));
    let mut replies = Encoder::new(Protocol::Resp2);
    Conversation::new(server)?.exchange(requests, &mut replies)?;
    Ok(replies)
}
