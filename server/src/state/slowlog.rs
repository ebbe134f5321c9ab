//! The most recent slow commands.

use std::collections::VecDeque;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::{Duration, SystemTime};

use parking_lot::Mutex;

use super::secrets::{REDACTED, may_be_secret};
use crate::config::Config;
use crate::protocol::spec::{Flag, Spec};
use crate::resp::{Args, OwnedArgs};

const MAX_ARGUMENTS: usize = 32;
const MAX_ARGUMENT_BYTES: usize = 128;

#[derive(Clone)]
pub struct SlowCommand {
    pub id: u64,
    pub at: SystemTime,
    pub took: Duration,
    /// The arguments, shortened and with secrets removed.
    pub args: OwnedArgs,
    pub client_address: String,
    pub client_name: String,
}

#[derive(Default)]
pub struct SlowLog {
    threshold_micros: AtomicU64,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    /// Newest first.
    commands: VecDeque<SlowCommand>,
    capacity: usize,
    next_id: u64,
}

impl SlowLog {
    pub fn configure(&self, config: &Config) {
        let threshold = config.slowlog_log_slower_than.map_or(u64::MAX, |it| it.as_micros() as u64);
        self.threshold_micros.store(threshold, Ordering::Relaxed);
        let mut state = self.state.lock();
        state.capacity = config.slowlog_max_len;
        state.commands.truncate(config.slowlog_max_len);
    }

    /// Whether a command that took this long is to be recorded.
    #[inline]
    pub fn wants(&self, spec: &Spec, took: Duration) -> bool {
        took.as_micros() >= self.threshold_micros.load(Ordering::Relaxed).into()
            && !spec.has(Flag::SkipSlowlog)
    }

    #[cold]
    pub fn record(
        &self,
        spec: &Spec,
        args: Args<'_>,
        took: Duration,
        address: String,
        name: String,
    ) {
        let args = abridge(spec, args);
        let mut state = self.state.lock();
        let (id, capacity) = (state.next_id, state.capacity);
        state.next_id += 1;
        state.commands.push_front(SlowCommand {
            id,
            at: SystemTime::now(),
            took,
            args,
            client_address: address,
            client_name: name,
        });
        state.commands.truncate(capacity);
    }

    pub fn newest(&self, count: usize) -> Vec<SlowCommand> {
        self.state.lock().commands.iter().take(count).cloned().collect()
    }

    pub fn count(&self) -> usize {
        self.state.lock().commands.len()
    }

    pub fn clear(&self) {
        self.state.lock().commands.clear();
    }
}

fn abridge(spec: &Spec, args: Args<'_>) -> OwnedArgs {
    let kept = if args.len() > MAX_ARGUMENTS { MAX_ARGUMENTS - 1 } else { args.len() };
    let shown = args.take(kept).iter().enumerate().map(|(index, arg)| {
        match arg.split_at_checked(MAX_ARGUMENT_BYTES) {
            _ if may_be_secret(spec.name, args, index) => REDACTED.to_vec(),
            Some((start, rest)) if !rest.is_empty() => {
                [start, format!("... ({} more bytes)", rest.len()).as_bytes()].concat()
            }
            _ => arg.to_vec(),
        }
    });
    let left_out = args.len() - kept;
    let note = (left_out > 0).then(|| format!("... ({left_out} more arguments)").into_bytes());
    shown.chain(note).collect()
}
