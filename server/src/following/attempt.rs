//! One attempt to follow: from connecting until the link ends.

use std::convert::Infallible;

use thalweg::Store;
use thalweg::mirror::{Phase, Position};

use super::error::LinkError;
use super::input::{Input, Watch};
use super::link::Link;
use super::{snapshot, streaming};
use crate::commands::Applier;
use crate::config::Address;

const REPLICATION_ID_BYTES: usize = 40;

/// How a master answers PSYNC.
enum Start {
    Snapshot(Position),
    /// It goes on from the offset, perhaps under a new ID.
    Continue(Option<String>),
}

/// `may_replace` says whether a whole copy may give way to a snapshot of another history. It is
/// used up once the source has been followed.
pub fn follow(
    watch: &Watch,
    store: Store,
    source: &Address,
    may_replace: &mut bool,
) -> Result<Infallible, LinkError> {
    let following = &watch.server.following;
    let is_whole = store.mirror_phase() == Some(Phase::Streaming);
    let mut applier = Applier::new(watch.server.clone(), store)?;
    let Position { replication_id: known_id, offset, .. } = applier.position.clone();
    let is_repaired = is_whole && known_id.is_empty();
    if is_repaired && !*may_replace && has_keys(&applier.store)? {
        return Err(LinkError::Repaired);
    }
    let can_resume = is_whole && !is_repaired;
    let resume = can_resume.then(|| (known_id.clone(), offset));
    let mut input =
        Input::new(Link::open(watch.server.clone(), source.clone(), resume)?, watch.clone());

    let line = input.line()?;
    match parse_start(&line).ok_or_else(|| LinkError::refused("PSYNC", &line))? {
        Start::Continue(_) if !can_resume => {
            return Err(LinkError::Protocol("CONTINUE, with nothing to continue".into()));
        }
        Start::Continue(new_id) => {
            following.link().problem = None;
            applier.position.replication_id = new_id.unwrap_or(known_id);
            // After a crash the recovered offset need not have been synced yet.
            streaming::commit(&applier, watch)?;
            following.link().resumptions += 1;
            tracing::info!(%source, offset, "following on from the stored offset");
        }
        Start::Snapshot(position) => {
            let is_other_history = is_whole && position.replication_id != known_id;
            if is_other_history && !*may_replace && has_keys(&applier.store)? {
                return Err(LinkError::OtherHistory);
            }
            tracing::info!(%source, "the source is sending a snapshot");
            following.link().begin_snapshot();
            // This keeps the link alive and vouches for nothing.
            input.link.acknowledge(0);
            snapshot::load(&mut applier, &mut input, watch, position)?;
        }
    }
    *may_replace = false;
    watch.end_stall();
    following.link().begin_stream(applier.position.offset, input.consumed);
    input.link.acknowledge(applier.position.offset);
    streaming::run(&mut applier, &mut input, watch)
}

fn has_keys(store: &Store) -> thalweg::Result<bool> {
    let counts = (0..Store::DATABASES).map(|index| store.database(index)?.stored_keys());
    Ok(counts.sum::<thalweg::Result<u64>>()? > 0)
}

fn parse_start(line: &[u8]) -> Option<Start> {
    let checked = |id: &str| {
        let is_id =
            id.len() == REPLICATION_ID_BYTES && id.bytes().all(|it| it.is_ascii_alphanumeric());
        is_id.then(|| id.to_owned())
    };
    Some(match Vec::from_iter(str::from_utf8(line).ok()?.split(' '))[..] {
        ["+FULLRESYNC", id, offset] => Start::Snapshot(Position {
            replication_id: checked(id)?,
            offset: offset.parse::<i64>().ok()?.try_into().ok()?,
            ..Position::default()
        }),
        ["+CONTINUE", id] => Start::Continue(Some(checked(id)?)),
        ["+CONTINUE"] => Start::Continue(None),
        _ => return None,
    })
}
