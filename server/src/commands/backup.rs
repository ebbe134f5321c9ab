//! BACKUP: a copy of the store, under the configured folder.

use thalweg::BackupOptions;

use super::command::Command;
use super::context::Context;
use crate::protocol::error::{CommandError, CommandResult};
use crate::protocol::spec::Flag::{Admin, NoMulti, NoScript};
use crate::resp::Args;

const MAX_NAME_BYTES: usize = 128;
const NO_FOLDER: CommandError =
    CommandError::new("ERR BACKUP is off: start the daemon with --backup-dir");
const BAD_NAME: CommandError = CommandError::new(
    "ERR a backup's name is 1 to 128 letters, digits and . _ - : + and starts with a letter or digit",
);

pub const COMMANDS: &[Command] =
    &[Command::new("backup", -2, backup).flags(&[Admin, NoScript, NoMulti]).docs(
        "8.8.0",
        "name [LINK]",
        "Copies the store to a new folder under backup-dir, while writes go on.",
    )];

fn backup(ctx: &mut Context<'_>, args: Args<'_>) -> CommandResult {
    let is_linked = args.len() == 3 && args.is(2, "LINK");
    if args.len() > 2 && !is_linked {
        return Err(CommandError::SYNTAX);
    }
    let config = ctx.server.config.get();
    let folder = config.backup_dir.as_ref().ok_or(NO_FOLDER)?;
    let name = plain_name(args.at(1)).ok_or(BAD_NAME)?;
    ctx.leave_network_thread()?;
    let mut options = BackupOptions::new();
    if is_linked {
        options = options.link_segments();
    }
    ctx.server.backups.write(ctx.store, folder, name, options)?;
    ctx.reply.ok();
    Ok(())
}

/// A name that cannot lead out of the folder, or be that of an unfinished or a scheduled backup.
fn plain_name(name: &[u8]) -> Option<&str> {
    let is_allowed = |byte: &u8| byte.is_ascii_alphanumeric() || b"._-:+".contains(byte);
    let is_plain = name.len() <= MAX_NAME_BYTES
        && name.first()?.is_ascii_alphanumeric()
        && name.iter().all(is_allowed);
    str::from_utf8(name).ok().filter(|_| is_plain)
}
