//! Order events as JSON documents of about 1 KB.

use fastrand::Rng;

const VOCABULARY: usize = 4096;
const EVENTS: [&str; 5] = ["created", "paid", "packed", "shipped", "refunded"];
const COUNTRIES: [&str; 8] = ["US", "DE", "ID", "BR", "IN", "JP", "GB", "NG"];
const SYLLABLES: [&str; 24] = [
    "an", "ber", "ca", "dor", "el", "fi", "gan", "ho", "is", "jo", "ket", "lu", "man", "no", "or",
    "pre", "qui", "ra", "st", "ti", "un", "ve", "wal", "y",
];

/// Makes documents that share keys and a vocabulary, and differ in shape, IDs, numbers and text.
pub struct Orders {
    rng: Rng,
    words: Vec<String>,
    time_ms: u64,
    json: Vec<u8>,
}

impl Default for Orders {
    fn default() -> Self {
        let mut rng = Rng::with_seed(0x0DE5);
        let mut word = || {
            let syllables = rng.usize(2..=4);
            (0..syllables).map(|_| SYLLABLES[rng.usize(..SYLLABLES.len())]).collect()
        };
        let words = (0..VOCABULARY).map(|_| word()).collect();
        Self { rng, words, time_ms: 1_790_000_000_000, json: Vec::new() }
    }
}

impl Orders {
    /// The next document.
    pub fn document(&mut self) -> &[u8] {
        self.json.clear();
        self.time_ms += self.rng.u64(..20);
        self.hex(r#"{"id":""#, 2);
        self.choice(r#"","type":"order."#, &EVENTS);
        self.number(r#"","createdAt":"#, self.time_ms);
        self.hex(r#","traceId":""#, 1);
        self.below(r#"","customer":{"id":"#, 5_000_000);
        self.words(r#","name":""#, 2);
        self.words(r#"","email":""#, 1);
        self.below(r#"@example.com"},"shipping":{"street":""#, 2_000);
        self.words(" ", 2);
        self.words(r#"","city":""#, 1);
        self.below(r#"","postcode":""#, 100_000);
        self.choice(r#"","country":""#, &COUNTRIES);
        self.text(r#""},"items":["#);
        for item in 0..self.rng.usize(3..=8) {
            self.text(if item == 0 { "{" } else { ",{" });
            self.below(r#""sku":"SKU-"#, 1_000_000);
            self.words(r#"","title":""#, 3);
            self.below(r#"","quantity":"#, 10);
            self.below(r#","unitPriceCents":"#, 50_000);
            self.choice(r#","giftWrap":"#, &["false}", "false}", "true}"]);
        }
        self.below(r#"],"totalCents":"#, 500_000);
        let note = self.rng.usize(4..24);
        self.words(r#","note":""#, note);
        self.text(r#""}"#);
        &self.json
    }

    #[inline]
    fn text(&mut self, text: &str) {
        self.json.extend_from_slice(text.as_bytes());
    }

    #[inline]
    fn number(&mut self, before: &str, number: u64) {
        self.text(before);
        self.text(itoa::Buffer::new().format(number));
    }

    #[inline]
    fn below(&mut self, before: &str, limit: u64) {
        let number = self.rng.u64(1..limit);
        self.number(before, number);
    }

    #[inline]
    fn choice(&mut self, before: &str, choices: &[&str]) {
        let choice = choices[self.rng.usize(..choices.len())];
        self.text(before);
        self.text(choice);
    }

    #[inline]
    fn hex(&mut self, before: &str, runs_of_16: usize) {
        self.text(before);
        for _ in 0..runs_of_16 {
            let bits = self.rng.u64(..);
            let digit = |place: usize| b"0123456789abcdef"[(bits >> (place * 4)) as usize & 15];
            self.json.extend_from_slice(&std::array::from_fn::<u8, 16, _>(digit));
        }
    }

    #[inline]
    fn words(&mut self, before: &str, count: usize) {
        self.text(before);
        for _ in 0..count {
            // The product of two draws makes a few words common and most rare, as in real text.
            let rank = self.rng.usize(..VOCABULARY) * self.rng.usize(..VOCABULARY) / VOCABULARY;
            self.json.extend_from_slice(self.words[rank].as_bytes());
            self.json.push(b' ');
        }
        self.json.pop();
    }
}

#[cfg(test)]
mod tests {
    use std::collections::HashSet;

    use super::*;

    #[test]
    fn documents_are_distinct_json_of_about_a_kilobyte() {
        let mut orders = Orders::default();
        let documents: HashSet<_> = (0..1_000).map(|_| orders.document().to_vec()).collect();
        assert_eq!(documents.len(), 1_000);
        for document in &documents {
            serde_json::from_slice::<serde_json::Value>(document).unwrap();
        }
        let mean = documents.iter().map(Vec::len).sum::<usize>() / 1_000;
        assert!((1_000..1_100).contains(&mean), "{mean} bytes");
    }
}
