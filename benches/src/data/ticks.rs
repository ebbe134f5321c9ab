//! Market ticks: a random walk for each symbol.

use fastrand::Rng;

const PRICE_STEP: u32 = 5;
const LOWEST_PRICE: u32 = 50;
const SYMBOL_SPACE: usize = 26usize.pow(4);

/// An entry of six short fields.
pub struct Tick<'a> {
    /// Four capital letters.
    pub symbol: &'a str,
    price: u32,
    previous_price: u32,
    volume: u32,
    time_ms: u64,
    sequence: u64,
}

impl Tick<'_> {
    /// How many fields a tick has.
    pub const FIELDS: usize = Self::NAMES.len();

    /// The fields' names, in order.
    pub const NAMES: [&'static str; 6] = ["symbol", "price", "prevPrice", "volume", "ts", "seq"];

    /// Lends the fields as text, without allocating.
    #[inline]
    pub fn with_fields<T>(&self, borrow: impl FnOnce([(&str, &str); Tick::FIELDS]) -> T) -> T {
        let mut digits = [itoa::Buffer::new(); 5];
        let [price, previous_price, volume, time, sequence] = &mut digits;
        borrow([
            (Self::NAMES[0], self.symbol),
            (Self::NAMES[1], price.format(self.price)),
            (Self::NAMES[2], previous_price.format(self.previous_price)),
            (Self::NAMES[3], volume.format(self.volume)),
            (Self::NAMES[4], time.format(self.time_ms)),
            (Self::NAMES[5], sequence.format(self.sequence)),
        ])
    }
}

/// Makes ticks for a fixed set of symbols.
pub struct Ticker {
    rng: Rng,
    /// Every symbol's four letters, end to end.
    symbols: String,
    prices: Vec<u32>,
    time_ms: u64,
    sequence: u64,
}

impl Ticker {
    /// A market of `symbols` symbols, which are distinct up to 26⁴ of them.
    pub fn new(symbols: usize) -> Self {
        let mut rng = Rng::with_seed(0x71C4);
        Self {
            symbols: (0..symbols).flat_map(letters).collect(),
            prices: (0..symbols).map(|_| rng.u32(400..2_000) * PRICE_STEP).collect(),
            rng,
            time_ms: 1_790_000_000_000,
            sequence: 0,
        }
    }

    /// The name of the symbol at `index`.
    pub fn symbol(&self, index: usize) -> &str {
        &self.symbols[index * 4..][..4]
    }

    /// The next tick of a symbol picked at random.
    #[inline]
    pub fn any(&mut self) -> Tick<'_> {
        let index = self.rng.usize(..self.prices.len());
        self.tick(index)
    }

    /// The next tick of each symbol in turn.
    #[inline]
    pub fn in_turn(&mut self) -> Tick<'_> {
        self.tick(self.sequence as usize % self.prices.len())
    }

    #[inline]
    fn tick(&mut self, index: usize) -> Tick<'_> {
        let previous_price = self.prices[index];
        let price =
            (previous_price + self.rng.u32(..5) * PRICE_STEP - 2 * PRICE_STEP).max(LOWEST_PRICE);
        self.prices[index] = price;
        self.time_ms += self.rng.u64(..4);
        self.sequence += 1;
        Tick {
            volume: self.rng.u32(1..=500) * 100,
            symbol: self.symbol(index),
            price,
            previous_price,
            time_ms: self.time_ms,
            sequence: self.sequence,
        }
    }
}

/// The multiplier shares no factor with 26, so it scatters the names without collisions.
fn letters(index: usize) -> [char; 4] {
    let code = (index * 104_729 + 18_304) % SYMBOL_SPACE;
    [3, 2, 1, 0].map(|place| char::from(b'A' + (code / 26usize.pow(place) % 26) as u8))
}

#[cfg(test)]
mod tests {
    use std::collections::HashSet;

    use super::*;

    #[test]
    fn every_symbol_has_its_own_name() {
        let ticker = Ticker::new(100_000);
        let names: HashSet<_> = (0..100_000).map(|index| ticker.symbol(index)).collect();
        assert_eq!(names.len(), 100_000);
    }

    #[test]
    fn each_price_walks_on_from_the_last() {
        let mut ticker = Ticker::new(1);
        let mut last = ticker.any().price;
        let mut seen = HashSet::new();
        for _ in 0..10_000 {
            let tick = ticker.any();
            assert_eq!(tick.previous_price, last);
            assert!(tick.price.abs_diff(last) <= 2 * PRICE_STEP);
            last = tick.price;
            seen.insert(last);
        }
        assert!(seen.len() > 50);
    }
}
