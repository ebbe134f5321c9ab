//! The ACL command.

use ring::rand::{SecureRandom, SystemRandom};

use super::command::Command;
use super::context::Context;
use super::refusals;
use crate::acl::acl_file::{self, AclFileError};
use crate::acl::{Denial, EMPTY_CATEGORIES, Permissions, RuleError, UserError, Users};
use crate::config::Config;
use crate::protocol::error::{CommandError, CommandResult, abridged, integer};
use crate::protocol::reply::Reply;
use crate::protocol::spec::Flag::{self, Admin, Loading, NoScript, Stale};
use crate::protocol::spec::{Category, Search};
use crate::resp::Args;

const ADMIN: &[Flag] = &[Admin, NoScript, Loading, Stale];
const ANYONE: &[Flag] = &[NoScript, Loading, Stale];
const EVERY_NODE: &[&str] = &["request_policy:all_nodes", "response_policy:all_succeeded"];

pub const COMMANDS: &[Command] =
    &[Command::container("acl", SUBCOMMANDS).docs("6.0.0", "", "Manages users and their rights.")];

const SUBCOMMANDS: &[Command] = &[
    Command::new("acl|cat", -2, categories).long_reply().flags(ANYONE).docs(
        "6.0.0",
        "[category]",
        "Lists the categories, or the commands in one.",
    ),
    Command::new("acl|deluser", -3, delete_users).flags(ADMIN).tips(EVERY_NODE).docs(
        "6.0.0",
        "username [username ...]",
        "Removes users and closes their connections.",
    ),
    Command::new("acl|dryrun", -4, dry_run).flags(ADMIN).docs(
        "7.0.0",
        "username command [arg [arg ...]]",
        "Says whether a user may run a command.",
    ),
    Command::new("acl|genpass", -2, generate_password).long_reply().flags(ANYONE).docs(
        "6.0.0",
        "[bits]",
        "Makes a random password.",
    ),
    Command::new("acl|getuser", 3, get_user).long_reply().flags(ADMIN).docs(
        "6.0.0",
        "username",
        "Describes a user.",
    ),
    Command::help("acl|help", "6.0.0"),
    Command::new("acl|list", 2, list).long_reply().flags(ADMIN).docs(
        "6.0.0",
        "",
        "Shows every user as rules.",
    ),
    Command::new("acl|load", 2, load).search(|_| Some(Search::Names)).flags(ADMIN).docs(
        "6.0.0",
        "",
        "Replaces every user by those of the ACL file.",
    ),
    Command::new("acl|log", -2, refusals::show_log).long_reply().flags(ADMIN).docs(
        "6.0.0",
        "[count|RESET]",
        "Shows the newest refusals, 10 by default, or forgets them.",
    ),
    Command::new("acl|save", 2, save)
        .search(|_| Some(Search::Names))
        .flags(ADMIN)
        .tips(EVERY_NODE)
        .docs("6.0.0", "", "Writes every user to the ACL file."),
    Command::new("acl|setuser", -3, set_user)
        .search(|_| Some(Search::Rules))
        .flags(ADMIN)
        .tips(EVERY_NODE)
        .docs("6.0.0", "username [rule [rule ...]]", "Creates or changes a user."),
    Command::new("acl|users", 2, user_names).long_reply().flags(ADMIN).docs(
        "6.0.0",
        "",
        "Lists the users' names.",
    ),
    Command::new("acl|whoami", 2, who_am_i).long_reply().flags(ANYONE).docs(
        "6.0.0",
        "",
        "Names the connection's user.",
    ),
];

fn set_user(ctx: &mut Context<'_>, args: Args<'_>) -> CommandResult {
    let rules: Vec<&[u8]> = args.skip(3).iter().collect();
    let config = ctx.server.config.get();
    ctx.server.users.set(args.at(2), &rules, &config).map_err(|error| match error {
        UserError::Rule { index, error: RuleError::OpenSelector } => CommandError::quoting(
            "ERR Unmatched parenthesis in acl selector starting at '{}'.",
            &[args.at(3 + index)],
        ),
        UserError::Rule { index, error } => CommandError::quoting(
            "ERR Error in ACL SETUSER modifier '{}': {}",
            &[args.at(3 + index), error.to_string().as_bytes()],
        ),
        error => refusal(error),
    })?;
    announce_change(ctx);
    ctx.reply.ok();
    Ok(())
}

fn delete_users(ctx: &mut Context<'_>, args: Args<'_>) -> CommandResult {
    let names: Vec<&[u8]> = args.skip(2).iter().collect();
    let removed = ctx.server.users.remove(&names).map_err(refusal)?;
    announce_change(ctx);
    ctx.reply.count(removed);
    Ok(())
}

fn load(ctx: &mut Context<'_>, _: Args<'_>) -> CommandResult {
    let was_open = ctx.server.users.are_open();
    let warnings = with_file(ctx, acl_file::load)?;
    tracing::info!("users loaded by ACL LOAD");
    warnings.iter().for_each(|warning| tracing::warn!("{warning}"));
    if ctx.server.users.are_open() && !was_open {
        tracing::warn!("the ACL file no longer has a password or users");
    }
    announce_change(ctx);
    ctx.reply.ok();
    Ok(())
}

fn save(ctx: &mut Context<'_>, _: Args<'_>) -> CommandResult {
    with_file(ctx, acl_file::save)?;
    ctx.reply.ok();
    Ok(())
}

fn with_file<T>(
    ctx: &Context<'_>,
    work: fn(&Users, &Config) -> Result<T, AclFileError>,
) -> CommandResult<T> {
    ctx.leave_network_thread()?;
    ctx.server.config.between_updates(|config| work(&ctx.server.users, config)).map_err(|error| {
        if let AclFileError::Write(cause) = &error {
            tracing::error!(error = %cause, "ACL SAVE cannot replace the aclfile");
        }
        CommandError::formatted(format!("ERR {error}"))
    })
}

/// Telling the connections takes a step for each, so a transaction does it once, before its commit.
fn announce_change(ctx: &mut Context<'_>) {
    ctx.client.has_revoked = true;
    if ctx.client.executing.is_some() {
        ctx.client.has_changed_users = true;
    } else {
        ctx.server.recheck_access();
    }
}

fn refusal(error: UserError) -> CommandError {
    CommandError::formatted(format!("ERR {error}"))
}

fn get_user(ctx: &mut Context<'_>, args: Args<'_>) -> CommandResult {
    fn write_fields(reply: &mut Reply, permissions: &Permissions) {
        for (name, rules) in permissions.fields() {
            reply.bulk(name);
            reply.bulk(rules);
        }
    }
    let Some(account) = ctx.server.users.get(args.at(2)) else {
        ctx.reply.null();
        return Ok(());
    };
    let (user, reply) = (account.user(), &mut *ctx.reply);
    let flags = user.flags();
    reply.map(6);
    reply.bulk("flags");
    reply.set(flags.len());
    flags.iter().for_each(|flag| reply.bulk(flag));
    reply.bulk("passwords");
    reply.bulks(user.password_hashes());
    write_fields(reply, user.permissions());
    reply.bulk("selectors");
    reply.array(user.selectors().len());
    for selector in user.selectors() {
        reply.map(3);
        write_fields(reply, selector);
    }
    Ok(())
}

fn list(ctx: &mut Context<'_>, _: Args<'_>) -> CommandResult {
    let accounts = ctx.server.users.all();
    let lines = accounts.iter().map(|it| [b"user", it.name(), &it.user().describe()].join(&b' '));
    ctx.reply.bulks(lines);
    Ok(())
}

fn user_names(ctx: &mut Context<'_>, _: Args<'_>) -> CommandResult {
    ctx.reply.bulks(ctx.server.users.all().iter().map(|account| account.name()));
    Ok(())
}

fn who_am_i(ctx: &mut Context<'_>, _: Args<'_>) -> CommandResult {
    ctx.reply.bulk(ctx.client.login.user_name());
    Ok(())
}

fn categories(ctx: &mut Context<'_>, args: Args<'_>) -> CommandResult {
    let names: Vec<&str> = match args.len() {
        2 => Category::ALL.iter().map(|it| it.name()).chain(EMPTY_CATEGORIES).collect(),
        3 if EMPTY_CATEGORIES.iter().any(|name| args.is(2, name)) => Vec::new(),
        3 => {
            let category =
                Category::ALL.iter().find(|it| args.is(2, it.name())).ok_or_else(|| {
                    CommandError::quoting("ERR Unknown category '{}'", &[abridged(args.at(2))])
                })?;
            let commands = ctx.server.users.commands().iter();
            commands.filter(|spec| spec.is_in(*category)).map(|spec| spec.name).collect()
        }
        _ => return Err(CommandError::subcommand_syntax("ACL", args.at(1))),
    };
    ctx.reply.bulks(names.iter());
    Ok(())
}

fn dry_run(ctx: &mut Context<'_>, args: Args<'_>) -> CommandResult {
    let (users, name, command) = (&ctx.server.users, args.at(2), args.skip(3));
    let account = users.get(name);
    let account =
        account.ok_or_else(|| CommandError::quoting("ERR User '{}' not found", &[name]))?;
    let find = |name: &[u8]| {
        let mut commands = users.commands().iter().enumerate();
        commands.find(|(_, spec)| spec.name.as_bytes().eq_ignore_ascii_case(name))
    };
    let (id, spec) = find(&[command.at(0), command.at(1)].join(&b'|'))
        .or_else(|| find(command.at(0)))
        .ok_or_else(|| CommandError::quoting("ERR Command '{}' not found", &[command.at(0)]))?;
    if !spec.accepts(command.len()) {
        let line = CommandError::WrongArity.into_line(spec.name);
        return Err(CommandError::Text(line));
    }
    let (verb, object, kind) = match account.user().check(spec, id, command) {
        Ok(()) => {
            ctx.reply.ok();
            return Ok(());
        }
        Err(Denial::Command) => ("run", spec.name.as_bytes(), "command"),
        Err(Denial::Key(key)) => ("access", key, "key"),
        Err(Denial::Channel(channel)) => ("access", channel, "channel"),
    };
    let middle = format!(" has no permissions to {verb} the '");
    ctx.reply.bulk([b"User ", name, middle.as_bytes(), object, b"' ", kind.as_bytes()].concat());
    Ok(())
}

fn generate_password(ctx: &mut Context<'_>, args: Args<'_>) -> CommandResult {
    let bits = match args.len() {
        2 => 256,
        3 => integer(args.at(2))?,
        _ => return Err(CommandError::subcommand_syntax("ACL", args.at(1))),
    };
    if !(1..=4096).contains(&bits) {
        return Err(CommandError::new(
            "ERR ACL GENPASS argument must be the number of bits for the output password, a \
             positive number up to 4096",
        ));
    }
    let mut digits = vec![0; (bits as usize).div_ceil(4)];
    let filled = SystemRandom::new().fill(&mut digits);
    filled.map_err(|_| CommandError::new("ERR the system gave no random bytes"))?;
    digits.iter_mut().for_each(|digit| *digit = b"0123456789abcdef"[usize::from(*digit % 16)]);
    ctx.reply.bulk(digits);
    Ok(())
}
