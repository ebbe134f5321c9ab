//! Moves the writes from a Redis server to the daemon that follows it.
//!
//! The order is: pause Redis, wait for the daemon, fence Redis, wait again, promote the daemon, and
//! unpause. The pause only spares clients an error if the cutover fails. It is the fence that keeps
//! the two sides from both taking writes, so it is lifted only when the daemon is known not to have
//! been promoted.

mod rights;
mod source;
mod target;

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::thread::sleep;
use std::time::{Duration, Instant};

use signal_hook::consts::{SIGHUP, SIGINT, SIGTERM};

pub use self::source::Source;
pub use self::target::Target;
use self::target::{Mirror, Promotion};
use crate::outcome::Failure;

type Result<T> = std::result::Result<T, Failure>;

/// How long the daemon gets to catch up before the pause.
const CATCH_UP_TIME: Duration = Duration::from_secs(60);
/// How long a server gets for a reply outside the pause.
const REPLY_TIME: Duration = Duration::from_secs(10);
const POLL_PAUSE: Duration = Duration::from_millis(1);

pub struct Cutover<'a> {
    pub source: Source,
    pub target: Target<'a>,
    pub max_pause: Duration,
    pub allows_omissions: bool,
    pub is_cancelled: Arc<AtomicBool>,
    /// Whether someone else has promoted the daemon during this run.
    pub is_overtaken: bool,
}

/// A cutover that has been made.
pub struct Done {
    pub mirror: Mirror,
    /// `None` if an earlier run made it.
    pub pause: Option<Duration>,
}

impl Cutover<'_> {
    pub fn run(&mut self) -> Result<Done> {
        let mirror = self.target.mirror()?;
        if mirror.is_promoted() {
            return self.confirm_earlier(mirror);
        }
        mirror.check_link()?;
        self.catch_up()?;
        for signal in [SIGHUP, SIGINT, SIGTERM] {
            signal_hook::flag::register(signal, self.is_cancelled.clone())
                .map_err(|cause| refusal(format!("cannot handle signals: {cause}")))?;
        }

        let started = Instant::now();
        let mirror = self.stop_writes(started).map_err(|failure| self.undo(&failure))?;
        match self.target.promote() {
            Promotion::Done => {}
            Promotion::Refused(failure) => return Err(self.undo(&failure)),
            Promotion::Unknown(failure) => {
                self.source.end_pause();
                return Err(refusal(format!(
                    "cannot tell whether the daemon has been promoted ({failure}), so Redis stays \
                     fenced; run cutover again. Only if the daemon's INFO says that it still \
                     follows, you may instead send Redis: {}",
                    self.source.lifting_commands().join("; ")
                )));
            }
        }
        self.source.end_pause();
        Ok(Done { mirror, pause: Some(started.elapsed()) })
    }

    fn confirm_earlier(&mut self, mirror: Mirror) -> Result<Done> {
        mirror.check_history(&self.source.position()?.0)?;
        if !self.source.was_fenced() {
            return Err(refusal(
                "the daemon has been promoted already, and Redis is not fenced: both take writes",
            ));
        }
        Ok(Done { mirror, pause: None })
    }

    /// Waits until the daemon is so close behind that a pause would be short.
    fn catch_up(&mut self) -> Result<()> {
        let deadline = Instant::now() + CATCH_UP_TIME;
        loop {
            let started = Instant::now();
            self.wait_for_offset(deadline)?;
            if started.elapsed() < self.max_pause / 4 {
                return Ok(());
            }
        }
    }

    fn stop_writes(&mut self, started: Instant) -> Result<Mirror> {
        let deadline = started + self.max_pause;
        self.source.pause(self.max_pause)?;
        self.wait_for_offset(deadline)?;
        self.source.fence()?;
        // The pause may have lapsed before the fence was up, and Redis pings its replicas in any
        // case. Only an offset that is read now is sure to be past every write.
        self.wait_for_offset(deadline)
    }

    /// Waits until the daemon has made durable all that Redis has done so far.
    fn wait_for_offset(&mut self, deadline: Instant) -> Result<Mirror> {
        let (history, offset) = self.source.position()?;
        loop {
            let left = deadline.saturating_duration_since(Instant::now());
            let mirror = self.target.mirror_within(left + self.max_pause / 10)?;
            if mirror.is_promoted() {
                self.is_overtaken = true;
                let behind = offset.saturating_sub(mirror.offset);
                return Err(refusal(format!(
                    "someone else has promoted the daemon meanwhile, {behind} bytes behind Redis"
                )));
            }
            mirror.check_history(&history)?;
            if !self.allows_omissions {
                mirror.check_omissions()?;
            }
            if self.is_cancelled.load(Relaxed) {
                return Err(refusal("interrupted"));
            }
            if left.is_zero() {
                let behind = offset.saturating_sub(mirror.offset);
                return Err(refusal(format!(
                    "the daemon has not caught up in time, and is {behind} bytes behind; try at a \
                     quieter moment, or raise --max-pause"
                )));
            }
            if mirror.offset >= offset {
                return Ok(mirror);
            }
            sleep(POLL_PAUSE);
        }
    }

    fn undo(&mut self, failure: &Failure) -> Failure {
        if self.is_overtaken {
            self.source.end_pause();
            return refusal(format!(
                "{failure}. Any fence stays; run cutover again to see which side takes writes"
            ));
        }
        refusal(match self.source.restore() {
            Ok(()) if self.source.was_fenced() => format!(
                "{failure}. Nothing was cut over, and Redis still has an earlier run's fence, so \
                 neither side takes writes; run cutover again, or send Redis: {}",
                self.source.lifting_commands().join("; ")
            ),
            Ok(()) => format!("{failure}. Nothing was cut over, and Redis is as it was"),
            Err(second) => format!(
                "{failure}. Nothing was cut over, but Redis could not be put back ({second}); if \
                 it refuses writes, send it: {}",
                self.source.lifting_commands().join("; ")
            ),
        })
    }
}

fn refusal(words: impl Into<String>) -> Failure {
    Failure::Usage(words.into())
}
