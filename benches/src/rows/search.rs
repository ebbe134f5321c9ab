//! Finding stored ticks by a field: with XSEARCH, and on Redis by reading them all.

use std::time::Instant;

use anyhow::{Context, Result, ensure};
use memchr::memmem::Finder;
use thalweg_benches::data::Ticker;
use thalweg_benches::request;

use super::sheet::{Run, Sheet};
use super::shelf::{Shelf, Stocked, TEN_MILLION};
use super::{Lab, steps};
use crate::catalog::case::{COMMON, RARE};
use crate::load::{Shape, Tally};
use crate::peer::Peer;
use crate::wire::Client;

const KEY: &str = Shape::TICKS.name;

pub fn run(lab: &Lab, shelf: &mut Shelf, sheet: &mut Sheet) -> Result<()> {
    for peer in lab.alternation() {
        let Stocked { server, length, .. } = shelf.get(lab, peer, TEN_MILLION)?;
        // Nearly every block is dismissed by its bytes in the first case, and few in the second.
        for (case, field) in [(RARE, ("seq", "777")), (COMMON, ("volume", "25000"))] {
            let query = Query { field, length: *length, matches: count_matches(field, *length) };
            let mut client = server.admin()?;
            let run = Run::of(server, || {
                let (mut tally, started) = (Tally::new()?, Instant::now());
                let is_over = || started.elapsed() >= lab.run_length();
                while tally.read == 0 || !is_over() {
                    match peer {
                        Peer::Redis => query.filter(&mut client, &mut tally, is_over)?,
                        _ => query.search(&mut client, &mut tally)?,
                    }
                }
                Ok(Tally { elapsed: started.elapsed(), ..tally })
            })?;
            sheet.record_run(case, peer, &run);
        }
    }
    Ok(())
}

/// Makes the stored ticks again, to know the answer without asking a server.
fn count_matches(field: (&str, &str), length: u64) -> u64 {
    let mut ticker = Ticker::new(Shape::TICKS.streams);
    (0..length).filter(|_| ticker.any().with_fields(|it| it.contains(&field))).count() as u64
}

struct Query {
    field: (&'static str, &'static str),
    /// The ticks in the stream, and those of them that have the field.
    length: u64,
    matches: u64,
}

impl Query {
    /// Follows XSEARCH's cursor through the whole stream.
    fn search(&self, client: &mut Client, tally: &mut Tally) -> Result<()> {
        let ((name, value), mut cursor, mut found) = (self.field, "-".to_owned(), 0);
        while cursor != "0-0" {
            let (line, sent) =
                (format!("XSEARCH {KEY} {cursor} + WHERE {name} {value}"), Instant::now());
            let (bytes, reply) = client.call_verbatim(&line)?;
            tally.requests.record(sent.elapsed());
            found += reply.entries;
            cursor = str::from_utf8(&bytes)?.lines().nth(2).context("no cursor")?.to_owned();
        }
        tally.read += self.length;
        self.check(found)
    }

    /// Pages through the stream until it or the time ends. The filter is the cheapest that a client
    /// could have: it looks for the encoded field in the reply's bytes.
    fn filter(
        &self,
        client: &mut Client,
        tally: &mut Tally,
        is_over: impl Fn() -> bool,
    ) -> Result<()> {
        let mut encoded = Vec::new();
        request::argument(&mut encoded, self.field.0);
        request::argument(&mut encoded, self.field.1);
        let (finder, mut from, mut found) = (Finder::new(&encoded), "-".to_owned(), 0);
        for _ in 0..self.length.div_ceil(steps::REPLAY_PAGE) {
            let line = format!("XRANGE {KEY} {from} + COUNT {}", steps::REPLAY_PAGE);
            let sent = Instant::now();
            let (bytes, reply) = client.call_verbatim(&line)?;
            tally.requests.record(sent.elapsed());
            found += finder.find_iter(&bytes).count() as u64;
            tally.read += reply.entries;
            from = format!("({}", reply.each_id().next_back().context("the ticks ended early")?);
            if is_over() {
                return Ok(());
            }
        }
        self.check(found)
    }

    fn check(&self, found: u64) -> Result<()> {
        ensure!(found == self.matches, "found {found} of {} with {:?}", self.matches, self.field);
        Ok(())
    }
}
