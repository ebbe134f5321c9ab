//! The event loop.

use std::collections::VecDeque;
use std::io::ErrorKind;
use std::os::fd::{AsFd, AsRawFd};
use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use mio::net::TcpStream;
use mio::unix::SourceFd;
use mio::{Events, Interest, Poll, Token};
use nix::sys::timerfd::{ClockId, Expiration, TimerFd, TimerFlags, TimerSetTimeFlags};

use super::Tally;
use super::actor::{Actor, Stage};
use super::connection::Connection;
use crate::patience;
use crate::wire::{Client, Endpoint};

const TIMER: Token = Token(usize::MAX);
const LONGEST_SLEEP: Duration = Duration::from_millis(10);

/// Beats that go to the paced connections in turn.
struct Pace {
    /// epoll's own time-out counts whole milliseconds, which would send beats in bursts.
    timer: TimerFd,
    interval: Duration,
    connections: Vec<usize>,
}

pub struct Driver {
    endpoint: Endpoint,
    poll: Poll,
    connections: Vec<Connection>,
    pace: Option<Pace>,
}

impl Driver {
    pub fn new(endpoint: Endpoint) -> Result<Self> {
        Ok(Self { endpoint, poll: Poll::new()?, connections: Vec::new(), pace: None })
    }

    /// Opens `count` connections, each played by what `actor` makes of its number.
    pub fn with<A: Actor + 'static>(
        mut self,
        count: usize,
        mut actor: impl FnMut(usize) -> A,
    ) -> Result<Self> {
        for number in 0..count {
            let socket = Client::connect(&self.endpoint)?.into_socket();
            socket.set_nonblocking(true)?;
            let mut socket = TcpStream::from_std(socket);
            let token = Token(self.connections.len());
            self.poll.registry().register(
                &mut socket,
                token,
                Interest::READABLE | Interest::WRITABLE,
            )?;
            self.connections.push(Connection::new(socket, Box::new(actor(number))));
        }
        Ok(self)
    }

    /// Opens connections that share `per_second` evenly spaced beats.
    pub fn with_paced<A: Actor + 'static>(
        self,
        count: usize,
        per_second: u32,
        actor: impl FnMut(usize) -> A,
    ) -> Result<Self> {
        let first = self.connections.len();
        let mut driver = self.with(count, actor)?;
        let timer = TimerFd::new(
            ClockId::CLOCK_MONOTONIC,
            TimerFlags::TFD_NONBLOCK | TimerFlags::TFD_CLOEXEC,
        )?;
        let mut source = SourceFd(&timer.as_fd().as_raw_fd());
        driver.poll.registry().register(&mut source, TIMER, Interest::READABLE)?;
        let interval = Duration::from_secs(1) / per_second;
        driver.pace = Some(Pace { timer, interval, connections: (first..first + count).collect() });
        Ok(driver)
    }

    pub fn run_for(&mut self, length: Duration) -> Result<Tally> {
        self.run_until(|elapsed| elapsed >= length)
    }

    /// Runs until every actor has retired.
    pub fn run_out(&mut self) -> Result<Tally> {
        self.run_until(|_| false)
    }

    /// Runs until `stop` or until every actor has retired, then waits for the work under way. All
    /// of that is timed and counted, so the tally can be checked against the server exactly.
    pub fn run_until(&mut self, stop: impl FnMut(Duration) -> bool) -> Result<Tally> {
        let (tally, outcome) = self.attempt_until(stop)?;
        outcome.map(|()| tally)
    }

    /// The same, but a run that breaks off still gives what it had counted.
    pub fn attempt_until(
        &mut self,
        stop: impl FnMut(Duration) -> bool,
    ) -> Result<(Tally, Result<()>)> {
        let tally = Tally::new()?;
        let started = Instant::now();
        let mut stage = Stage {
            tally,
            undelivered: VecDeque::new(),
            now: started,
            awaited: 0,
            stopping: false,
        };
        let outcome = self.drive(&mut stage, started, stop);
        stage.tally.elapsed = started.elapsed();
        Ok((stage.tally, outcome))
    }

    fn drive(
        &mut self,
        stage: &mut Stage,
        started: Instant,
        mut stop: impl FnMut(Duration) -> bool,
    ) -> Result<()> {
        let mut events = Events::with_capacity(256);
        let mut beats = 0;
        for connection in &mut self.connections {
            connection.send(stage)?;
        }
        loop {
            let elapsed = started.elapsed();
            if !stage.stopping {
                beats = self.keep_pace(beats, started, stage)?;
                stage.stopping = stop(elapsed) || self.pace.is_none() && stage.awaited == 0;
            }
            if stage.stopping && stage.awaited == 0 && stage.undelivered.is_empty() {
                return Ok(());
            }
            patience::check_interrupt()?;
            ensure!(
                started + elapsed < stage.now + patience::LIMIT,
                "the server stopped answering"
            );
            match self.poll.poll(&mut events, Some(LONGEST_SLEEP)) {
                Err(error) if error.kind() == ErrorKind::Interrupted => continue,
                outcome => outcome?,
            }
            for event in events.iter().filter(|event| event.token() != TIMER) {
                let connection = &mut self.connections[event.token().0];
                if event.is_readable() {
                    connection.receive(stage)?;
                }
                connection.send(stage)?;
            }
        }
    }

    /// Gives every beat that is due, so that a slow server gets no less load. Returns the total.
    fn keep_pace(&mut self, given: usize, started: Instant, stage: &mut Stage) -> Result<usize> {
        let Some(pace) = &self.pace else { return Ok(0) };
        let due = 1 + (started.elapsed().as_nanos() / pace.interval.as_nanos()) as usize;
        for beat in given..due {
            self.connections[pace.connections[beat % pace.connections.len()]].beat(stage)?;
        }
        if due > given {
            // Zero would disarm the timer.
            let wait = (pace.interval * due as u32)
                .saturating_sub(started.elapsed())
                .max(Duration::from_nanos(1));
            pace.timer.set(Expiration::OneShot(wait.into()), TimerSetTimeFlags::empty())?;
        }
        Ok(due)
    }
}
