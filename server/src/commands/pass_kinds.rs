//! Whether a request is a [`Pass`], for the commands whose options decide that.

use super::cursors::{ScanOptions, Scanned};
use crate::protocol::spec::Pass;
use crate::resp::{Args, parse_integer};

const SMALL_PAGE: usize = 1000;

/// For a scan of one collection. A small page costs little whatever the collection's size, and a
/// page without a filter is paid for by its reply.
pub fn of_scan(args: Args<'_>) -> Option<Pass> {
    let options = ScanOptions::parse(args.skip(3), Scanned::Fields).ok()?;
    (options.pattern != b"*" && options.count > SMALL_PAGE).then_some(Pass::All)
}

/// For XAUTOCLAIM, which passes over up to ten entries for each that it may claim.
pub fn of_auto_claim(args: Args<'_>) -> Option<Pass> {
    let rows = count_among(args, 6)?.saturating_mul(10);
    (rows > SMALL_PAGE as u64).then_some(Pass::Pending(rows))
}

/// The last COUNT among the options that start at `first`, if it is positive.
pub fn count_among(args: Args<'_>, first: usize) -> Option<u64> {
    let options = (first..args.len()).take_while(|at| !args.is(*at, "STREAMS"));
    let at = options.filter(|at| args.is(*at, "COUNT")).last()?;
    u64::try_from(parse_integer(args.get(at + 1)?)?).ok().filter(|count| *count > 0)
}
