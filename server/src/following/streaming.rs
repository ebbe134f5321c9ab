//! Applies the replication stream, a batch at a time.
//!
//! A batch is one transaction, which also records the offset that it ends at. A crash therefore
//! neither loses nor repeats a command, and never splits one of the source's own transactions.

use std::convert::Infallible;
use std::io::BufRead;
use std::thread;
use std::time::Duration;

use thalweg::Fsync;

use super::backlog::{Backlog, Cursor};
use super::error::LinkError;
use super::input::{Input, Watch};
use crate::commands::Applier;

/// A batch takes what has arrived, up to about this much. Readers of its keys wait for it.
const BATCH_BYTES: usize = 256 << 10;
const HANDOVER_PAUSE: Duration = Duration::from_millis(5);

/// When the link ends or is given up, what has arrived is applied first: it may be all that is
/// left of a source that has died.
pub fn run(
    applier: &mut Applier,
    input: &mut Input,
    watch: &Watch,
) -> Result<Infallible, LinkError> {
    let mut backlog = Backlog::default();
    loop {
        let read = read_batch(input, &mut backlog);
        while !backlog.units().is_empty() {
            if watch.is_over() {
                return Err(LinkError::Interrupted);
            }
            let (bytes, obstacle) = apply_batch(applier, backlog.units(), watch)?;
            backlog.consume(bytes);
            input.link.acknowledge(applier.position.offset);
            watch.server.following.link().note_applied(input.consumed - backlog.len() as u64);
            applier.publish();
            match obstacle {
                Some(error) if watch.is_interrupted() => return Err(error.into()),
                Some(error) => watch.stall(error)?,
                None => watch.end_stall(),
            }
        }
        if watch.is_interrupted() {
            input.link.hang_up();
        }
        read?;
    }
}

fn read_batch(input: &mut Input, backlog: &mut Backlog) -> Result<(), LinkError> {
    if input.fill_buf()?.is_empty() {
        return Err(input.take_end());
    }
    while backlog.units().len() < BATCH_BYTES {
        let bytes = input.available()?;
        let (len, extended) = (bytes.len(), backlog.extend(bytes));
        input.consume(len);
        if len == 0 || extended.is_err() {
            return extended;
        }
    }
    Ok(())
}

/// Returns how many bytes are applied and durable, and what kept the rest back.
fn apply_batch(
    applier: &mut Applier,
    units: &[u8],
    watch: &Watch,
) -> Result<(usize, Option<thalweg::Error>), LinkError> {
    // A write during a handover would keep the successor from catching up.
    let hold = watch.server.replica_set.as_ref().map(|set| &set.hold);
    let debt = hold.map(|hold| hold.owe());
    if hold.is_some_and(|hold| hold.is_on()) {
        drop(debt);
        thread::sleep(HANDOVER_PAUSE);
        return Ok((0, None));
    }
    let (session, bytes) = (&applier.session, units.len());
    if let Err(error) = session.check_room_for(bytes).and_then(|()| session.begin_with_room(bytes))
    {
        return Ok((0, Some(error)));
    }
    let (mut cursor, mut obstacle) = (Cursor::default(), None);
    let mut database = applier.position.database;
    applier.has_changed = false;
    while let Some(args) = cursor.command(units) {
        match applier.apply(args) {
            Ok(()) => {
                if cursor.advance(units) {
                    (database, applier.has_changed) = (applier.position.database, false);
                    if applier.has_written_much()? {
                        break;
                    }
                }
            }
            // Nothing can be rolled back, so half a unit must wait where it is.
            Err(error) if applier.has_changed => watch.stall(error)?,
            Err(error) => {
                obstacle = Some(error);
                break;
            }
        }
    }
    applier.position.database = database;
    applier.position.offset = applier.position.offset.saturating_add(cursor.units_end as u64);
    commit(applier, watch)?;
    Ok((cursor.units_end, obstacle))
}

/// Records the applier's position, and waits until that would survive a power cut. The source is
/// then told of it, and may count it towards WAIT.
pub fn commit(applier: &Applier, watch: &Watch) -> Result<(), LinkError> {
    while let Err(error) = applier.session.commit_at(&applier.position) {
        watch.stall(error)?;
    }
    applier.session.commit().wait()?;
    if watch.server.config.get().appendfsync != Fsync::Always {
        applier.store.sync()?;
    }
    Ok(())
}
