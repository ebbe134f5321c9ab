//! Finds the *plain writes* behind a request: the commands that can join a run.
//!
//! What admission has checked of the connection and the server for one of them holds for those
//! behind it too, so they are checked only for their arguments and the user's rights. Anything
//! unusual ends them, and takes the ordinary path.

use std::cell::Cell;

use super::Executor;
use crate::acl::Login;
use crate::commands::command::Preparer;
use crate::commands::registry::Registry;
use crate::commands::table::CommandRow;
use crate::resp::{Args, Decoder, RequestLimits};

/// The requests that are taken together have no more than this.
pub(super) const RUN_BYTES: usize = 64 << 10;

thread_local! {
    static DECODER: Cell<Decoder> = Cell::default();
}

/// The input that follows a request.
pub struct Behind<'a> {
    pub(super) bytes: &'a [u8],
    limits: RequestLimits,
    pub(super) done_bytes: usize,
}

pub(super) struct PlainWrite<'a> {
    pub row: &'static CommandRow,
    pub prepare: Preparer,
    pub args: Args<'a>,
    /// Where its request ends in the input.
    pub end: usize,
}

impl<'a> Behind<'a> {
    #[inline]
    pub fn new(bytes: &'a [u8], limits: RequestLimits) -> Self {
        Self { bytes, limits, done_bytes: 0 }
    }

    /// How much of it has been run or queued.
    #[inline]
    pub fn done_bytes(&self) -> usize {
        self.done_bytes
    }

    /// Offers `take` the plain writes that the input starts with, until it declines one. It must
    /// not call the store, since the user's rights are locked meanwhile.
    #[inline]
    pub(super) fn offer_writes(
        &self,
        registry: &'static Registry,
        login: &Login,
        mut take: impl FnMut(PlainWrite<'_>) -> bool,
    ) {
        let input = &self.bytes[..self.bytes.len().min(RUN_BYTES)];
        let (user, mut decoder) = (login.account().user(), DECODER.take());
        let (mut end, mut last_name, mut last) = (0, &[][..], None);
        while let rest = &input[end..]
            && let Some(name) = Decoder::peek_name(rest)
            && let Some((row, prepare)) =
                last.filter(|_| name.iter().eq(last_name)).or_else(|| find_preparer(registry, name))
            && decoder.decode(rest, &self.limits) == Ok(true)
            && let args = decoder.args(rest)
            && row.accepts(args.len())
            && user.check(row, row.id, args).is_ok()
            && take(PlainWrite { row, prepare, args, end: end + decoder.request_bytes() })
        {
            (last_name, last) = (name, Some((row, prepare)));
            end += decoder.finish();
        }
        decoder.finish();
        DECODER.set(decoder);
    }

    /// Decodes again the request that starts at `start`.
    #[cold]
    pub(super) fn with_request(&self, start: usize, read: impl FnOnce(Args<'_>)) {
        let (request, mut decoder) = (&self.bytes[start..], Decoder::default());
        if decoder.decode(request, &self.limits) == Ok(true) {
            read(decoder.args(request));
        }
    }
}

#[inline]
fn find_preparer(
    registry: &'static Registry,
    name: &[u8],
) -> Option<(&'static CommandRow, Preparer)> {
    let row = registry.table.find(name)?;
    Some((row, registry.preparer(row).filter(|_| row.is_enabled())?))
}

impl Executor {
    /// Whether the first request of `input` is of a command that can join a run.
    pub fn starts_run(&self, input: &[u8]) -> bool {
        Decoder::peek_name(input).and_then(|name| find_preparer(self.registry, name)).is_some()
    }

    /// Call when admission has queued a command for EXEC. If it is a plain write, those behind it
    /// are queued too.
    #[inline]
    pub(super) fn queue_pipelined(&mut self, row: &CommandRow, behind: &mut Behind<'_>) {
        let (client, reply) = (&mut self.client, &mut self.reply);
        if self.registry.preparer(row).is_none()
            || self.server.pause.is_on()
            || !client.replies.are_all_sent()
        {
            return;
        }
        let Some(open) = client.transaction.as_mut().filter(|it| !it.is_aborted) else { return };
        let (settings, mut done_bytes) = (&client.settings, 0);
        behind.offer_writes(
            self.registry,
            &client.login,
            |PlainWrite { row, args, end, .. }| {
                let is_queued = !(settings.has_maxmemory && row.may_grow_values())
                    && open.queue.push(row.id, args, settings.limits.max_transaction_bytes);
                if is_queued {
                    reply.queued();
                    (done_bytes, self.last_command) = (end, row.name);
                }
                is_queued
            },
        );
        behind.done_bytes = done_bytes;
    }
}
