//! A stream of entries that do not compress, and a record of which were acknowledged.

use std::ops::Range;
use std::sync::LazyLock;

use rand::rngs::SmallRng;
use rand::{RngCore, SeedableRng};
use thalweg_tests::{Client, Value};

/// Entry `n` has the ID `n-0`, and a value that follows from `n`.
pub struct Ledger {
    key: String,
    value_bytes: usize,
    pub live: Range<u64>,
}

impl Ledger {
    pub fn new(key: &str, value_bytes: usize) -> Self {
        Self { key: key.into(), value_bytes, live: 1..1 }
    }

    fn value(&self, number: u64) -> &'static [u8] {
        // Far larger than a block, so that no block holds the same bytes twice.
        static NOISE: LazyLock<Vec<u8>> = LazyLock::new(|| {
            let mut noise = vec![0; 1 << 20];
            SmallRng::seed_from_u64(1).fill_bytes(&mut noise);
            noise
        });
        let start = number as usize * (self.value_bytes + 1) % (NOISE.len() - self.value_bytes);
        &NOISE[start..start + self.value_bytes]
    }

    /// Gives the error if the append is refused.
    pub fn try_append(&mut self, client: &mut Client) -> Result<(), String> {
        let (id, value) = (format!("{}-0", self.live.end), self.value(self.live.end));
        match client.call(&[b"XADD", self.key.as_bytes(), id.as_bytes(), b"v", value]) {
            Value::Error(error) => return Err(error),
            reply => assert_eq!(reply.text(), id),
        }
        self.live.end += 1;
        Ok(())
    }

    #[track_caller]
    pub fn append(&mut self, client: &mut Client, count: u64) {
        for _ in 0..count {
            self.try_append(client).unwrap();
        }
    }

    pub fn append_until_refused(&mut self, client: &mut Client) -> String {
        (0..100_000).find_map(|_| self.try_append(client).err()).expect("a refusal")
    }

    #[track_caller]
    pub fn trim_to(&mut self, client: &mut Client, count: u64) {
        let removed = client.ok(&format!("XTRIM {} MAXLEN {count}", self.key)).integer();
        self.live.start += removed as u64;
        assert_eq!(self.live.end - self.live.start, count);
    }

    /// The stream holds what was acknowledged, and nothing that was refused.
    #[track_caller]
    pub fn check(&self, client: &mut Client) {
        let entries = client.ok(&format!("XRANGE {} - +", self.key));
        assert_eq!(entries.items().len() as u64, self.live.end - self.live.start);
        for (number, entry) in self.live.clone().zip(entries.items()) {
            assert_eq!(entry[0].text(), format!("{number}-0"));
            assert!(entry[1][1].bytes() == self.value(number), "entry {number}");
        }
    }
}
