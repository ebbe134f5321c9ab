//! The endless supply of XADD requests that a run's producers share.

use std::cell::RefCell;
use std::iter::Cycle;
use std::rc::Rc;
use std::slice;
use std::sync::LazyLock;

use thalweg_benches::data::{Orders, Tick, Ticker};
use thalweg_benches::request;

/// Writing a document takes a server's worth of CPU, so they are made ahead of time. They repeat
/// only after 128 MiB, which is far beyond any server's compression window.
static DOCUMENTS: LazyLock<Vec<Vec<u8>>> = LazyLock::new(|| {
    let mut orders = Orders::default();
    (0..128 << 10).map(|_| orders.document().to_vec()).collect()
});

#[derive(Clone, Copy)]
pub enum Payload {
    /// Ticks, each for a stream picked at random.
    Ticks,
    /// Ticks, for each stream in turn.
    TicksInTurn,
    Json,
    /// Random bytes, which take as much room on disk as they do on the wire.
    Noise {
        bytes: usize,
    },
}

/// What is appended, and where.
#[derive(Clone, Copy)]
pub struct Shape {
    /// The key, or with several streams the prefix of `name:SYMBOL`.
    pub name: &'static str,
    pub payload: Payload,
    pub streams: usize,
    /// `MAXLEN ~` this.
    pub cap: Option<u64>,
}

impl Shape {
    pub const TICKS: Self = Self { name: "ticks", payload: Payload::Ticks, streams: 1, cap: None };
    /// Takes no more room however long it runs.
    pub const CAPPED: Self = Self { streams: 100, cap: Some(1_000), ..Self::TICKS };

    pub fn keys(&self) -> Vec<String> {
        if self.streams == 1 {
            return vec![self.name.to_owned()];
        }
        let ticker = Ticker::new(self.streams);
        (0..self.streams).map(|index| format!("{}:{}", self.name, ticker.symbol(index))).collect()
    }

    pub fn fields(&self) -> usize {
        match self.payload {
            Payload::Ticks | Payload::TicksInTurn => Tick::FIELDS,
            Payload::Json | Payload::Noise { .. } => 1,
        }
    }
}

#[derive(Clone)]
pub struct Feed(Rc<RefCell<Source>>);

struct Source {
    shape: Shape,
    /// An encoded request up to its fields.
    head: Vec<u8>,
    /// Where the symbol sits in `head`, if the key holds one.
    symbol_at: Option<usize>,
    ticker: Ticker,
    documents: Cycle<slice::Iter<'static, Vec<u8>>>,
    rng: fastrand::Rng,
    noise: Vec<u8>,
    left: u64,
}

impl Feed {
    pub fn endless(shape: Shape) -> Self {
        Self::of(shape, u64::MAX)
    }

    /// A feed that runs dry after `entries`.
    pub fn of(shape: Shape, entries: u64) -> Self {
        let key =
            if shape.streams == 1 { shape.name.to_owned() } else { format!("{}:????", shape.name) };
        let trim = shape.cap.map(|cap| format!(" MAXLEN ~ {cap}")).unwrap_or_default();
        let documents = if matches!(shape.payload, Payload::Json) { &DOCUMENTS[..] } else { &[] };
        let mut head = Vec::new();
        request::line_with_more(&mut head, &format!("XADD {key}{trim} *"), 2 * shape.fields());
        Self(Rc::new(RefCell::new(Source {
            shape,
            symbol_at: head.iter().position(|&byte| byte == b'?'),
            head,
            ticker: Ticker::new(shape.streams),
            documents: documents.iter().cycle(),
            rng: fastrand::Rng::with_seed(0x0153),
            noise: Vec::new(),
            left: entries,
        })))
    }

    /// Reserves up to `wanted` entries.
    pub fn take(&self, wanted: u64) -> u64 {
        let mut source = self.0.borrow_mut();
        let taken = wanted.min(source.left);
        source.left -= taken;
        taken
    }

    /// Encodes the next XADD.
    pub fn write(&self, out: &mut Vec<u8>) {
        let source = &mut *self.0.borrow_mut();
        let start = out.len();
        out.extend_from_slice(&source.head);
        let tick = match source.shape.payload {
            Payload::Ticks => source.ticker.any(),
            Payload::TicksInTurn => source.ticker.in_turn(),
            Payload::Json => {
                return only_field(out, source.documents.next().map_or(&[], Vec::as_slice));
            }
            Payload::Noise { bytes } => {
                source.noise.resize(bytes, 0);
                source.rng.fill(&mut source.noise);
                return only_field(out, &source.noise);
            }
        };
        if let Some(at) = source.symbol_at {
            out[start + at..][..4].copy_from_slice(tick.symbol.as_bytes());
        }
        request::tick_fields(out, &tick);
    }
}

fn only_field(out: &mut Vec<u8>, value: &[u8]) {
    request::argument(out, "payload");
    request::argument(out, value);
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn requests_go_to_the_keys_that_are_checked_afterwards() {
        let shape =
            Shape { payload: Payload::TicksInTurn, streams: 3, cap: Some(1_000), ..Shape::TICKS };
        let feed = Feed::endless(shape);
        for key in shape.keys() {
            let mut out = Vec::new();
            feed.write(&mut out);
            let text = String::from_utf8(out).unwrap();
            let words: Vec<_> = text.lines().skip(2).step_by(2).collect();
            assert!(text.starts_with("*18\r\n"));
            assert_eq!(words.len(), 18);
            assert_eq!(words[..8], ["XADD", &key, "MAXLEN", "~", "1000", "*", "symbol", &key[6..]]);
        }
    }
}
