//! What every row works with: the programs, the disk, and the sizes that the flags chose.

use std::collections::BTreeMap;
use std::fs;
use std::path::PathBuf;
use std::time::Duration;

use anyhow::{Context, Result};
use nix::sys::resource::{Resource, getrlimit, setrlimit};

use super::bullmq;
use crate::catalog::Row;
use crate::cli::Cli;
use crate::machine;
use crate::peer::Peer;
use crate::results::{Results, Settings};
use crate::server::{Access, Server, Setup, Trio, programs};

pub struct Lab {
    pub settings: Settings,
    pub rounds: u32,
    /// For the throughput rows.
    pub access: Access,
    pub failovers: u32,
    pub elections_length: Duration,
    pub seeding_limit: Duration,
    pub seeding_rate: Option<u32>,
    pub redis_benchmark: PathBuf,
    pub node: PathBuf,
    pub cgroup_parent: Option<PathBuf>,
    programs: BTreeMap<Peer, PathBuf>,
    folder: PathBuf,
}

impl Lab {
    /// Finds everything first, so that a long run does not fail late for want of a program.
    pub fn new(cli: &Cli) -> Result<Self> {
        if cli.rows().contains(&Row::CrossCheck) {
            programs::find(&cli.redis_benchmark, "--redis-benchmark")?;
        }
        if cli.rows().contains(&Row::Bullmq) {
            bullmq::check_installed(&programs::find(&cli.node, "--node")?)?;
        }
        let mut programs = BTreeMap::new();
        if let Some(given) = &cli.baseline_server {
            programs.insert(Peer::Baseline, programs::find(given, "--baseline-server")?);
        }
        for &peer in cli.servers.iter().rev() {
            let program = match (peer, &cli.thalweg_server) {
                (Peer::Thalweg, None) => programs::build_daemon(cli.rows().contains(&Row::Moving)),
                (Peer::Thalweg, Some(given)) => programs::find(given, "--thalweg-server"),
                (Peer::Redis, _) => programs::find(&cli.redis_server, "--redis-server"),
                (Peer::Kvrocks, _) => programs::find(&cli.kvrocks, "--kvrocks"),
                (Peer::Baseline, _) => continue,
            };
            programs.insert(peer, program?);
        }
        // Not the system's temporary folder: that is often in memory, where a sync costs nothing.
        let folder =
            cli.dir.clone().unwrap_or_else(|| programs::workspace().join("target/bench-data"));
        fs::create_dir_all(&folder).with_context(|| format!("making {}", folder.display()))?;
        // The servers inherit this, and need it for the blocked readers as we do.
        let (_, most_files) = getrlimit(Resource::RLIMIT_NOFILE)?;
        setrlimit(Resource::RLIMIT_NOFILE, most_files, most_files)?;
        if cfg!(debug_assertions) {
            eprintln!("warning: without --release, the load generator is the bottleneck");
        }
        Ok(Self {
            settings: Settings { seconds: cli.seconds, scale: cli.scale },
            rounds: cli.rounds,
            access: if cli.acl { Access::AclUser } else { Access::Open },
            failovers: cli.failovers,
            elections_length: Duration::from_secs_f64(cli.elections_seconds),
            seeding_limit: Duration::from_secs_f64(cli.seeding_limit),
            seeding_rate: cli.seeding_rate,
            redis_benchmark: cli.redis_benchmark.clone(),
            node: cli.node.clone(),
            cgroup_parent: cli.cgroup_parent.clone(),
            programs,
            folder: folder.canonicalize()?,
        })
    }

    /// The machine and the versions, with no figures yet.
    pub fn description(&self) -> Result<Results> {
        let versions =
            self.programs.iter().map(|(&peer, program)| Ok((peer, programs::version(program)?)));
        Ok(Results {
            machines: vec![machine::describe(&self.folder)?],
            versions: versions.collect::<Result<_>>()?,
            figures: Vec::new(),
        })
    }

    pub fn start(&self, peer: Peer, setup: Setup) -> Result<Server> {
        let program = self.programs.get(&peer).with_context(|| format!("{peer} was not chosen"))?;
        Server::create(peer, program, &self.folder, setup)
    }

    /// A replica set of three, or a Redis with two replicas.
    pub fn start_trio(&self, peer: Peer) -> Result<Trio> {
        Trio::create(peer, |setup| self.start(peer, setup))
    }

    /// The `thalweg-tool` in the folder of this peer's daemon.
    pub fn tool(&self, peer: Peer) -> Result<PathBuf> {
        let daemon = self.programs.get(&peer).with_context(|| format!("{peer} was not chosen"))?;
        Ok(daemon.with_file_name("thalweg-tool"))
    }

    pub fn measures(&self, peer: Peer) -> bool {
        self.programs.contains_key(&peer)
    }

    /// Thalweg and Redis, where chosen.
    pub fn rivals(&self) -> Vec<Peer> {
        [Peer::Thalweg, Peer::Redis].into_iter().filter(|&peer| self.measures(peer)).collect()
    }

    /// The rivals' runs, in an order that swaps each round so that drift favours neither.
    pub fn alternation(&self) -> Vec<Peer> {
        self.alternate(self.rivals())
    }

    /// The same with the baseline, if there is one. It and Thalweg take turns at going first.
    pub fn alternation_with_baseline(&self) -> Vec<Peer> {
        let mut order = self.rivals();
        order.extend(self.measures(Peer::Baseline).then_some(Peer::Baseline));
        self.alternate(order)
    }

    /// Each of `order` once a round, backwards in every other round.
    pub fn alternate<T: Clone>(&self, mut order: Vec<T>) -> Vec<T> {
        let rounds = (0..self.rounds).flat_map(|_| {
            let round = order.clone();
            order.reverse();
            round
        });
        rounds.collect()
    }

    /// The rivals and the baseline, then a single run of Kvrocks, which is too far behind for noise
    /// to matter.
    pub fn alternation_and_kvrocks(&self) -> Vec<Peer> {
        let mut order = self.alternation_with_baseline();
        order.extend(self.measures(Peer::Kvrocks).then_some(Peer::Kvrocks));
        order
    }

    pub fn run_length(&self) -> Duration {
        Duration::from_secs_f64(self.settings.seconds)
    }

    /// For loads that fill the log so slowly that only the 10-second timer starts a checkpoint.
    pub fn long_run_length(&self) -> Duration {
        4 * self.run_length()
    }

    pub fn warm_up(&self) -> Duration {
        self.run_length() / 15
    }

    pub fn scaled(&self, full: u64, least: u64) -> u64 {
        ((full as f64 * self.settings.scale) as u64).max(least)
    }
}
