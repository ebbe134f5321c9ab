//! The limits on the passes of one transaction.
//!
//! A [`Pass`] goes through whole keys, however short its request and its reply are. One is a job
//! that the client asked for. Thousands over the same keys would hold the store for their number
//! times its size, and what they store would stay in memory until the commit. They are weighed
//! before EXEC runs anything, so a limit never splits a transaction.

use std::cmp::Reverse;
use std::collections::{BTreeSet, HashMap, HashSet};
use std::slice;

use thalweg::collections::KeySummary;

use super::context::Context;
use super::cursors::{ScanOptions, Scanned};
use super::table::CommandRow;
use super::values::sorted_sets::range_to_store;
use crate::client::Transaction;
use crate::protocol::error::{CommandError, CommandResult};
use crate::protocol::spec::{Flag, KeyFlag, Pass};
use crate::resp::Args;

/// A transaction may go through its keys this many times, and through `FEW_BYTES` in any case.
const MAX_TIMES: u64 = 8;
const FEW_BYTES: u64 = 64 << 20;
/// The same for looking through lists. Job queues send many such commands at once, which mostly
/// stop early and only compare, so these have far more room.
const MAX_SEEKS: u64 = 1000;
const FEW_SOUGHT_BYTES: u64 = 16 << 30;
const SMALL_PAGE: usize = 1000;
/// Measuring a range takes a step for each member, so one transaction's ranges share this many.
const MEASURED_MEMBERS: usize = 1_000_000;
/// What a member of a range counts for besides its own bytes.
const MEMBER_BYTES: u64 = 16;

/// For a scan of one collection. A small page costs little whatever the collection's size, and a
/// page without a filter is paid for by its reply.
pub fn of_scan(args: Args<'_>) -> Option<Pass> {
    let options = ScanOptions::parse(args.skip(3), Scanned::Fields).ok()?;
    (options.pattern != b"*" && options.count > SMALL_PAGE).then_some(Pass::All)
}

/// A key's number of elements, and its bytes.
#[derive(Clone, Copy, Default)]
struct Size {
    len: u64,
    bytes: u64,
}

impl Size {
    fn max(self, other: Self) -> Self {
        Self { len: self.len.max(other.len), bytes: self.bytes.max(other.bytes) }
    }
}

/// A queued command.
struct Step<'a> {
    row: &'static CommandRow,
    args: Args<'a>,
    pass: Option<Pass>,
}

impl<'a> Step<'a> {
    /// The keys that it passes over, or whose contents it may move to another key.
    fn sources(&self) -> Vec<&'a [u8]> {
        let moves = self.row.has(Flag::Write) && self.row.keys_in(self.args).nth(1).is_some();
        let sources = self.row.keys_in(self.args).filter(|(_, usage)| match self.pass {
            Some(_) => !usage.flags.contains(&KeyFlag::Overwrite),
            None => moves && usage.needs_read(),
        });
        let mut seen = BTreeSet::new();
        sources.map(|(key, _)| key).filter(|key| seen.insert(*key)).collect()
    }

    fn targets(&self) -> Vec<&'a [u8]> {
        let targets = self.row.keys_in(self.args).filter(|(_, usage)| usage.needs_write());
        targets.map(|(key, _)| key).collect()
    }
}

/// Refuses a transaction whose passes would read or store too much.
pub fn check(ctx: &Context<'_>, transaction: &Transaction) -> CommandResult {
    let steps = transaction.queue.iter().map(|queued| {
        let (row, args) = (&ctx.table.all()[queued.id], queued.args.args());
        Step { row, args, pass: row.pass.and_then(|pass| pass(args)) }
    });
    let (mut passes, mut seeks) = (0, 0);
    for pass in steps.clone().filter_map(|step| step.pass) {
        *(if pass == Pass::UntilFound { &mut seeks } else { &mut passes }) += 1;
    }
    if passes <= 1 && seeks <= MAX_SEEKS {
        return Ok(());
    }
    let steps = Vec::from_iter(steps);
    let roams = steps.iter().any(|step| matches!(step.row.name, "select" | "swapdb"));
    let mut sizes = sizes(ctx, &steps, roams)?;
    let (mut changed, mut measurable) = (HashSet::new(), MEASURED_MEMBERS);
    let all_bytes = sizes.values().map(|it| it.bytes).sum::<u64>() + transaction.bytes as u64;
    let (mut read, mut sought, mut stored, mut largest_stored) = (0u64, 0u64, 0u64, 0);
    for step in &steps {
        let sources = step.sources();
        // A range can be measured now only if the command will find its source as it is now.
        let is_known = |key: &&[u8]| !roams && !changed.contains(key);
        let measured = match step.pass {
            Some(Pass::Range) if sources.iter().all(is_known) => {
                measure_range(ctx, step.args, &mut measurable)?
            }
            _ => None,
        };
        let weight @ Size { bytes, .. } = measured.unwrap_or_else(|| {
            weigh(step.pass, &Vec::from_iter(sources.iter().map(|key| sizes[key])))
        });
        let targets = step.targets();
        if step.pass == Some(Pass::UntilFound) {
            sought = sought.saturating_add(bytes);
        } else if step.pass.is_some() {
            read = read.saturating_add(bytes);
            if step.row.keys_in(step.args).any(|it| it.1.flags.contains(&KeyFlag::Overwrite)) {
                (stored, largest_stored) =
                    (stored.saturating_add(bytes), bytes.max(largest_stored));
            }
        }
        // Later passes must be weighed by what the transaction itself may have put in a key.
        let sent = step.args.iter().map(<[u8]>::len).sum::<usize>() / targets.len().max(1);
        for key in targets {
            if let Some(size) = sizes.get_mut(key) {
                changed.insert(key);
                *size = size.max(weight);
                size.bytes = size.bytes.saturating_add(sent as u64).min(all_bytes);
            }
        }
    }
    if read > FEW_BYTES.max(MAX_TIMES * all_bytes) {
        return Err(CommandError::formatted(format!(
            "ERR too many passes over the same keys: the limit is {MAX_TIMES} times their size, \
             or {} MiB if that is more",
            FEW_BYTES >> 20
        )));
    }
    if sought > FEW_SOUGHT_BYTES.max(MAX_SEEKS.saturating_mul(all_bytes)) {
        return Err(CommandError::formatted(format!(
            "ERR too many LPOS, LINSERT and LREM on the same lists: the limit is {MAX_SEEKS} times \
             their size, or {} GiB if that is more",
            FEW_SOUGHT_BYTES >> 30
        )));
    }
    // The largest is left out, because it would be allowed alone.
    let limit = ctx.client.settings.limits.max_transaction_bytes;
    if stored - largest_stored > limit as u64 {
        return Err(CommandError::formatted(format!(
            "ERR transaction may copy or store too much: the limit is {limit} bytes \
             (max-transaction-bytes)"
        )));
    }
    Ok(())
}

/// The size of a range, if it has no more members than are left of `measurable`. The members are
/// visited because a few of them may hold most of the key's bytes.
fn measure_range(
    ctx: &Context<'_>,
    args: Args<'_>,
    measurable: &mut usize,
) -> CommandResult<Option<Size>> {
    let mut members = match range_to_store(ctx, args) {
        Ok(members) => members,
        Err(error) if error.would_block() => return Err(error),
        // The command reports this in its place.
        Err(_) => return Ok(None),
    };
    let Some(left) = measurable.checked_sub(members.len()) else { return Ok(None) };
    *measurable = left;
    let mut size = Size { len: members.len() as u64, bytes: 0 };
    while members.visit_some(|member, _| size.bytes += member.len() as u64 + MEMBER_BYTES) {}
    Ok(Some(size))
}

/// The most that a command goes through, or moves, given the sizes of its sources.
fn weigh(pass: Option<Pass>, sources: &[Size]) -> Size {
    // The members of this source are looked up in each that has as many or more.
    let probing = match pass {
        None => return sources.iter().copied().fold(Size::default(), Size::max),
        Some(Pass::All | Pass::Range | Pass::UntilFound) => None,
        Some(Pass::Smallest) => sources.iter().min_by_key(|it| (it.len, Reverse(it.bytes))),
        Some(Pass::First) => sources.first(),
    };
    let walked = sources.iter().map(|size| probing.filter(|it| it.len <= size.len).unwrap_or(size));
    walked.fold(Size::default(), |sum, it| Size {
        len: sum.len.saturating_add(it.len),
        bytes: sum.bytes.saturating_add(it.bytes),
    })
}

/// The size of each source now. If the transaction changes databases, a name stands for the
/// largest key that has it.
fn sizes<'a>(
    ctx: &Context<'_>,
    steps: &[Step<'a>],
    roams: bool,
) -> thalweg::Result<HashMap<&'a [u8], Size>> {
    let databases = if roams { ctx.databases } else { slice::from_ref(ctx.database()) };
    let mut sizes =
        HashMap::from_iter(steps.iter().flat_map(Step::sources).map(|key| (key, Size::default())));
    for (key, size) in &mut sizes {
        for database in databases {
            if let Some(KeySummary { len, bytes, .. }) = database.key(*key).summary()? {
                *size = size.max(Size { len, bytes });
            }
        }
    }
    Ok(sizes)
}
