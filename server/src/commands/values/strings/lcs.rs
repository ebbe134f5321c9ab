//! LCS. The strings are read at one moment, and compared once the store's lock is released.

use thalweg::collections::{CommonRun, Lookup, common_runs};

use super::strings;
use crate::commands::context::Context;
use crate::protocol::error::{CommandError, CommandResult, integer};
use crate::resp::{Args, Encoder};

/// Redis limits its table of lengths, whose cells have this size.
const CELL_BYTES: usize = 4;
/// A larger table is filled away from the network thread.
const LARGE_TABLE_CELLS: usize = 1 << 20;

#[derive(Default)]
struct Options {
    only_len: bool,
    with_places: bool,
    min_run_len: usize,
    with_run_lens: bool,
}

pub fn lcs(ctx: &mut Context<'_>, args: Args<'_>) -> CommandResult {
    let found = strings(ctx).get_many(args.skip(1).take(2).iter())?;
    let (first, second) = (bytes(found.first())?, bytes(found.last())?);
    let options = Options::parse(args.skip(3))?;
    let cells = (first.len() + 1).saturating_mul(second.len() + 1);
    if cells > ctx.client.settings.limits.proto_max_bulk_len / CELL_BYTES {
        return Err(CommandError::new(
            "ERR Insufficient memory, transient memory for LCS exceeds proto-max-bulk-len",
        ));
    }
    if cells > LARGE_TABLE_CELLS {
        ctx.leave_network_thread()?;
    }
    let runs = common_runs(first, second);
    let len: usize = runs.iter().map(|run| run.len).sum();
    if options.with_places {
        ctx.reply.map(2);
        ctx.reply.bulk("matches");
        options.write_places(ctx.reply, runs);
        ctx.reply.bulk("len");
        ctx.reply.count(len);
    } else if options.only_len {
        ctx.reply.count(len);
    } else {
        let parts = runs.iter().rev().map(|run| &first[run.first..][..run.len]);
        ctx.reply.bulk(Vec::from_iter(parts).concat());
    }
    Ok(())
}

fn bytes(found: Option<&Lookup>) -> CommandResult<&[u8]> {
    match found {
        Some(Lookup::String(value)) => Ok(value),
        Some(Lookup::OtherType) => {
            Err(CommandError::new("ERR The specified keys must contain string values"))
        }
        Some(Lookup::Missing) | None => Ok(b""),
    }
}

impl Options {
    fn parse(mut rest: Args<'_>) -> CommandResult<Self> {
        let mut options = Self::default();
        while !rest.is_empty() {
            if rest.is(0, "LEN") {
                options.only_len = true;
            } else if rest.is(0, "IDX") {
                options.with_places = true;
            } else if rest.is(0, "WITHMATCHLEN") {
                options.with_run_lens = true;
            } else if rest.is(0, "MINMATCHLEN") && rest.len() > 1 {
                rest = rest.skip(1);
                options.min_run_len = integer(rest.at(0))?.try_into().unwrap_or(0);
            } else {
                return Err(CommandError::SYNTAX);
            }
            rest = rest.skip(1);
        }
        if options.only_len && options.with_places {
            return Err(CommandError::new(
                "ERR If you want both the length and indexes, please just use IDX.",
            ));
        }
        Ok(options)
    }

    fn write_places(&self, out: &mut Encoder, mut runs: Vec<CommonRun>) {
        runs.retain(|run| run.len >= self.min_run_len);
        out.array(runs.len());
        for run in runs {
            out.array(2 + usize::from(self.with_run_lens));
            for start in [run.first, run.second] {
                out.array(2);
                out.count(start);
                out.count(start + run.len - 1);
            }
            if self.with_run_lens {
                out.count(run.len);
            }
        }
    }
}
