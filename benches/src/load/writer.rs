//! Writers of strings and of a sorted set.

use std::cell::RefCell;
use std::rc::Rc;

use anyhow::Result;
use thalweg_benches::request;

use super::actor::{Actor, Expectation, Turn};
use crate::wire::Reply;

/// Scores are the milliseconds of one day, as in a schedule.
const SCORES: std::ops::Range<u64> = 1_800_000_000_000..1_800_086_400_000;

#[derive(Clone, Copy)]
pub enum Write {
    /// `SET order:N` to a random token of 16 letters.
    Set,
    /// `ZADD schedule` a random time for `order:N`.
    Zadd,
}

impl Write {
    /// The command that counts the names that were written.
    pub fn census(self) -> &'static str {
        match self {
            Self::Set => "DBSIZE",
            Self::Zadd => "ZCARD schedule",
        }
    }
}

/// The supply of keys or members that a run's writers share.
#[derive(Clone)]
pub struct Names(Rc<RefCell<Supply>>);

struct Supply {
    rng: fastrand::Rng,
    used: Vec<bool>,
    /// The numbers still to give, or none if they are drawn without end.
    remaining: Option<Vec<usize>>,
}

impl Names {
    /// Draws among `count` names without end.
    pub fn at_random(count: usize) -> Self {
        let rng = fastrand::Rng::with_seed(0x0153);
        Self(Rc::new(RefCell::new(Supply { rng, used: vec![false; count], remaining: None })))
    }

    /// Gives each of `count` names once, in no order.
    pub fn each_once(count: usize) -> Self {
        let names = Self::at_random(count);
        let mut numbers = Vec::from_iter(0..count);
        names.0.borrow_mut().rng.shuffle(&mut numbers);
        names.0.borrow_mut().remaining = Some(numbers);
        names
    }

    /// How many different names have been given.
    pub fn distinct(&self) -> u64 {
        self.0.borrow().used.iter().filter(|&&used| used).count() as u64
    }
}

impl Supply {
    fn next(&mut self) -> Option<usize> {
        let number = match &mut self.remaining {
            Some(numbers) => numbers.pop()?,
            None => self.rng.usize(..self.used.len()),
        };
        self.used[number] = true;
        Some(number)
    }
}

/// Sends a pipeline of writes and waits for all its replies.
pub struct Writer {
    pub write: Write,
    pub names: Names,
    pub pipeline: u64,
}

impl Actor for Writer {
    fn idle(&mut self, turn: &mut Turn) {
        let supply = &mut *self.names.0.borrow_mut();
        let (mut digits, mut name) = (itoa::Buffer::new(), b"order:".to_vec());
        for _ in 0..self.pipeline {
            let Some(number) = supply.next() else { return };
            name.truncate("order:".len());
            name.extend_from_slice(digits.format(number).as_bytes());
            let out = turn.request(Expectation::Prompt);
            match self.write {
                Write::Set => {
                    let token = supply.rng.u128(..).to_le_bytes().map(|byte| b'a' + byte % 26);
                    request::begin(out, 3);
                    request::argument(out, "SET");
                    request::argument(out, &name);
                    request::argument(out, token);
                }
                Write::Zadd => {
                    request::begin(out, 4);
                    request::argument(out, "ZADD");
                    request::argument(out, "schedule");
                    request::argument(out, digits.format(supply.rng.u64(SCORES)));
                    request::argument(out, &name);
                }
            }
        }
    }

    fn reply(&mut self, _reply: &Reply, turn: &mut Turn) -> Result<()> {
        turn.stage.tally.appended += 1;
        Ok(())
    }
}
