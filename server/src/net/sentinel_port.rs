//! The connections to the Sentinel port.

use std::io;
use std::sync::Arc;
use std::time::Instant;

use tokio::net::{TcpListener, TcpStream};
use tokio::time::{sleep, timeout};

use super::accept::{Listener, RETRY_PAUSE, turn_away};
use super::input::Input;
use super::transport::{Socket, Transport, Wake, WriteLimits};
use crate::resp::{Decoder, RequestLimits};
use crate::sentinel::{Sentinel, Session};
use crate::state::{ClientEvent, Server};
use crate::tls::Tls;

/// No request to a Sentinel is long, and its clients need no password by default.
const LIMITS: RequestLimits = RequestLimits {
    argument_bytes: 1 << 10,
    arguments: 64,
    inline_bytes: 4 << 10,
    request_bytes: 16 << 10,
};

/// Serves the port's clients until the process ends, so that they hear of a last handover.
pub fn serve_sentinel_port(
    server: &Arc<Server>,
    sentinel: &Arc<Sentinel>,
    listeners: Vec<TcpListener>,
    tls: Option<&Tls>,
) {
    let publisher = sentinel.clone();
    tokio::spawn(async move { publisher.publish_changes().await });
    for listener in listeners {
        tokio::spawn(accept(server.clone(), sentinel.clone(), listener, tls.cloned()));
    }
}

async fn accept(
    server: Arc<Server>,
    sentinel: Arc<Sentinel>,
    listener: TcpListener,
    tls: Option<Tls>,
) {
    loop {
        let Ok(stream) = listener.next().await else {
            sleep(RETRY_PAUSE).await;
            continue;
        };
        // This fails only if the client has already gone.
        let Ok(peer) = TcpListener::prepare(&stream, &server.settings()) else { continue };
        match sentinel.clients.admit(peer) {
            Some(handle) => {
                let session = Session::new(sentinel.clone(), handle);
                tokio::spawn(serve(server.clone(), session, stream, tls.clone()));
            }
            None => turn_away(&server, &stream),
        }
    }
}

async fn serve(server: Arc<Server>, mut session: Session, stream: TcpStream, tls: Option<Tls>) {
    let served = async {
        let Some(tls) = tls else { return converse(server, &mut session, stream).await };
        let stream = timeout(server.settings().limits.auth_timeout, tls.accept(stream)).await??;
        converse(server, &mut session, stream).await
    };
    if let Err(error) = served.await {
        tracing::debug!(client = session.handle.peer.address, %error, "Sentinel connection lost");
    }
}

async fn converse(
    server: Arc<Server>,
    session: &mut Session,
    socket: impl Socket,
) -> io::Result<()> {
    let limits = server.settings().limits;
    let writes = WriteLimits { stall: limits.client_write_timeout, read_ahead_bytes: 0 };
    let mut transport = Transport::new(socket, server, session.handle.clone());
    let (mut input, mut decoder) = (Input::new(), Decoder::default());
    while !session.is_closing {
        let is_whole = decoder.decode(input.unread(), &LIMITS).unwrap_or_else(|error| {
            session.reply.error(format!("ERR Protocol error: {error}").as_bytes());
            session.is_closing = true;
            false
        });
        if is_whole {
            let args = decoder.args(input.unread());
            if !args.is_empty() {
                session.run(args);
            }
            if session.sign_in.is_waiting() {
                session.sign_in.wait().await;
                continue;
            }
            input.consume(decoder.finish());
        } else if !session.is_closing {
            let (since, limit) = match session.is_authenticated {
                true => (Instant::now(), limits.timeout),
                false => (session.handle.connected_at, limits.auth_timeout),
            };
            let is_limited = !limit.is_zero() && !session.is_subscribed();
            match transport
                .wait(&mut input, since.checked_add(limit).filter(|_| is_limited))
                .await?
            {
                Wake::Input => session.is_closing = input.has_ended,
                Wake::Event(ClientEvent::Messages) => session.write_messages(),
                Wake::Deadline | Wake::Event(_) => session.is_closing = true,
            }
        }
        transport.write(session.reply.as_bytes(), &mut input, writes).await?;
        session.reply.truncate(0);
        // A pipeline of requests must not keep the main thread from its other work.
        tokio::task::yield_now().await;
    }
    transport.close(!input.unread().is_empty()).await;
    Ok(())
}
