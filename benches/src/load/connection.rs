//! Moves one actor's requests and replies over a nonblocking socket, and times them.

use std::collections::VecDeque;
use std::io::{ErrorKind, Write};
use std::time::Instant;

use anyhow::{Context, Result};
use mio::net::TcpStream;

use super::actor::{Actor, Expectation, Stage, Turn};
use crate::wire::Inbox;

pub struct Connection {
    socket: TcpStream,
    actor: Box<dyn Actor>,
    inbox: Inbox,
    out: Vec<u8>,
    written: usize,
    unsent: Vec<Expectation>,
    in_flight: VecDeque<(Expectation, Instant)>,
}

impl Connection {
    pub fn new(socket: TcpStream, actor: Box<dyn Actor>) -> Self {
        Self {
            socket,
            actor,
            inbox: Inbox::default(),
            out: Vec::new(),
            written: 0,
            unsent: Vec::new(),
            in_flight: VecDeque::new(),
        }
    }

    pub fn beat(&mut self, stage: &mut Stage) -> Result<()> {
        self.actor.beat(&mut Turn { stage, out: &mut self.out, unsent: &mut self.unsent });
        self.send(stage)
    }

    pub fn receive(&mut self, stage: &mut Stage) -> Result<()> {
        // A short read has emptied the socket, so the read that would say so is saved.
        let mut more = true;
        while more {
            more = match self.inbox.fill(&self.socket) {
                Err(error) if error.kind() == ErrorKind::WouldBlock => break,
                outcome => outcome?,
            };
            stage.now = Instant::now();
            while self.inbox.advance()? {
                let (expectation, sent) =
                    self.in_flight.pop_front().context("a reply to no request")?;
                stage.awaited -= usize::from(expectation != Expectation::Blocks);
                if expectation == Expectation::Prompt {
                    stage.tally.requests.record(stage.now - sent);
                }
                let mut turn = Turn { stage, out: &mut self.out, unsent: &mut self.unsent };
                self.actor.reply(self.inbox.reply(), &mut turn)?;
            }
        }
        Ok(())
    }

    pub fn send(&mut self, stage: &mut Stage) -> Result<()> {
        if self.in_flight.is_empty() && self.unsent.is_empty() && !stage.stopping {
            self.actor.idle(&mut Turn { stage, out: &mut self.out, unsent: &mut self.unsent });
        }
        if !self.unsent.is_empty() {
            let now = Instant::now();
            self.in_flight.extend(self.unsent.drain(..).map(|expectation| (expectation, now)));
        }
        while self.written < self.out.len() {
            match self.socket.write(&self.out[self.written..]) {
                Err(error) if error.kind() == ErrorKind::WouldBlock => return Ok(()),
                outcome => self.written += outcome?,
            }
        }
        self.out.clear();
        self.written = 0;
        Ok(())
    }
}
