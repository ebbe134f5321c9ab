//! The limits on the searches of one transaction.
//!
//! A [`Search`] may look at every name in the store, or at every connection, and reply with none.
//! One of them is a job that the client asked for, but thousands in a transaction would hold the
//! store for their number times that length. They are weighed before EXEC runs anything, so a limit
//! never splits a transaction.

use std::collections::HashMap;
use std::ops::RangeInclusive;

use thalweg::{Database, glob};

use super::context::Context;
use super::cursors::{ScanOptions, Scanned};
use crate::client::Transaction;
use crate::protocol::error::{CommandError, CommandResult};
use crate::protocol::spec::{Flag, Search};
use crate::resp::Args;
use crate::state::Topic;

/// A transaction may run this many, however long they are.
const FEW_SEARCHES: u64 = 16;
/// It may run more while together they take no more steps than this.
const MAX_STEPS: u64 = 4_000_000;
/// The transaction may itself add names, so their searches are limited in a small store too.
const MAX_NAME_SEARCHES: u64 = 1000;
/// So many steps of a search are part of what any command may cost, and are not counted.
const FREE_STEPS: u64 = 256;
/// Matching or copying takes another step for every so many bytes.
const STEP_BYTES: usize = 32;
/// The steps of one XSEARCH. The most is what the engine scans in a call. There is a least because
/// a stream's size is known only as compressed, and a small one may hold large entries.
const ENTRY_STEPS: RangeInclusive<u64> = FREE_STEPS + MAX_STEPS / 1000..=250_000;

/// For KEYS. Unless a name may start as the pattern does and yet not match it, the reply has every
/// live stream that the command looks at.
pub fn of_keys(args: Args<'_>) -> Option<Search> {
    match &args.at(1)[glob::prefix(args.at(1)).len()..] {
        b"" => None,
        b"*" if args.at(1) == b"*" => Some(Search::ExpiredInPage(u64::MAX)),
        b"*" => Some(Search::Values),
        _ => Some(Search::Names),
    }
}

/// For SCAN.
pub fn of_scan(args: Args<'_>) -> Option<Search> {
    if (2..args.len()).any(|at| args.is(at, "MATCH") || args.is(at, "TYPE")) {
        return Some(Search::Names);
    }
    let options = ScanOptions::parse(args.skip(2), Scanned::Keys).ok()?;
    Some(Search::ExpiredInPage(options.count as u64))
}

/// Refuses a transaction whose searches are too many for the length of what they look through.
pub fn check(ctx: &Context<'_>, transaction: &Transaction) -> CommandResult {
    let commands = transaction.queue.iter().map(|it| (&ctx.table.all()[it.id], it.args));
    let searches = commands.clone().filter_map(|(row, args)| Some((row.search?(args)?, args)));
    if searches.clone().count() as u64 <= FEW_SEARCHES {
        return Ok(());
    }
    // Nothing tells how many values a script will add.
    let has_script = commands.clone().any(|(row, _)| row.is_writable_script());
    let is_of_names = |search| search == Search::Names || (search == Search::Values && has_script);
    check_names(ctx, searches.clone().filter(|it| is_of_names(it.0)).count() as u64)?;

    let growing = commands.clone().filter(|(row, _)| row.may_grow_values());
    let writes = commands.clone().filter(|(row, _)| row.has(Flag::Write));
    let only_appends = !has_script && writes.clone().all(|(row, _)| row.name == "xadd");
    let subscriptions = commands.filter(|(row, _)| row.name == "psubscribe");
    let mut scale = Scale {
        ctx,
        databases: ctx.databases_of(transaction),
        new_patterns: subscriptions.map(|(_, args)| args.len() - 1).sum(),
        new_values: growing.map(|(_, args)| args.len() as u64 / 2).sum(),
        new_entries: if only_appends { writes.count() as u64 } else { u64::MAX },
        user_bytes: HashMap::new(),
    };
    // Weighing can take steps too, so it ends as soon as the limit is passed.
    let (mut total, mut longest) = (0u64, 0);
    for (search, args) in searches {
        let steps = scale.steps(search, args)?.saturating_sub(FREE_STEPS);
        (total, longest) = (total.saturating_add(steps), steps.max(longest));
        if total > MAX_STEPS.max(FEW_SEARCHES.saturating_mul(longest)) {
            return Err(CommandError::formatted(format!(
                "ERR too many commands that go through {}: the limit is {MAX_STEPS} steps, \
                 or {FEW_SEARCHES} times the longest if that is more",
                subject_of(search)
            )));
        }
    }
    Ok(())
}

fn check_names(ctx: &Context<'_>, searches: u64) -> CommandResult {
    if searches <= FEW_SEARCHES {
        return Ok(());
    }
    let stats = ctx.store.stats();
    let channels = [Topic::Channel, Topic::ShardChannel].map(|it| ctx.server.pubsub.count(it));
    let names = stats.streams + stats.values + channels.iter().sum::<usize>() as u64;
    let limit = (MAX_STEPS / names.max(1)).clamp(FEW_SEARCHES, MAX_NAME_SEARCHES);
    if searches > limit {
        return Err(CommandError::formatted(format!(
            "ERR too many searches by pattern: at the store's size, the limit is {limit}"
        )));
    }
    Ok(())
}

fn subject_of(search: Search) -> &'static str {
    match search {
        Search::Names => "names",
        Search::Values => "the keys of values",
        Search::ExpiredInPage(_) | Search::ExpiredBeforeLive(_) => "expired keys",
        Search::Entries => "a stream's entries",
        Search::WatchedKeys => "watched keys",
        Search::Connections => "connections",
        Search::Subscriptions | Search::ShardSubscribers => "subscriptions",
        Search::Rules => "a user's rules",
    }
}

/// Weighs the searches of one transaction, in their order.
struct Scale<'a> {
    ctx: &'a Context<'a>,
    databases: &'a [Database],
    /// How many patterns the transaction itself subscribes to.
    new_patterns: usize,
    /// At most how many values its commands add.
    new_values: u64,
    /// At most how many entries they add to a stream. A write such as RENAME may bring any number.
    new_entries: u64,
    /// The size of each user's rules, with those that the transaction has added so far.
    user_bytes: HashMap<&'a [u8], usize>,
}

impl<'a> Scale<'a> {
    fn steps(&mut self, search: Search, args: Args<'a>) -> thalweg::Result<u64> {
        let server = self.ctx.server;
        match search {
            // These have their own limit.
            Search::Names => Ok(0),
            Search::Values => {
                self.most(|it| Ok((it.stored_values()? + self.new_values).max(it.expired_keys()?)))
            }
            Search::ExpiredInPage(count) if count <= FREE_STEPS => Ok(count),
            Search::ExpiredInPage(count) => self.most(|it| Ok(it.expired_keys()?.min(count))),
            // A scan goes by hash, so the expired keys are spread evenly among the others.
            Search::ExpiredBeforeLive(count) => self.most(|it| {
                let expired = it.expired_keys()?;
                let live = it.stored_keys()?.saturating_sub(expired);
                Ok(expired.saturating_mul(count) / live.max(count))
            }),
            Search::Entries => self.most(|it| {
                let summary = it.key(args.at(1)).summary()?;
                let steps = summary.map_or(0, |it| it.len.max(it.bytes / STEP_BYTES as u64));
                let steps = steps.saturating_add(self.new_entries);
                Ok(steps.clamp(*ENTRY_STEPS.start(), *ENTRY_STEPS.end()))
            }),
            Search::WatchedKeys => self.ctx.session.watched_keys(),
            Search::Connections => Ok(server.clients.count() as u64),
            Search::Subscriptions => {
                let tried = server.pubsub.subscriptions_to_try(args.at(1)) + self.new_patterns;
                Ok(tried.saturating_mul(1 + args.at(1).len() / (8 * STEP_BYTES)) as u64)
            }
            Search::ShardSubscribers => Ok(server.pubsub.subscribers(args.at(1), true) as u64),
            Search::Rules => {
                let size =
                    || server.users.get(args.at(2)).map_or(0, |it| it.user().describe().len());
                let bytes = self.user_bytes.entry(args.at(2)).or_insert_with(size);
                *bytes += args.skip(3).iter().map(|rule| rule.len() + 1).sum::<usize>();
                Ok((*bytes / STEP_BYTES) as u64)
            }
        }
    }

    fn most(&self, steps: impl Fn(&Database) -> thalweg::Result<u64>) -> thalweg::Result<u64> {
        self.databases.iter().try_fold(0, |most, it| Ok(steps(it)?.max(most)))
    }
}
