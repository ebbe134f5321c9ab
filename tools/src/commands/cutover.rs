//! `cutover`.

use std::time::Duration;

use clap::Args;

use crate::cutover::{self, Done, Source, Target};
use crate::migration::TlsOptions;
use crate::outcome::{Outcome, Verdict};
use crate::output::Report;

#[derive(Args)]
pub struct Cutover {
    /// The Redis master
    #[arg(long, value_name = "URL")]
    from: String,
    /// The daemon that follows it, or any member of the replica set that does
    #[arg(long, value_name = "URL")]
    to: String,
    /// Give up rather than hold Redis's writes for longer than this
    #[arg(long, value_name = "MS", default_value_t = 900)]
    #[arg(value_parser = clap::value_parser!(u64).range(10..=600_000))]
    max_pause: u64,
    /// Go on even if the daemon lacks keys or other things that it could not carry
    #[arg(long)]
    allow_omissions: bool,
    #[command(flatten)]
    tls: TlsOptions,
}

impl Cutover {
    pub fn run(&self, report: &mut Report) -> Outcome {
        let connect_from = || self.tls.connect_beside(&self.from, &self.to);
        let connect_to = || self.tls.connect_beside(&self.to, &self.from);
        let mut cutover = cutover::Cutover {
            source: Source::new(connect_from()?)?,
            target: Target::new(&connect_to)?,
            max_pause: Duration::from_millis(self.max_pause),
            allows_omissions: self.allow_omissions,
            is_cancelled: Default::default(),
            is_overtaken: false,
        };
        let Done { mirror, pause } = cutover.run()?;
        report.facts([
            ("from", cutover.source.server.label.as_str().into()),
            ("to", cutover.target.server.label.as_str().into()),
            ("offset", mirror.offset.into()),
            ("pause_ms", pause.into()),
            ("omitted", mirror.omitted.into()),
        ]);
        report.datum("was_done_already", pause.is_none());
        report.list("omissions", &mirror.omissions);
        let redis = match cutover.source.stays_paused {
            true => "Redis holds every write, since its scripts would pass a fence alone",
            false => "Redis refuses writes with NOREPLICAS",
        };
        let earlier = if pause.is_none() { "This cutover was made already. " } else { "" };
        report.sentence(&format!(
            "{earlier}Thalweg takes writes: point the clients at it. {redis}, until it restarts \
             or is sent the commands below."
        ));
        report.list("unfence", &cutover.source.lifting_commands());
        Ok(Verdict::Fine)
    }
}
