//! Searches by field: making them, running them, and what the model must know to answer them.

use std::hash::{DefaultHasher, Hasher};
use std::ops::Bound::Included;
use std::ops::RangeBounds;

use rand::Rng;
use rand::seq::IteratorRandom;
use thalweg::SearchOptions;

use crate::execute::{Outcome, entries};
use crate::op::{Fields, IdRange, Name};
use crate::reply::Reply;
use crate::{Chance, Random, model};

/// A search that is followed to its end, `count` matches at a time.
#[derive(Debug, Clone)]
pub struct Search {
    range: IdRange,
    conditions: Vec<(Name, Vec<u8>)>,
    reverse: bool,
    count: usize,
}

/// An entry's fields as the model keeps them.
#[derive(Debug, Clone)]
pub struct Content {
    /// What the producer gave. No search asks for the fields that a dead letter adds.
    pub appended: Fields,
    pub digest: DefaultHasher,
}

impl Hasher for Content {
    fn write(&mut self, bytes: &[u8]) {
        self.digest.write(bytes);
    }

    fn finish(&self) -> u64 {
        self.digest.finish()
    }
}

impl Search {
    /// Most ask for some of the fields of an entry that exists.
    pub fn generate(random: &mut Random, stream: Option<&model::Stream>, range: IdRange) -> Self {
        let known = stream.and_then(|it| it.entries.values().choose(random));
        let mut conditions =
            known.map_or(Fields { seed: 0, bytes: 5 }, |it| it.fields.appended).pairs();
        conditions.retain(|_| !random.one_in(3));
        match (random.random_range(0..6), conditions.first_mut()) {
            // One entry in seven has this, as the second of two fields of that name.
            (0 | 1, _) => conditions = vec![("n", Vec::new())],
            // The value is in the block, under another name.
            (2, Some(condition)) => condition.0 = "body",
            _ => {}
        }
        let count = random.pick(&[1, 2, 5, usize::MAX]);
        Self { range, conditions, reverse: random.one_in(2), count }
    }

    pub fn execute(&self, stream: &thalweg::Stream) -> Outcome {
        let options = SearchOptions::new().count(self.count);
        let options = if self.reverse { options.reverse() } else { options };
        let options = self.conditions.iter().fold(options, |all, it| all.field(it.0, &it.1));
        let (mut range, mut found) = (self.range, Vec::new());
        loop {
            let page = stream.search(range, &options)?;
            assert!(page.entries.len() <= self.count);
            found.extend(page.entries);
            let Some(next) = page.next else { return entries(found.into_iter().map(Ok)) };
            assert!(range.contains(&next) && page.scanned > 0);
            *(if self.reverse { &mut range.1 } else { &mut range.0 }) = Included(next);
        }
    }

    pub fn predict(&self, stream: &model::Stream) -> Reply {
        let matches = stream.entries.iter().filter(|(id, stored)| {
            let fields = stored.fields.appended.pairs();
            self.range.contains(*id) && self.conditions.iter().all(|it| fields.contains(it))
        });
        let found = matches.map(|(id, _)| stream.entry(*id));
        if self.reverse { found.rev().collect() } else { found.collect() }
    }
}
