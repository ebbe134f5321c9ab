//! Writers that move on to the next member when theirs fails them, and remember what it promised.

use std::collections::HashSet;
use std::fmt::Write;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};
use std::thread;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, anyhow, ensure};
use thalweg_benches::data::Ticker;

use super::append::CLIENTS;
use super::steps::REPLAY_PAGE;
use crate::patience;
use crate::server::{Server, Trio};
use crate::wire::{Client, Endpoint, is_outage};

const RETRY_PAUSE: Duration = Duration::from_millis(5);

/// An acknowledged append.
struct Receipt {
    /// Its ID is this and `-1`. No number is sent twice, so a later write cannot hide a lost one.
    number: u64,
    sent: Instant,
    answered: Instant,
}

/// What each writer was told during one disturbance.
pub struct Receipts {
    name: String,
    by_writer: Vec<Vec<Receipt>>,
}

#[derive(Default)]
struct Signals {
    writing: AtomicUsize,
    stop: AtomicBool,
}

/// Runs `disturb` while writers, spread over the members, append to streams that start with `name`.
/// Each has a write acknowledged before it begins, and another that was sent after it ended.
pub fn during<T>(
    name: String,
    trio: &mut Trio,
    lead_in: Duration,
    disturb: impl FnOnce(&mut Trio) -> Result<T>,
) -> Result<(T, Receipts)> {
    let members: Vec<_> = trio.servers.iter().map(Server::endpoint).collect();
    let signals = Signals::default();
    let (outcome, by_writer) = thread::scope(|scope| {
        let (name, members, signals) = (&name, &members, &signals);
        let writers: Vec<_> = (0..CLIENTS)
            .map(|writer| scope.spawn(move || write(&key(name, writer), members, writer, signals)))
            .collect();
        let outcome = patience::wait_for("every writer's first reply", || {
            ensure!(!writers.iter().any(|writer| writer.is_finished()), "a writer failed");
            Ok(signals.writing.load(Ordering::SeqCst) == CLIENTS)
        })
        .and_then(|()| {
            thread::sleep(lead_in);
            disturb(trio)
        });
        signals.stop.store(true, Ordering::SeqCst);
        let joined = writers.into_iter().map(|writer| writer.join());
        let by_writer = joined.map(|it| it.map_err(|_| anyhow!("a writer panicked"))?);
        (outcome, by_writer.collect::<Result<_>>())
    });
    let receipts = Receipts { name, by_writer: by_writer? };
    Ok((outcome?, receipts))
}

fn key(name: &str, writer: usize) -> String {
    format!("{name}:{writer}")
}

fn write(key: &str, members: &[Endpoint], first: usize, signals: &Signals) -> Result<Vec<Receipt>> {
    let (mut receipts, mut ticker) = (Vec::new(), Ticker::new(1));
    let (mut member, mut connection, mut last_reply) = (first, None, Instant::now());
    for number in 1.. {
        let mut line = format!("XADD {key} {number}-1");
        ticker.any().with_fields(|fields| {
            fields.iter().try_for_each(|(name, value)| write!(line, " {name} {value}"))
        })?;
        let (is_last, sent) = (signals.stop.load(Ordering::SeqCst), Instant::now());
        match append(connection.take(), &members[member % members.len()], &line) {
            Ok(client) => {
                (connection, last_reply) = (Some(client), Instant::now());
                receipts.push(Receipt { number, sent, answered: last_reply });
                if receipts.len() == 1 {
                    signals.writing.fetch_add(1, Ordering::SeqCst);
                }
                if is_last {
                    break;
                }
            }
            Err(error) if is_outage(&error) && last_reply.elapsed() < patience::LIMIT => {
                patience::check_interrupt()?;
                member += 1;
                thread::sleep(RETRY_PAUSE);
            }
            Err(error) => return Err(error),
        }
    }
    Ok(receipts)
}

fn append(connection: Option<Client>, member: &Endpoint, line: &str) -> Result<Client> {
    let mut client = connection.map_or_else(|| Client::connect(member), Ok)?;
    ensure!(client.call(line)?.strings == 1, "XADD gave no ID");
    Ok(client)
}

impl Receipts {
    pub fn count(&self) -> usize {
        self.by_writer.iter().map(Vec::len).sum()
    }

    /// The first acknowledgement of a write that was sent after `moment`.
    pub fn first_sent_after(&self, moment: Instant) -> Result<Instant> {
        let later = self.by_writer.iter().flatten().filter(|receipt| receipt.sent >= moment);
        later.map(|receipt| receipt.answered).min().context("no later write was acknowledged")
    }

    /// The longest time without any acknowledgement, of those that end after `moment`.
    pub fn gap(&self, moment: Instant) -> Duration {
        longest_gap(self.by_writer.iter().flatten(), moment)
    }

    /// The same for the writer that waited longest.
    pub fn client_gap(&self, moment: Instant) -> Duration {
        self.by_writer.iter().map(|it| longest_gap(it.iter(), moment)).max().unwrap_or_default()
    }

    /// Checks that every member holds every acknowledged write.
    pub fn check_kept(&self, trio: &Trio) -> Result<()> {
        for server in &trio.servers {
            let mut admin = server.admin()?;
            for (writer, receipts) in self.by_writer.iter().enumerate() {
                let key = key(&self.name, writer);
                let stored = ids(&mut admin, &key)?;
                let lost =
                    receipts.iter().filter(|it| !stored.contains(&format!("{}-1", it.number)));
                let (lost, port) = (lost.count(), server.port());
                ensure!(lost == 0, "{key} lacks {lost} acknowledged entries at port {port}");
            }
        }
        Ok(())
    }
}

fn longest_gap<'a>(receipts: impl Iterator<Item = &'a Receipt>, moment: Instant) -> Duration {
    let mut times: Vec<_> = receipts.map(|receipt| receipt.answered).collect();
    times.sort();
    let gaps = times.windows(2).filter(|pair| pair[1] > moment).map(|pair| pair[1] - pair[0]);
    gaps.max().unwrap_or_default()
}

fn ids(admin: &mut Client, key: &str) -> Result<HashSet<String>> {
    let (mut ids, mut from) = (HashSet::new(), "-".to_owned());
    loop {
        let page = admin.call(&format!("XRANGE {key} {from} + COUNT {REPLAY_PAGE}"))?;
        ids.extend(page.each_id().map(str::to_owned));
        match page.each_id().next_back() {
            Some(last) => from = format!("({last}"),
            None => return Ok(ids),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_what_follows_the_disturbance_is_timed() {
        let (start, ms) = (Instant::now(), Duration::from_millis);
        let receipt = |(sent, answered)| Receipt {
            number: 1,
            sent: start + ms(sent),
            answered: start + ms(answered),
        };
        let writers = [
            [(0, 1), (1, 900), (900, 1_001), (1_001, 1_400)],
            [(0, 2), (2, 950), (950, 990), (990, 1_300)],
        ];
        let by_writer = writers.map(|times| times.map(receipt).into()).into();
        let (receipts, moment) = (Receipts { name: String::new(), by_writer }, start + ms(1_000));

        assert_eq!(receipts.gap(moment), ms(299));
        assert_eq!(receipts.client_gap(moment), ms(399));
        assert_eq!(receipts.first_sent_after(moment).unwrap(), start + ms(1_400));
    }
}
