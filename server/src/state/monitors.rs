//! MONITOR: the connections that watch, and the lines that they are sent.

use std::collections::BTreeMap;
use std::io::Write;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::SystemTime;

use parking_lot::Mutex;

use super::handle::ClientHandle;
use super::profile::Peer;
use super::secrets::{REDACTED, may_be_secret};
use super::stats::Counter;
use crate::process::clock::unix_time;
use crate::resp::Args;

#[derive(Default)]
pub struct Monitors {
    /// Lets commands skip everything else here while nobody watches.
    is_watched: AtomicBool,
    watchers: Mutex<BTreeMap<u64, Arc<ClientHandle>>>,
    /// Monitors that were disconnected for falling behind.
    pub dropped: Counter,
}

impl Monitors {
    #[inline]
    pub fn are_watching(&self) -> bool {
        self.is_watched.load(Ordering::Relaxed)
    }

    pub fn add(&self, client: &Arc<ClientHandle>) {
        let mut watchers = self.watchers.lock();
        watchers.insert(client.id, client.clone());
        self.is_watched.store(true, Ordering::Relaxed);
    }

    /// The lines that wait for it are dropped, because it would take them for replies.
    pub fn remove(&self, client: &ClientHandle) {
        let mut watchers = self.watchers.lock();
        watchers.remove(&client.id);
        self.is_watched.store(!watchers.is_empty(), Ordering::Relaxed);
        drop(client.take_monitor_lines());
    }

    /// Queues the lines for every monitor, and drops those that would have over `limit_bytes`.
    pub fn publish(&self, trace: Trace, limit_bytes: usize) {
        for client in self.watchers.lock().values().filter(|client| !client.is_killed()) {
            if trace.is_cut || !client.deliver_monitor_lines(&trace.lines, limit_bytes) {
                tracing::warn!(
                    client = client.peer.address,
                    "dropping a monitor that is over pubsub-buffer-bytes"
                );
                self.dropped.add(1);
                client.kill();
            }
        }
    }
}

/// The lines of one command, transaction or script, encoded as simple strings.
#[derive(Default)]
pub struct Trace {
    lines: Vec<u8>,
    /// Whether it has outgrown every monitor's buffer, so that the rest was not worth encoding.
    is_cut: bool,
}

impl Trace {
    #[inline]
    pub fn is_empty(&self) -> bool {
        self.lines.is_empty()
    }

    /// Adds the line of the command that the table calls `name`. A script's call has no `sender`.
    pub fn add(
        &mut self,
        database: usize,
        sender: Option<&Peer>,
        name: &str,
        args: Args<'_>,
        limit_bytes: usize,
    ) {
        if self.is_cut {
            return;
        }
        let (out, now) = (&mut self.lines, unix_time(SystemTime::now()));
        let (kind, place) = match sender {
            None => ("", "lua"),
            Some(peer) if peer.is_unix => ("unix:", peer.address.trim_end_matches(":0")),
            Some(peer) => ("", peer.address.as_str()),
        };
        let (seconds, micros, place) = (now.as_secs(), now.subsec_micros(), place.escape_debug());
        // Writing to memory cannot fail.
        let _ = write!(out, "+{seconds}.{micros:06} [{database} {kind}{place}]");
        for (index, arg) in args.iter().enumerate() {
            let shown = if may_be_secret(name, args, index) { REDACTED } else { arg };
            if out.len() + shown.len() > limit_bytes {
                self.is_cut = true;
                return;
            }
            out.push(b' ');
            quote(shown, out);
        }
        out.extend_from_slice(b"\r\n");
    }
}

/// Spells an argument as redis-cli reads it. No byte of the result is a control character.
fn quote(arg: &[u8], out: &mut Vec<u8>) {
    out.push(b'"');
    for &byte in arg {
        match byte {
            b'\'' => out.push(byte),
            0x07 => out.extend_from_slice(b"\\a"),
            0x08 => out.extend_from_slice(b"\\b"),
            _ => out.extend(byte.escape_ascii()),
        }
    }
    out.push(b'"');
}
