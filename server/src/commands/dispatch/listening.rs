//! What subscribers and monitors are sent, and how a connection's commands reach the monitors.
//!
//! A monitor is shown nothing that a crash could still undo. Lines are published once their
//! command has joined a commit, and a monitor waits for every commit before it sends what it has.

use super::Executor;
use crate::client::replies::ReplyMode;
use crate::commands::table::CommandRow;
use crate::protocol::error::CommandResult;
use crate::protocol::spec::Flag;
use crate::resp::{Args, OwnedArgs};
use crate::state::Topic;

impl Executor {
    /// Ends the connection if its user is gone, or it listens to something forbidden.
    pub fn recheck_access(&mut self) {
        // An idle connection must not keep the memory of a store that is gone.
        self.take_missing_store();
        let mut is_allowed = !self.client.login.account().is_removed();
        for (command, topic) in [
            ("subscribe", Topic::Channel),
            ("psubscribe", Topic::Pattern),
            ("ssubscribe", Topic::ShardChannel),
        ] {
            let names = self.client.subscriptions.names(topic).iter();
            let request: OwnedArgs =
                [command.as_bytes()].into_iter().chain(names.map(AsRef::as_ref)).collect();
            is_allowed &= request.args().len() == 1 || self.may_run(&request);
        }
        is_allowed &= !self.client.is_monitor || self.may_run(&OwnedArgs::from_iter(["monitor"]));
        if !is_allowed {
            self.client.handle.kill();
        }
    }

    fn may_run(&self, request: &OwnedArgs) -> bool {
        let row = self.registry.table.find(request.args().at(0));
        row.is_some_and(|row| self.client.login.check(row, row.id, request.args()).is_ok())
    }

    /// Adds the messages and the monitor's lines that wait for this client to its replies.
    pub fn write_messages(&mut self) {
        let handle = &self.client.handle;
        let (deliveries, lines) = (handle.take_deliveries(), handle.take_monitor_lines());
        // They may have been published after another thread took the user's rights away.
        if handle.needs_recheck() {
            self.recheck_access();
            if self.client.handle.is_killed() {
                return;
            }
        }
        self.client.subscriptions.write_messages(deliveries, &mut self.reply);
        if self.client.is_monitor {
            // The lines were taken first, so their commits are among those that this observes.
            // It fails only if the store has stopped, and then they may never be durable.
            if !lines.is_empty()
                && self.client.replies.mode != ReplyMode::Off
                && self.session.observe_all().is_ok()
            {
                self.reply.raw(&lines);
            }
        }
    }

    /// Publishes the events and the messages of this connection's commands. Call it once their
    /// commit is done.
    pub fn publish_committed(&mut self) {
        let (server, client) = (&self.server, &mut self.client);
        server.notifications.publish_committed(&server.pubsub);
        if let Some(place) = client.last_held_messages.take() {
            server.held_messages.release(place, &server.pubsub);
        }
        if !client.outbox.is_empty() {
            server.pubsub.publish_all(std::mem::take(&mut client.outbox));
        }
    }

    /// Call when a handler has returned, if anyone is monitoring.
    #[cold]
    pub(super) fn trace_command(
        &mut self,
        row: &CommandRow,
        args: Args<'_>,
        outcome: &CommandResult,
    ) {
        let will_run_again = outcome.as_ref().is_err_and(|error| {
            (error.would_block() && self.client.on_network_thread)
                || self.client.sign_in.is_waiting()
        });
        // As in Redis, EXEC is shown after its commands, and a script before its calls.
        let begins_transaction = row.name == "exec" && self.client.executing.is_some();
        if !(will_run_again || begins_transaction || row.has(Flag::Admin)) {
            self.trace(row.name, args);
            self.publish_trace();
        }
    }

    /// Call when the transaction of the request `exec` has joined a commit.
    #[inline]
    pub(super) fn trace_transaction(&mut self, exec: Args<'_>) {
        if self.server.monitors.are_watching() {
            self.trace("exec", exec);
        }
        self.publish_trace();
    }

    fn trace(&mut self, name: &str, args: Args<'_>) {
        let client = &mut self.client;
        let sender = (!client.is_in_script).then_some(&client.handle.peer);
        let limit_bytes = client.settings.limits.pubsub_buffer_bytes;
        client.trace.add(client.database, sender, name, args, limit_bytes);
    }

    /// Passes the lines on, unless they belong to a transaction or a script that has not ended.
    #[inline]
    pub(super) fn publish_trace(&mut self) {
        let client = &mut self.client;
        if !(client.trace.is_empty()
            || client.is_in_transaction()
            || client.requested_script.is_some())
        {
            let limit_bytes = client.settings.limits.pubsub_buffer_bytes;
            self.server.monitors.publish(std::mem::take(&mut client.trace), limit_bytes);
        }
    }
}
