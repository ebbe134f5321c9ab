//! Reads idempotency records. No command lists them, but a stream's DUMP has them.

use thalweg::Name;
use thalweg::rdb::Idempotency;

use crate::migration::Result;
use crate::migration::client::{Paged, Reply, Token, Wire, pipeline, run_paged};

/// `None` for a stream that is larger than what is left of `budget`, and where the server does not
/// allow it. There is a budget because a DUMP has every entry too: it stalls the server while it
/// is made, and takes memory on both sides.
pub fn read(wire: &mut Wire, keys: &[Name], budget: &mut u64) -> Result<Vec<Option<Idempotency>>> {
    let ask = |wire: &mut Wire, key: &Name| wire.queue(&[b"MEMORY", b"USAGE", key]);
    let sizes = pipeline(wire, keys, ask, |wire, _| Ok(Reply::read(wire)?.number().ok()))?;
    let mut wanted = Vec::new();
    for (index, size) in sizes.into_iter().enumerate() {
        if let Some(size) = size.filter(|it| *it <= *budget) {
            *budget -= size;
            wanted.push((index, size as usize));
        }
    }
    let mut dumps = Dumps { keys, wanted: &wanted, records: vec![None; keys.len()] };
    run_paged(wire, wanted.len(), &mut dumps)?;
    Ok(dumps.records)
}

struct Dumps<'a> {
    keys: &'a [Name],
    /// The position and the size of each key to dump.
    wanted: &'a [(usize, usize)],
    records: Vec<Option<Idempotency>>,
}

impl Paged for Dumps<'_> {
    fn ask(&mut self, job: usize, wire: &mut Wire) -> usize {
        let (index, size) = self.wanted[job];
        wire.queue(&[b"DUMP", &self.keys[index]]);
        size
    }

    fn read(&mut self, job: usize, wire: &mut Wire) -> Result<bool> {
        if let Token::Bytes(payload) = wire.token()? {
            self.records[self.wanted[job].0] = Idempotency::in_payload(payload).ok().flatten();
        }
        Ok(false)
    }
}
