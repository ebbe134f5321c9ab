//! Turns a connection's received bytes into replies, without touching its socket.

use std::ops::RangeInclusive;
use std::time::Duration;

use thalweg::collections::Upcoming;
use tokio::sync::OwnedMutexGuard;

use super::input::Input;
use crate::commands::{Behind, Executor, Progress};
use crate::resp::{Decoder, ProtocolError, RequestLimits};

/// How long one connection runs before the others get a turn.
const TIME_SLICE: Duration = Duration::from_millis(1);

const LOOK_AHEAD_REQUESTS: usize = 32;
/// The amounts of unread input for which keys are prefetched. Less holds too few requests to gain
/// from it, and more would be decoded repeatedly as it arrives.
const LOOK_AHEAD_BYTES: RangeInclusive<usize> = 512..=64 << 10;

/// Enough for `HELLO 3 AUTH user password SETNAME name`, and little more.
const UNAUTHENTICATED_LIMITS: RequestLimits = RequestLimits {
    argument_bytes: 16 << 10,
    arguments: 10,
    inline_bytes: 16 << 10,
    request_bytes: 64 << 10,
};

/// Why a batch of requests ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Pause {
    NeedsInput,
    NeedsThread,
    Blocked,
    /// The replies must be sent before more are made.
    RepliesFull,
    SliceOver,
    /// A script must wait behind others.
    Queued,
    /// The last command has left an errand.
    Errand,
    /// No command may start while the leadership is being handed over.
    Held,
    /// The next request must run on the leader of the replica set.
    NeedsLeader,
    /// The next request must wait for the end of CLIENT PAUSE.
    Postponed,
    Close,
}

pub struct Pipeline {
    pub input: Input,
    pub executor: Executor,
    /// Held until this connection has run its command, so that the clients that CLIENT PAUSE
    /// stopped after it resume in order.
    pub place_after_pause: Option<OwnedMutexGuard<()>>,
    decoder: Decoder,
    /// How many more requests may run before the keys of the next are prefetched.
    looked_ahead: usize,
}

impl Pipeline {
    pub fn new(executor: Executor) -> Self {
        let (input, decoder) = (Input::new(), Decoder::default());
        Self { input, executor, place_after_pause: None, decoder, looked_ahead: 0 }
    }

    /// Executes the requests that have arrived.
    ///
    /// A request stays in the input until it is done, so one that blocks or
    /// changes thread is never copied.
    pub fn run(&mut self) -> Pause {
        let slice_end = self.executor.begin_batch() + TIME_SLICE;
        self.looked_ahead = 0;
        let pause = loop {
            if let Some(pause) = self.run_one() {
                break pause;
            }
            if self.executor.reply.is_full() {
                break Pause::RepliesFull;
            }
            if self.executor.clock() > slice_end && !self.input.unread().is_empty() {
                break Pause::SliceOver;
            }
        };
        self.executor.end_batch();
        self.place_after_pause = None;
        if !self.executor.client.login.is_authenticated() {
            self.input.read_little();
        }
        pause
    }

    /// Tells the engine which keys the next requests will use, unless it has been told.
    #[inline]
    fn look_ahead(&mut self) {
        self.looked_ahead = self.looked_ahead.saturating_sub(1);
        let unread = self.input.unread();
        if self.looked_ahead == 0
            && unread.len() >= *LOOK_AHEAD_BYTES.start()
            && self.executor.client.login.is_authenticated()
        {
            let (ahead, limits) =
                (&unread[..unread.len().min(*LOOK_AHEAD_BYTES.end())], self.limits());
            let requests = Decoder::first_arguments(ahead, &limits).take(LOOK_AHEAD_REQUESTS);
            self.executor.database().prefetch_all(requests.map(guess_use));
            self.looked_ahead = LOOK_AHEAD_REQUESTS;
        }
    }

    #[inline]
    fn run_one(&mut self) -> Option<Pause> {
        if !self.executor.is_midway() {
            let client = &self.executor.client;
            if client.errand.is_some() {
                return Some(Pause::Errand);
            }
            if client.is_closing || client.handle.is_stopping() {
                return Some(Pause::Close);
            }
            if client.has_revoked {
                return Some(Pause::SliceOver);
            }
            if let Some(set) = &self.executor.server.replica_set
                && set.hold.is_on()
                && !self.input.unread().is_empty()
            {
                return Some(Pause::Held);
            }
            if client.is_listening() {
                self.executor.write_messages();
            }
            match self.decoder.decode(self.input.unread(), &self.limits()) {
                Ok(true) => {}
                Ok(false) => {
                    self.input.is_fresh = false;
                    self.executor.client.route.refusal = None;
                    return Some(Pause::NeedsInput);
                }
                Err(error) => return Some(self.refuse(error)),
            }
        }
        let args = self.decoder.args(self.input.unread());
        let after = self.input.unread().get(self.decoder.request_bytes()..).unwrap_or_default();
        let mut behind = Behind::new(after, self.limits());
        if !args.is_empty() {
            let executor = &mut self.executor;
            let muted_from = executor.client.replies.is_muted.then(|| executor.reply.position());
            let progress = executor.run(args, &mut behind);
            if let Some(start) = muted_from {
                executor.client.drop_reply(&mut executor.reply, start);
            }
            match progress {
                Progress::Done => {}
                Progress::NeedsThread => return Some(Pause::NeedsThread),
                Progress::Blocked => return Some(Pause::Blocked),
                Progress::Paused => return Some(Pause::SliceOver),
                Progress::Queued => return Some(Pause::Queued),
                Progress::NeedsLeader => return Some(Pause::NeedsLeader),
                Progress::Postponed => return Some(Pause::Postponed),
            }
        }
        let done_behind = behind.done_bytes();
        self.input.consume(self.decoder.finish() + done_behind);
        // A run prefetches its own keys, and so will those that EXEC makes of its queue.
        let is_in_runs = done_behind > 0 || self.executor.client.transaction.is_some();
        if !(is_in_runs && self.executor.starts_run(self.input.unread())) {
            self.look_ahead();
        }
        let replies = &mut self.executor.client.replies;
        (!replies.are_all_sent() && replies.advance()).then_some(Pause::RepliesFull)
    }

    #[inline]
    pub fn limits(&self) -> RequestLimits {
        let client = &self.executor.client;
        if !client.login.is_authenticated() {
            return UNAUTHENTICATED_LIMITS;
        }
        let limits = &client.settings.limits;
        RequestLimits {
            argument_bytes: limits.proto_max_bulk_len,
            arguments: limits.max_arguments,
            inline_bytes: limits.max_inline_bytes,
            request_bytes: limits.client_query_buffer_limit,
        }
    }

    pub fn recheck_access(&mut self) {
        self.executor.client.settings = self.executor.server.settings();
        self.executor.recheck_access();
    }

    pub fn buffer_bytes(&self) -> usize {
        self.input.capacity() + self.executor.reply.capacity()
    }

    pub fn shrink_buffers(&mut self) {
        self.input.shrink();
        self.executor.reply.shrink_to(0);
    }

    #[cold]
    fn refuse(&mut self, error: ProtocolError) -> Pause {
        let Executor { server, client, reply, .. } = &mut self.executor;
        let problem = match (error, client.login.is_authenticated()) {
            (ProtocolError::TooManyArguments(_), false) => {
                "unauthenticated multibulk length".into()
            }
            (ProtocolError::ArgumentTooLarge(_), false) => "unauthenticated bulk length".into(),
            _ => error.to_string(),
        };
        if let ProtocolError::RequestTooLarge(_) = error {
            server.stats.input_overflows.add(1);
        }
        tracing::debug!(client = client.handle.peer.address, %error, "protocol error");
        let line = format!("ERR Protocol error: {problem}");
        server.stats.count_error(line.as_bytes());
        if !client.replies.is_muted {
            reply.error(line.as_bytes());
        }
        Pause::Close
    }
}

/// As a rule a request names a key, and then a field, a member or a string.
fn guess_use([name, key, third, fourth]: [Option<&[u8]>; 4]) -> Upcoming<'_> {
    let key = key.unwrap_or_default();
    if name.is_some_and(|it| it.eq_ignore_ascii_case(b"zadd")) {
        let score = third.and_then(|it| str::from_utf8(it).ok()?.parse().ok());
        return Upcoming { key, element: fourth, score };
    }
    Upcoming { key, element: third, score: None }
}
