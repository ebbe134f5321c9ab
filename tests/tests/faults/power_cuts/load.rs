//! Clients that work until their connections break, and remember what they were told.

use std::io;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use rand::rngs::SmallRng;
use rand::{Rng, SeedableRng};
use thalweg_tests::Client;

use super::model::{Books, Change, Keys};

pub struct Writer {
    pub keys: Keys,
    random: SmallRng,
    /// As the last recovery left them.
    recovered: Books,
    sent: Vec<Change>,
    /// How many of those were answered.
    answered: usize,
}

impl Writer {
    pub fn new(client: &mut Client, seed: u64) -> Self {
        let (orders, copies) = (format!("orders:{seed}"), format!("copies:{seed}"));
        client.ok(&format!("XGROUP CREATE {orders} g 0 MKSTREAM"));
        Self {
            keys: Keys { orders, copies },
            random: SmallRng::seed_from_u64(seed),
            recovered: Books::default(),
            sent: Vec::new(),
            answered: 0,
        }
    }

    /// Sends pipelines of random depth, and counts each answered change in `progress`.
    pub fn work(&mut self, mut client: Client, progress: &AtomicUsize) -> io::Result<()> {
        let mut books = self.recovered.clone();
        loop {
            let (mut lines, mut replies) = (String::new(), Vec::new());
            for _ in 0..1 << self.random.random_range(0..5) {
                let change = books.choose(&mut self.random);
                let commands = books.commands(change, &self.keys);
                lines += &(commands.join("\r\n") + "\r\n");
                replies.push(commands.len());
                books.apply(change);
                self.sent.push(change);
            }
            client.try_send_raw(lines.as_bytes())?;
            for count in replies {
                for _ in 0..count {
                    let reply = client.try_read()?;
                    assert!(!reply.is_error(), "{reply}");
                }
                self.answered += 1;
                progress.fetch_add(1, Relaxed);
            }
        }
    }

    /// The daemon must hold exactly the result of some prefix of what was sent.
    /// Returns how many changes were answered, and how many of those are lost.
    pub fn reconcile(&mut self, client: &mut Client) -> (usize, usize) {
        let found = Books::read(client, &self.keys);
        let mut books = std::mem::replace(&mut self.recovered, found);
        let mut kept = (books == self.recovered).then_some(0);
        for (count, change) in (1..).zip(self.sent.drain(..)) {
            books.apply(change);
            if books == self.recovered {
                kept = Some(count);
            }
        }
        let kept = kept
            .unwrap_or_else(|| panic!("no prefix gives {:?}; all give {books:?}", self.recovered));
        let answered = std::mem::take(&mut self.answered);
        (answered, answered.saturating_sub(kept))
    }

    pub fn last_id(&self) -> u64 {
        self.recovered.last_id
    }
}

/// Follows a stream that another client writes, and returns the highest ID that it was shown.
pub fn follow(mut client: Client, key: &str) -> u64 {
    let mut shown = 0;
    while let Ok(reply) = client.try_call(&["XREAD", "BLOCK", "0", "STREAMS", key, "$"]) {
        let newest = &reply[0][1].items().last().unwrap()[0];
        shown = newest.text().strip_suffix("-0").unwrap().parse().unwrap();
    }
    shown
}
