//! Loads the snapshot that a source sends ahead of its stream.

use std::io::{BufRead, Read};
use std::ops::ControlFlow;
use std::time::Instant;

use thalweg::Session;
use thalweg::mirror::Position;
use thalweg::rdb::{LoadError, Loader, Progress, Reader};

use super::error::LinkError;
use super::input::{Input, Watch};
use super::streaming;
use crate::commands::Applier;
use crate::protocol::error::CommandError;
use crate::resp::parse_integer;

const END_MARK_BYTES: usize = 40;
/// The loader reports about once a mebibyte, and then waits for room for this much.
const ROOM_BYTES: usize = 2 << 20;
const UNBLOCKED: &str =
    "UNBLOCKED force unblock from blocking operation, instance state changed (master -> replica?)";

/// Replaces the mirror's data with the snapshot, which was taken at `position`.
pub fn load(
    applier: &mut Applier,
    input: &mut Input,
    watch: &Watch,
    position: Position,
) -> Result<(), LinkError> {
    // A master that writes the snapshot straight to the socket cannot know its length. It sends a
    // random mark before and after.
    let header = input.line()?;
    let (length, mark) = match (header.strip_prefix(b"$EOF:"), header.strip_prefix(b"$")) {
        (Some(mark), _) if mark.len() == END_MARK_BYTES => (None, mark),
        (_, Some(digits)) if let Some(length @ 0..) = parse_integer(digits) => {
            (Some(length.cast_unsigned()), &[][..])
        }
        _ => return Err(LinkError::refused("PSYNC", &header)),
    };
    watch.server.following.link().snapshot_bytes = length;
    let (start, started) = (input.consumed, Instant::now());
    let mut rdb = input.take(length.unwrap_or(u64::MAX));
    let loaded = load_rdb(applier, &mut rdb, watch, position, start);
    let unread = rdb.limit();
    applier.position = match loaded {
        // The fault is then the link's, and not the snapshot's.
        Err(LinkError::Snapshot(_)) if unread > 0 && input.has_run_out() => {
            return Err(input.take_end());
        }
        loaded => loaded?,
    };
    let mut end = Vec::new();
    if input.take(mark.len() as u64).read_to_end(&mut end)? < mark.len() {
        return Err(input.take_end());
    }
    if (length.is_some() && unread > 0) || end != mark {
        return Err(LinkError::Protocol("a snapshot that does not end where it should".into()));
    }
    streaming::commit(applier, watch)?;
    let link = watch.server.following.link();
    let (keys, entries, bytes) = (link.loaded_keys, link.loaded_entries, link.loaded_bytes);
    drop(link);
    let seconds = started.elapsed().as_millis() as f64 / 1000.0;
    tracing::info!(keys, entries, bytes, seconds, "loaded the source's snapshot");
    Ok(())
}

/// `start` is how many bytes of the connection came before the RDB.
fn load_rdb(
    applier: &mut Applier,
    rdb: impl BufRead,
    watch: &Watch,
    position: Position,
    start: u64,
) -> Result<Position, LinkError> {
    // The old copy is kept until the new one has at least begun well, and is still wanted.
    let mut reader = Reader::new(rdb).map_err(LinkError::Snapshot)?;
    if watch.is_interrupted() {
        return Err(LinkError::Interrupted);
    }
    applier.begin_load()?;
    // A reader that is waiting would be served a part of the data.
    watch.server.clients.for_each(|client| _ = client.unblock(Some(CommandError::new(UNBLOCKED))));
    watch.server.following.link().snapshots += 1;

    wait_for_room(&applier.session, watch)?;
    let (session, mut failure) = (applier.session.clone(), LinkError::Interrupted);
    let observe = |progress: &Progress| {
        report(watch, start, progress);
        let waited = wait_for_room(&session, watch).map_err(|error| failure = error);
        if waited.is_ok() { ControlFlow::Continue(()) } else { ControlFlow::Break(()) }
    };
    // The source will say when a key has expired.
    let loader = Loader::new(&session).keep_expired(true).progress(observe);
    let loaded = match loader.omissions(|it| applier.omit_from_snapshot(it)).load(&mut reader) {
        Ok(loaded) => loaded,
        Err(LoadError::Read(error)) => return Err(LinkError::Snapshot(error)),
        Err(LoadError::Store(error)) => return Err(error.into()),
        Err(LoadError::Cancelled) => return Err(failure),
    };
    let (bytes, keys, entries) = (reader.offset(), loaded.keys, loaded.entries);
    report(watch, start, &Progress { bytes, keys, entries });
    for module in reader.module_data() {
        tracing::warn!(
            module,
            "a module's own data, such as the definitions of indexes, is not carried"
        );
    }
    // A source that is itself a replica passes its master's stream on, which may not select anew.
    let database = reader.aux("repl-stream-db").and_then(parse_integer);
    let version = reader.version();
    Ok(Position {
        database: database.and_then(|it| it.try_into().ok()).unwrap_or(0),
        rdb_version: version.trim_start_matches(char::is_alphabetic).parse().unwrap_or(u16::MAX),
        ..position
    })
}

fn report(watch: &Watch, start: u64, progress: &Progress) {
    let mut link = watch.server.following.link();
    (link.loaded_keys, link.loaded_entries) = (progress.keys, progress.entries);
    link.loaded_bytes = progress.bytes;
    link.note_applied(start + progress.bytes);
}

/// A load that met a full disk would have to start again.
fn wait_for_room(session: &Session, watch: &Watch) -> Result<(), LinkError> {
    while !watch.is_interrupted() {
        match session.check_room_for(ROOM_BYTES) {
            Ok(()) => {
                watch.end_stall();
                return Ok(());
            }
            Err(error) => watch.stall(error)?,
        }
    }
    Err(LinkError::Interrupted)
}
