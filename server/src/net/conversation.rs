//! A connection without a socket or a runtime, for the fuzzer.

use std::error::Error;
use std::sync::Arc;

use super::pipeline::{Pause, Pipeline};
use crate::commands::Executor;
use crate::resp::Encoder;
use crate::state::{Peer, Server};

/// Decodes and executes bytes as a client's connection would.
pub struct Conversation {
    pipeline: Pipeline,
}

impl Conversation {
    pub fn new(server: Arc<Server>) -> Result<Self, Box<dyn Error>> {
        let handle = server.clients.admit(Peer::default()).ok_or("too many clients")?;
        let pipeline = Pipeline::new(Executor::new(server, handle)?);
        Ok(Self { pipeline })
    }

    /// Adds the replies to `input` to `output`, and says whether the connection
    /// is still open. A blocked read times out at once, and a delayed sign-in or a pause ends
    /// the connection. Nothing waits for a commit, so the replies promise no durability.
    pub fn exchange(&mut self, input: &[u8], output: &mut Encoder) -> Result<bool, Box<dyn Error>> {
        self.pipeline.input.extend(input);
        loop {
            let pause = self.pipeline.run();
            self.pipeline.executor.client.has_revoked = false;
            // This thread plays both the network thread and the pool.
            self.pipeline.executor.set_on_network_thread(pause != Pause::NeedsThread);
            if matches!(pause, Pause::NeedsThread | Pause::SliceOver | Pause::Queued) {
                continue;
            }
            self.pipeline.executor.client.outbox.clear();
            self.pipeline.executor.publish_committed();
            let Executor { reply, client, .. } = &mut self.pipeline.executor;
            let remainder = reply.split_at_gap();
            output.raw(reply.as_bytes());
            reply.truncate(0);
            if let Some(mut remainder) = remainder {
                remainder.fill(output, usize::MAX)?;
            }
            if matches!(pause, Pause::NeedsInput | Pause::Close | Pause::Postponed)
                || client.sign_in.is_waiting()
            {
                return Ok(pause == Pause::NeedsInput);
            }
        }
    }
}

impl Drop for Conversation {
    fn drop(&mut self) {
        let Executor { server, client, .. } = &self.pipeline.executor;
        server.clients.remove(client.handle.id);
    }
}
