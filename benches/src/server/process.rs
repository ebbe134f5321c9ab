//! A server process and the scratch folder that holds its data.

use std::fs::{self, File};
use std::io;
use std::io::ErrorKind::{BrokenPipe, ConnectionReset, UnexpectedEof};
use std::net::{Ipv4Addr, SocketAddr, TcpListener};
use std::path::{Path, PathBuf};
use std::process::{Child, Stdio};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail, ensure};
use nix::sys::signal::{Signal, kill};
use nix::unistd::Pid;
use tempfile::TempDir;

use super::launch::{PASSWORD, Replication, USER, USER_RULES};
use super::{Access, Setup, folder, usage};
use crate::patience;
use crate::peer::Peer;
use crate::wire::{Client, Endpoint, Refusal};

pub struct Server {
    pub peer: Peer,
    /// Takes effect at the next start.
    pub setup: Setup,
    program: PathBuf,
    child: Option<Child>,
    address: SocketAddr,
    scratch: TempDir,
}

impl Server {
    /// Starts a server on a new, empty folder inside `parent`.
    pub fn create(peer: Peer, program: &Path, parent: &Path, setup: Setup) -> Result<Self> {
        let scratch = TempDir::with_prefix_in(format!("{peer}-").to_lowercase(), parent)?;
        let address = (Ipv4Addr::LOCALHOST, 0).into();
        let mut server =
            Self { peer, setup, program: program.to_owned(), child: None, address, scratch };
        fs::create_dir(server.data())?;
        folder::flush_file_system(parent)?;
        server.start()?;
        Ok(server)
    }

    pub fn data(&self) -> PathBuf {
        self.scratch.path().join("data")
    }

    pub fn port(&self) -> u16 {
        self.address.port()
    }

    pub fn pid(&self) -> Result<Pid> {
        let child = self.child.as_ref().context("the server is not running")?;
        Ok(Pid::from_raw(child.id().try_into()?))
    }

    /// Where the measured load connects.
    pub fn endpoint(&self) -> Endpoint {
        self.signed_in_as(USER)
    }

    /// A connection that may run any command. It sees this server's own data, even on a follower.
    pub fn admin(&self) -> Result<Client> {
        let mut admin = Client::connect(&self.signed_in_as("default"))?;
        if self.is_member() {
            admin.call("READONLY")?;
        }
        Ok(admin)
    }

    /// Asks again if the connection closes, as a member's do whenever it takes a new store.
    pub fn ask<T>(&self, question: impl Fn(&mut Client) -> Result<T>) -> Result<T> {
        let is_hang_up =
            |it: &io::Error| matches!(it.kind(), UnexpectedEof | ConnectionReset | BrokenPipe);
        let mut answer = None;
        patience::wait_for("a connection that stays open", || {
            match self.admin().and_then(|mut admin| question(&mut admin)) {
                Err(error) if self.is_member() && error.downcast_ref().is_some_and(is_hang_up) => {}
                outcome => answer = Some(outcome?),
            }
            Ok(answer.is_some())
        })?;
        answer.context("no answer")
    }

    fn is_member(&self) -> bool {
        matches!(self.setup.replication, Replication::Member { .. })
    }

    fn signed_in_as(&self, user: &str) -> Endpoint {
        let credentials =
            (self.setup.access == Access::AclUser).then(|| format!("{user} {PASSWORD}"));
        Endpoint { address: self.address, credentials }
    }

    /// Gives the time from starting the process to its first reply that needs the data loaded.
    pub fn start(&mut self) -> Result<Duration> {
        self.address = match self.setup.replication {
            Replication::Member { port, .. } => (Ipv4Addr::LOCALHOST, port).into(),
            _ => TcpListener::bind((Ipv4Addr::LOCALHOST, 0))?.local_addr()?,
        };
        let log = File::create(self.scratch.path().join("log"))?;
        let mut command = self.setup.command(self.peer, &self.program, &self.data(), self.port());
        command
            .current_dir(&self.scratch)
            .stdin(Stdio::null())
            .stdout(log.try_clone()?)
            .stderr(log);
        let started = Instant::now();
        self.child =
            Some(command.spawn().with_context(|| format!("starting {}", self.program.display()))?);
        patience::wait_for("the server to start", || self.answers())?;
        let elapsed = started.elapsed();

        // The port was free a moment ago, but nothing may be written to a server that is not ours.
        ensure!(
            self.ask(|admin| admin.info("server", "process_id"))? == self.pid()?.to_string(),
            "another server took {}",
            self.address
        );
        if self.setup.access == Access::AclUser {
            self.admin()?.call(&format!("ACL SETUSER {USER} >{PASSWORD} {USER_RULES}"))?;
        }
        Ok(elapsed)
    }

    fn answers(&mut self) -> Result<bool> {
        if let Some(status) = self.exit_status()? {
            let log = fs::read_to_string(self.scratch.path().join("log")).unwrap_or_default();
            bail!(
                "{} ended with {status}; its last line was {:?}",
                self.peer,
                log.lines().last().unwrap_or_default()
            );
        }
        // A member has no data until the others have started too.
        let probe = if self.is_member() { "PING" } else { "XLEN ticks" };
        let Err(error) = self.admin().and_then(|mut admin| admin.call(probe).map(drop)) else {
            return Ok(true);
        };
        match error.downcast_ref::<Refusal>() {
            Some(Refusal(text)) if !text.starts_with("LOADING") => Err(error),
            _ => Ok(false),
        }
    }

    fn exit_status(&mut self) -> Result<Option<std::process::ExitStatus>> {
        Ok(self.child.as_mut().context("the server is not running")?.try_wait()?)
    }

    /// SIGTERM, and a wait for the clean exit.
    pub fn stop(&mut self) -> Result<()> {
        kill(self.pid()?, Signal::SIGTERM)?;
        patience::wait_for("the server to stop", || Ok(self.exit_status()?.is_some()))?;
        let status = self.exit_status()?;
        self.child = None;
        ensure!(
            status.is_some_and(|status| status.success()),
            "{} did not stop cleanly",
            self.peer
        );
        Ok(())
    }

    pub fn restart(&mut self) -> Result<Duration> {
        self.stop()?;
        self.start()
    }

    /// kill -9, then the time to the first reply.
    pub fn crash_and_restart(&mut self) -> Result<Duration> {
        self.kill();
        self.start()
    }

    /// Stops the server and empties its folder.
    pub fn wipe(&mut self) -> Result<()> {
        self.stop()?;
        fs::remove_dir_all(self.data())?;
        fs::create_dir(self.data())?;
        folder::flush_file_system(&self.data())
    }

    /// kill -9, and a wait until the process is gone.
    pub fn kill(&mut self) {
        // Redis's rewrite process would outlive it, and go on using the disk.
        let forks = self.pid().map(usage::children).unwrap_or_default();
        for fork in forks {
            let _ = kill(fork, Signal::SIGKILL);
        }
        if let Some(mut child) = self.child.take() {
            let _ = child.kill();
            let _ = child.wait();
        }
    }

    /// How many checkpoints Thalweg has made since it started.
    pub fn checkpoints(&self) -> Result<Option<u64>> {
        let count = || Ok(self.admin()?.info("storage", "checkpoints")?.parse()?);
        matches!(self.peer, Peer::Thalweg | Peer::Baseline).then(count).transpose()
    }

    /// Finishes background work, so that an idle server takes nothing from the next one's run.
    pub fn settle(&self) -> Result<()> {
        let mut admin = self.admin()?;
        match self.peer {
            Peer::Thalweg | Peer::Baseline => admin.call("SAVE").map(drop)?,
            Peer::Redis => patience::wait_for("Redis to rewrite its log", || {
                Ok(admin.info("persistence", "aof_rewrite_in_progress")? == "0"
                    && admin.info("persistence", "aof_rewrite_scheduled")? == "0")
            })?,
            Peer::Kvrocks => {}
        }
        folder::flush_file_system(&self.data())
    }

    /// Gives Redis its best case for disk use and start-up: a log that has just been rewritten.
    pub fn rewrite_redis_log(&self) -> Result<()> {
        if self.peer == Peer::Redis {
            let mut admin = self.admin()?;
            // With the automatic rewrite off, none can start between the wait and ours.
            admin.call("CONFIG SET auto-aof-rewrite-percentage 0")?;
            self.settle()?;
            admin.call("BGREWRITEAOF")?;
            self.settle()?;
            admin.call("CONFIG SET auto-aof-rewrite-percentage 100")?;
            // It unlinks the old log in the background.
            let logs = self.data().join("appendonlydir");
            patience::wait_for("Redis to drop its old log", || {
                Ok(fs::read_dir(&logs)?.count() <= 3)
            })?;
        }
        Ok(())
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        self.kill();
    }
}
