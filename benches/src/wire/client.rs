//! A blocking client.

use std::io::{self, Write};
use std::net::{SocketAddr, TcpStream};
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use thalweg_benches::request;

use super::{Inbox, Refusal, Reply};
use crate::patience;

/// Where a server listens, and what follows AUTH there.
#[derive(Clone)]
pub struct Endpoint {
    pub address: SocketAddr,
    pub credentials: Option<String>,
}

/// Whether an error is one that a client of a replica set meets when a member goes or the leader
/// changes.
pub fn is_outage(error: &anyhow::Error) -> bool {
    error.is::<io::Error>()
        || error.downcast_ref().is_some_and(|Refusal(text)| text.starts_with("MASTERDOWN"))
}

pub struct Client {
    socket: TcpStream,
    inbox: Inbox,
}

impl Client {
    pub fn connect(endpoint: &Endpoint) -> Result<Self> {
        let socket = TcpStream::connect_timeout(&endpoint.address, Duration::from_secs(10))?;
        socket.set_nodelay(true)?;
        socket.set_read_timeout(Some(patience::LIMIT))?;
        let mut client = Self { socket, inbox: Inbox::default() };
        if let Some(credentials) = &endpoint.credentials {
            client.call(&format!("AUTH {credentials}"))?;
        }
        Ok(client)
    }

    pub fn into_socket(self) -> TcpStream {
        self.socket
    }

    /// Runs one command, whose arguments are separated by spaces.
    pub fn call(&mut self, line: &str) -> Result<&Reply> {
        self.send(&[line], false)?;
        self.receive(line)
    }

    /// Runs one command and checks how many entries it returns.
    pub fn expect_entries(&mut self, line: &str, entries: u64) -> Result<&Reply> {
        let reply = self.call(line)?;
        ensure!(reply.entries == entries, "`{line}` gave {} entries, not {entries}", reply.entries);
        Ok(reply)
    }

    /// Runs one command and checks its integer reply.
    pub fn expect_integer(&mut self, line: &str, integer: u64) -> Result<()> {
        let found = self.call(line)?.sum;
        ensure!(u64::try_from(found) == Ok(integer), "`{line}` gave {found}, not {integer}");
        Ok(())
    }

    /// Pipelines commands, and gives the sum of their integer replies.
    pub fn sum(&mut self, lines: impl IntoIterator<Item = String>) -> Result<u64> {
        let mut sum = 0;
        for batch in lines.into_iter().collect::<Vec<_>>().chunks(1_000) {
            self.send(batch, false)?;
            for line in batch {
                sum += u64::try_from(self.receive(line)?.sum)?;
            }
        }
        Ok(sum)
    }

    /// The number that follows `name` in an XINFO reply.
    pub fn field(&mut self, line: &str, name: &str) -> Result<u64> {
        let mut from_name = self.texts(line)?.iter().skip_while(|text| *text != name);
        let value = from_name.nth(1).with_context(|| format!("`{line}` gave no {name}"))?;
        Ok(value.parse()?)
    }

    /// One value of INFO.
    pub fn info(&mut self, section: &str, name: &str) -> Result<String> {
        let texts = self.texts(&format!("INFO {section}"))?;
        let mut lines = texts.iter().flat_map(|text| text.lines());
        let value = lines.find_map(|line| line.strip_prefix(name)?.strip_prefix(':'));
        Ok(value.with_context(|| format!("INFO has no {name}"))?.to_owned())
    }

    /// Runs one command, and gives its reply's bytes too.
    pub fn call_verbatim(&mut self, line: &str) -> Result<(Vec<u8>, &Reply)> {
        self.send(&[line], false)?;
        let (mut bytes, context) = (Vec::new(), || format!("running `{line:.60}`"));
        while !self.inbox.advance_copying(&mut bytes).with_context(context)? {
            self.inbox.fill(&self.socket).with_context(context)?;
        }
        Ok((bytes, self.inbox.reply()))
    }

    /// Every string and integer of a reply, in order. Nulls are left out.
    pub fn texts(&mut self, line: &str) -> Result<&[String]> {
        self.send(&[line], true)?;
        Ok(&self.receive(line)?.texts)
    }

    fn send(&mut self, lines: &[impl AsRef<str>], keep_texts: bool) -> Result<()> {
        patience::check_interrupt()?;
        let mut out = Vec::new();
        lines.iter().for_each(|line| request::line(&mut out, line.as_ref()));
        self.inbox.keep_texts(keep_texts);
        Ok(self.socket.write_all(&out)?)
    }

    fn receive(&mut self, line: &str) -> Result<&Reply> {
        let context = || format!("running `{line:.60}`");
        while !self.inbox.advance().with_context(context)? {
            self.inbox.fill(&self.socket).with_context(context)?;
        }
        Ok(self.inbox.reply())
    }
}
