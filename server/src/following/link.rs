//! One connection to the source, on a thread of its own: it spools what arrives, and sends the
//! acknowledgements.

use std::convert::Infallible;
use std::sync::Arc;
use std::thread::{self, JoinHandle};
use std::time::Duration;

use parking_lot::Mutex;
use tokio::io::AsyncReadExt;
use tokio::net::TcpStream;
use tokio::sync::{oneshot, watch};
use tokio::time::{Instant, MissedTickBehavior, interval, sleep, timeout};

use super::error::LinkError;
use super::handshake::{self, Socket};
use super::spool::{PIECE_BYTES, Spool, SpoolWriter};
use crate::config::Address;
use crate::state::Server;
use crate::tls::{SourceTls, explain_source_error};

const CONNECT_TIME: Duration = Duration::from_secs(10);
/// Redis's default `repl-timeout`. A master sends something at least every ten seconds.
const SILENCE_TIME: Duration = Duration::from_secs(60);
/// Redis's replicas take a second. But after a diskless snapshot nothing flows until the next
/// acknowledgement.
const ACK_INTERVAL: Duration = Duration::from_millis(200);
/// How soon a spool without room is tried again.
const SPOOL_PAUSE: Duration = Duration::from_millis(5);

pub struct Link {
    pub spool: Arc<Spool>,
    /// Why no more will be spooled, once that is so.
    end: Arc<Mutex<Option<LinkError>>>,
    offset: watch::Sender<Option<u64>>,
    running: Option<(oneshot::Sender<()>, JoinHandle<()>)>,
}

impl Link {
    /// `resume` is a replication ID, and the offset that has been reached in it.
    pub fn open(
        server: Arc<Server>,
        source: Address,
        resume: Option<(String, u64)>,
    ) -> Result<Self, LinkError> {
        let (spool, end) = (Arc::new(Spool::default()), Arc::new(Mutex::new(None)));
        let (offset, offsets) = watch::channel(None);
        let (hang_up, hung_up) = oneshot::channel();
        let writer = SpoolWriter::new(spool.clone(), server.config.get().dir.clone());
        let mut receiver = Receiver { server, source, resume, writer, offsets };
        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
        let ended = end.clone();
        let thread = thread::Builder::new().name("thalweg-link".into()).spawn(move || {
            let error = runtime.block_on(async {
                tokio::select! {
                    biased;
                    _ = hung_up => LinkError::Interrupted,
                    Err(error) = receiver.run() => error,
                }
            });
            // Looking up a host's name cannot be cancelled, and must not be waited for.
            runtime.shutdown_background();
            *ended.lock() = Some(match error {
                LinkError::Io(cause) => LinkError::Io(explain_source_error(cause)),
                other => other,
            });
            receiver.server.following.wake();
        })?;
        Ok(Self { spool, end, offset, running: Some((hang_up, thread)) })
    }

    /// Tells the source of `offset`, now and again and again. All before it must be durable.
    pub fn acknowledge(&self, offset: u64) {
        self.offset.send_replace(Some(offset));
    }

    /// Why the connection has ended, if it has. All that it brought is then in the spool.
    pub fn take_end(&self) -> Option<LinkError> {
        self.end.lock().take()
    }

    pub fn hang_up(&mut self) {
        if let Some((hang_up, thread)) = self.running.take() {
            drop(hang_up);
            if thread.join().is_err() {
                *self.end.lock() = Some(LinkError::Closed);
            }
        }
    }
}

impl Drop for Link {
    fn drop(&mut self) {
        self.hang_up();
    }
}

struct Receiver {
    server: Arc<Server>,
    source: Address,
    resume: Option<(String, u64)>,
    writer: SpoolWriter,
    offsets: watch::Receiver<Option<u64>>,
}

impl Receiver {
    async fn run(&mut self) -> Result<Infallible, LinkError> {
        let tls = SourceTls::load(&self.server.config.get())?;
        let Address { host, port } = self.source.clone();
        let connecting =
            async { TcpStream::connect((&*host, port)).await.map_err(LinkError::Connect) };
        let socket = within(CONNECT_TIME, connecting).await?;
        socket.set_nodelay(true)?;
        match tls {
            None => self.receive(socket).await,
            Some(tls) => {
                let secured = async { Ok(tls.connect(&host, socket).await?) };
                self.receive(within(CONNECT_TIME, secured).await?).await
            }
        }
    }

    async fn receive(&mut self, mut socket: impl Socket) -> Result<Infallible, LinkError> {
        let config = self.server.config.get();
        let resume = self.resume.as_ref().map(|(id, offset)| (id.as_str(), *offset));
        within(SILENCE_TIME, handshake::introduce(&mut socket, &config, resume)).await?;

        let mut ticks = interval(ACK_INTERVAL);
        ticks.set_missed_tick_behavior(MissedTickBehavior::Delay);
        let (mut bytes, mut last_heard) = (Vec::with_capacity(PIECE_BYTES), Instant::now());
        let mut is_writable = true;
        loop {
            let is_time_to_acknowledge = tokio::select! {
                biased;
                Ok(()) = self.offsets.changed() => true,
                _ = ticks.tick() => true,
                // While the spool has no room, the source must wait.
                () = sleep(SPOOL_PAUSE), if !bytes.is_empty() => false,
                read = socket.read_buf(&mut bytes), if bytes.is_empty() => {
                    if read? == 0 {
                        return Err(LinkError::Closed);
                    }
                    self.server.following.link().note_received(bytes.len());
                    false
                }
            };
            if !bytes.is_empty() {
                last_heard = Instant::now();
                if self.writer.push(&bytes).is_ok() {
                    bytes.clear();
                    self.server.following.wake();
                }
            } else if last_heard.elapsed() > SILENCE_TIME {
                return Err(LinkError::Silent(SILENCE_TIME.as_secs()));
            }
            let offset = *self.offsets.borrow();
            if let Some(offset) = offset.filter(|_| is_time_to_acknowledge && is_writable) {
                let words = ["REPLCONF", "ACK", &offset.to_string()];
                // What a source sent before it went is still worth reading.
                is_writable =
                    within(SILENCE_TIME, handshake::send(&mut socket, &words)).await.is_ok();
            }
        }
    }
}

async fn within<T>(
    time: Duration,
    work: impl Future<Output = Result<T, LinkError>>,
) -> Result<T, LinkError> {
    timeout(time, work).await.unwrap_or(Err(LinkError::Silent(time.as_secs())))
}
