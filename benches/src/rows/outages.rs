//! How long writes stop when a member of a replica set is killed or restarted.

use std::time::Instant;

use anyhow::Result;

use super::Lab;
use super::roamers::{self, Receipts};
use super::sheet::Sheet;
use crate::catalog::case::{PLAIN, RESTARTED};
use crate::peer::Peer::Thalweg;
use crate::results::Metric;
use crate::server::Trio;

pub fn failover(lab: &Lab, sheet: &mut Sheet) -> Result<()> {
    if !lab.measures(Thalweg) {
        return Ok(());
    }
    let (mut trio, mut promised) = (lab.start_trio(Thalweg)?, Vec::new());
    for number in 0..lab.failovers {
        let name = format!("failover:{number}");
        let ((leader, killed, gone), receipts) =
            roamers::during(name, &mut trio, lab.run_length() / 3, |trio| {
                let (leader, killed) = (trio.leader()?, Instant::now());
                trio.servers[leader].kill();
                Ok((leader, killed, Instant::now()))
            })?;
        // The reply to an earlier write may have been on its way from the old leader.
        let outage = receipts.first_sent_after(gone)? - killed;
        eprintln!("  {Thalweg}: writes were back after {outage:.2?}");
        sheet.record(PLAIN, Thalweg, Metric::Gap, outage.as_secs_f64());
        promised.push(receipts);
        trio.servers[leader].start()?;
        trio.catch_up()?;
    }
    sheet.record(PLAIN, Thalweg, Metric::Count, f64::from(lab.failovers));
    check_kept(&trio, &promised, sheet)
}

pub fn rolling_restart(lab: &Lab, sheet: &mut Sheet) -> Result<()> {
    if !lab.measures(Thalweg) {
        return Ok(());
    }
    let (mut trio, mut promised) = (lab.start_trio(Thalweg)?, Vec::new());
    for round in 0..lab.rounds {
        let leader = trio.leader()?;
        for (step, case) in RESTARTED.into_iter().enumerate() {
            let member = (leader + 1 + step) % trio.servers.len();
            let name = format!("restart:{round}:{step}");
            let (signalled, receipts) =
                roamers::during(name, &mut trio, lab.run_length() / 3, |trio| {
                    let signalled = Instant::now();
                    trio.servers[member].restart()?;
                    trio.catch_up()?;
                    Ok(signalled)
                })?;
            let (gap, client_gap) = (receipts.gap(signalled), receipts.client_gap(signalled));
            eprintln!("  {case}: a gap of {gap:.0?}, and of {client_gap:.0?} for one client");
            sheet.record(case, Thalweg, Metric::Gap, gap.as_secs_f64());
            sheet.record(case, Thalweg, Metric::ClientGap, client_gap.as_secs_f64());
            promised.push(receipts);
        }
    }
    check_kept(&trio, &promised, sheet)
}

/// Done at the end, since a later disturbance could lose an earlier one's writes.
fn check_kept(trio: &Trio, promised: &[Receipts], sheet: &mut Sheet) -> Result<()> {
    trio.catch_up()?;
    promised.iter().try_for_each(|receipts| receipts.check_kept(trio))?;
    let writes: usize = promised.iter().map(Receipts::count).sum();
    sheet.record(PLAIN, Thalweg, Metric::Requests, writes as f64);
    Ok(())
}
