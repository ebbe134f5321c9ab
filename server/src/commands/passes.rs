//! The limits on the passes of one transaction.
//!
//! A [`Pass`] goes through whole keys, however short its request and its reply are. One is a job
//! that the client asked for. Thousands over the same keys would hold the store for their number
//! times its size, and what they store would stay in memory until the commit. They are weighed
//! before EXEC runs anything, so a limit never splits a transaction.

use std::cmp::Reverse;
use std::collections::{BTreeSet, HashMap, HashSet};

use thalweg::Database;
use thalweg::collections::KeySummary;

use super::context::Context;
use super::pass_kinds::count_among;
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
/// What a pending entry counts for in such a seek. Passing one may look its entry up.
const PENDING_BYTES: u64 = 256;
/// Measuring a range takes a step for each member, so one transaction's ranges share this many.
const MEASURED_MEMBERS: usize = 1_000_000;
/// What a member of a range counts for besides its own bytes.
const MEMBER_BYTES: u64 = 16;

/// A key's number of elements, its bytes, and its pending entries.
#[derive(Clone, Copy, Default)]
pub struct Size {
    pub len: u64,
    pub bytes: u64,
    pub pending: u64,
}

impl Size {
    fn max(self, other: Self) -> Self {
        Self {
            len: self.len.max(other.len),
            bytes: self.bytes.max(other.bytes),
            pending: self.pending.max(other.pending),
        }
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

    /// The most entries of one stream that it may make pending.
    fn deliveries(&self) -> u64 {
        match self.row.name {
            "xreadgroup" => count_among(self.args, 4).unwrap_or(u64::MAX),
            "xclaim" | "xnack" => self.args.len() as u64,
            _ => 0,
        }
    }

    /// The keys that it may change. XREADGROUP's are described as only read, as they are in Redis.
    fn targets(&self) -> Vec<&'a [u8]> {
        let delivers = self.deliveries() > 0;
        let targets = self.row.keys_in(self.args).filter(|it| delivers || it.1.needs_write());
        targets.map(|(key, _)| key).collect()
    }
}

/// Refuses a transaction whose passes would read or store too much. `restored` has the size of
/// what each RESTORE in it makes, which can be thousands of times that of its payload.
pub fn check(ctx: &Context<'_>, transaction: &Transaction, restored: &[Size]) -> CommandResult {
    let steps = transaction.queue.iter().map(|queued| {
        let (row, args) = (&ctx.table.all()[queued.id], queued.args);
        Step { row, args, pass: row.pass.and_then(|pass| pass(args)) }
    });
    let (mut passes, mut seeks) = (0, 0);
    for pass in steps.clone().filter_map(|step| step.pass) {
        *(if pass.is_seek() { &mut seeks } else { &mut passes }) += 1;
    }
    if passes <= 1 && seeks <= MAX_SEEKS {
        return Ok(());
    }
    let steps = Vec::from_iter(steps);
    let databases = ctx.databases_of(transaction);
    let (roams, mut sizes) = (databases.len() > 1, sizes(databases, &steps)?);
    let (mut changed, mut measurable) = (HashSet::new(), MEASURED_MEMBERS);
    let all = sizes.values().chain(restored);
    let all_bytes =
        all.clone().map(|it| it.bytes).sum::<u64>() + transaction.queue.memory_bytes() as u64;
    let all_pending = all.map(|it| it.pending).sum::<u64>();
    let mut restored = restored.iter().copied();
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
        let (targets, deliveries) = (step.targets(), step.deliveries());
        if let Some(Pass::Pending(most)) = step.pass {
            sought = sought.saturating_add(weight.pending.min(most).saturating_mul(PENDING_BYTES));
        } else if step.pass == Some(Pass::UntilFound) {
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
        let made = if step.row.name == "restore" { restored.next() } else { None };
        for key in targets {
            if let Some(size) = sizes.get_mut(key) {
                changed.insert(key);
                *size = size.max(made.unwrap_or(weight));
                size.bytes = size.bytes.saturating_add(sent as u64).min(all_bytes);
                size.len += u64::from(step.row.name == "xadd");
                size.pending += deliveries.min(size.len);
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
    let seekable = all_bytes + all_pending * PENDING_BYTES;
    if sought > FEW_SOUGHT_BYTES.max(MAX_SEEKS.saturating_mul(seekable)) {
        return Err(CommandError::formatted(format!(
            "ERR too many LPOS, LINSERT, LREM, XREDRIVE, XAUTOCLAIM and XSETID on the same keys: the \
             limit is {MAX_SEEKS} times their size, or {} GiB if that is more",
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
    let mut size = Size { len: members.len() as u64, ..Size::default() };
    while members.visit_some(|member, _| size.bytes += member.len() as u64 + MEMBER_BYTES) {}
    Ok(Some(size))
}

/// The most that a command goes through, or moves, given the sizes of its sources.
fn weigh(pass: Option<Pass>, sources: &[Size]) -> Size {
    // The members of this source are looked up in each that has as many or more.
    let probing = match pass {
        None => return sources.iter().copied().fold(Size::default(), Size::max),
        Some(Pass::All | Pass::Range | Pass::UntilFound | Pass::Pending(_)) => None,
        Some(Pass::Smallest) => sources.iter().min_by_key(|it| (it.len, Reverse(it.bytes))),
        Some(Pass::First) => sources.first(),
    };
    let walked = sources.iter().map(|size| probing.filter(|it| it.len <= size.len).unwrap_or(size));
    walked.fold(Size::default(), |sum, it| Size {
        len: sum.len.saturating_add(it.len),
        bytes: sum.bytes.saturating_add(it.bytes),
        pending: sum.pending.max(it.pending),
    })
}

/// The size of each source now. If the transaction changes databases, a name stands for the
/// largest key that has it.
fn sizes<'a>(
    databases: &[Database],
    steps: &[Step<'a>],
) -> thalweg::Result<HashMap<&'a [u8], Size>> {
    let mut sizes =
        HashMap::from_iter(steps.iter().flat_map(Step::sources).map(|key| (key, Size::default())));
    for (key, size) in &mut sizes {
        for database in databases {
            if let Some(KeySummary { len, bytes, pending, .. }) = database.key(*key).summary()? {
                *size = size.max(Size { len, bytes, pending });
            }
        }
    }
    Ok(sizes)
}
