//! A connection whose next request CLIENT PAUSE holds back.

use std::future::poll_fn;
use std::io;
use std::task::Poll;

use super::pipeline::Pipeline;
use super::transport::{Socket, Transport};

/// Waits until the request may run, or returns false if the connection should end first. As in
/// Redis, the requests of a client that has gone never run: it may have sent them elsewhere.
pub async fn wait(
    transport: &mut Transport<impl Socket>,
    pipeline: &mut Pipeline,
) -> io::Result<bool> {
    let limit_bytes = pipeline.limits().request_bytes;
    let (input, executor) = (&mut pipeline.input, &pipeline.executor);
    let (pause, handle) = (&executor.server.pause, &executor.client.handle);
    let closed = poll_fn(|context| {
        // Past the limit, the client is made to wait instead of being dropped.
        while !input.has_ended && input.unread().len() < limit_bytes {
            if transport.poll_read(input, context)?.is_pending() {
                break;
            }
        }
        if input.has_ended {
            return Poll::Ready(Ok(()));
        }
        handle.poll_stopping(context).map(io::Result::Ok)
    });
    handle.profile().is_postponed = true;
    let may_go_on = tokio::select! {
        biased;
        closed = closed => closed.map(|()| false),
        place = pause.turn() => {
            pipeline.place_after_pause = Some(place);
            Ok(true)
        }
    };
    handle.profile().is_postponed = false;
    may_go_on
}
