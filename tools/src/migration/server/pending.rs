//! Reads groups and their pending entries.
//!
//! XPENDING can be paged but gives only idle times, and XINFO gives delivery times but only from the
//! start. So each page begins with a row whose time is known, which tells the exact moment that its
//! idle times were taken at.

use thalweg::rdb::{ConsumerState, GroupState, Pending};
use thalweg::{Id, Name};

use super::{is_absence, is_redirection};
use crate::migration::Result;
use crate::migration::client::{Paged, Reply, Wire, run_paged};
use crate::migration::model::now_ms;

const PAGE_ROWS: usize = 1000;
const ROW_BYTES: usize = 64;

/// Pending entries that are still to be read.
pub struct Rows {
    /// The positions of the stream among those described, and of the group among its groups.
    pub stream: usize,
    pub group: usize,
    key: Name,
    group_name: Name,
    /// `None` stands for the released entries, which only a listing of all can find.
    owner: Option<Name>,
    /// The row to start at, and when it was delivered.
    known: (Id, u64),
    expected: u64,
    pub found: Vec<Pending>,
}

/// Reads a group of `XINFO STREAM FULL COUNT 1`, and adds to `rest` what that leaves out.
pub fn group(
    info: &Reply,
    key: &Name,
    (stream, group): (usize, usize),
    rest: &mut Vec<Rows>,
) -> Result<GroupState> {
    let mut state = GroupState {
        name: info.field("name")?.name()?,
        cursor: info.field("last-delivered-id")?.id()?,
        entries_read: info.optional_number("entries-read")?,
        consumers: Vec::new(),
        pending: Vec::new(),
    };
    let mut read_later = |owner, known, expected| {
        let (key, group_name, found) = (key.clone(), state.name.clone(), Vec::new());
        rest.push(Rows { stream, group, key, group_name, owner, known, expected, found });
    };
    for consumer in info.field("consumers")?.items()? {
        let (name, seen) =
            (consumer.field("name")?.name()?, consumer.field("seen-time")?.number()?);
        // Before 7.2 there is no active time, and Redis takes the seen time for it when it upgrades.
        let active = consumer.optional("active-time")?.map(Reply::integer).transpose()?;
        let active = active.map_or(Some(seen), |it| it.try_into().ok());
        if let Some(first) = consumer.field("pending")?.items()?.first() {
            let (id, delivered_at) = (first.at(0)?.id()?, first.at(1)?.number()?);
            let (owner, deliveries) = (Some(name.clone()), first.at(2)?.number()?);
            match consumer.field("pel-count")?.number()? {
                1 => state.pending.push(Pending { id, owner, delivered_at, deliveries }),
                count => read_later(owner, (id, delivered_at), count),
            }
        }
        state.consumers.push(ConsumerState { name, seen, active });
    }
    if info.optional_number("nacked-count")?.unwrap_or(0) > 0 {
        read_later(None, (Id::MIN, 0), info.field("pel-count")?.number()?);
    }
    Ok(state)
}

pub fn read(wire: &mut Wire, mut rest: Vec<Rows>) -> Result<Vec<Rows>> {
    run_paged(wire, rest.len(), &mut rest).map(|()| rest)
}

impl Paged for Vec<Rows> {
    fn ask(&mut self, job: usize, wire: &mut Wire) -> usize {
        let rows = &self[job];
        let (first, count) = (rows.known.0.to_string(), PAGE_ROWS.to_string());
        let words: [&[u8]; 6] =
            [b"XPENDING", &rows.key, &rows.group_name, first.as_bytes(), b"+", count.as_bytes()];
        wire.queue(&Vec::from_iter(words.into_iter().chain(rows.owner.as_deref())));
        ROW_BYTES * rows.expected.min(PAGE_ROWS as u64) as usize
    }

    fn read(&mut self, job: usize, wire: &mut Wire) -> Result<bool> {
        let page = match Reply::read(wire)? {
            Reply::Error(it) if is_absence(&it) || is_redirection(&it) => return Ok(false),
            Reply::Error(message) => return Err(wire.rejected(message)),
            page => page,
        };
        let (rows, page) = (&mut self[job], page.items()?);
        let (start, mut taken_at) = (rows.known, None);
        for row in page {
            // The idle time of a released entry is -1.
            let (id, idle_ms) = (row.at(0)?.id()?, row.at(2)?.integer()?);
            // If the known row has gone, the group is in use, and a later pass reads it again.
            let now = *taken_at.get_or_insert_with(|| match id == start.0 {
                true => start.1.saturating_add_signed(idle_ms),
                false => now_ms(),
            });
            let delivered_at =
                rows.owner.as_ref().map_or(0, |_| now.saturating_sub_signed(idle_ms));
            rows.known = (id, delivered_at);
            if rows.owner.is_some() || idle_ms < 0 {
                let (owner, deliveries) = (rows.owner.clone(), row.at(3)?.number()?);
                rows.found.push(Pending { id, owner, delivered_at, deliveries });
            }
        }
        Ok(page.len() >= PAGE_ROWS && rows.known.0 > start.0)
    }
}
