//! Expands the templates of `families.rs` into commands.
//!
//! In a template, `(a|b)` is a choice, `[a|b]` a choice or nothing, and `{a}` one to four of `a`.
//! `<name>` is one of the [`TERMS`], or is made by [`Grammar::term`].

use rand::prelude::*;
use thalweg_tests::Value;

use super::arguments::KEYS;
use super::families::{Family, any_key};
use super::scripts::{DIGESTS, EXPRESSIONS};
use crate::script;

/// Each term is one of its words. Times are whole hours, or lie far in the future or the past.
const TERMS: &[(&str, &str)] = &[
    ("word", r#"a a b b c c d e f ab B "" é\s nul\0\r\n 1 2 3 -7 007 1.5"#),
    ("integer", "0 1 1 2 3 5 -1 -3 10 100 70000 -5000000000"),
    ("extreme", "9223372036854775807 9223372036854775806 -9223372036854775808"),
    ("float", "0 1 1 2 2 3 -1 5 1.5 -2.25 0.1 0.2 3.0e3 .5 1e-5 1234567.125 3.141592653589793"),
    ("odd-float", "inf -inf +inf nan -0 1e17 1e21 1e-7 1e308 5e-324 1e400 0x10 9007199254740993"),
    ("index", "0 0 0 1 1 2 3 5 -1 -1 -1 -2 -3 -6 40 130 -130 600 -600"),
    ("count", "0 1 1 2 2 3 5 20 200"),
    ("signed-count", "0 1 2 3 5 20 200 1000 -1 -2 -5 -40"),
    ("offset", "0 0 1 2 3 10 70 5000"),
    ("seconds", "3600000 7200000 10800000"),
    ("milliseconds", "3600000000 7200000000 10800000000"),
    ("unix-seconds", "9003600000 9007200000 9010800000 9010800000 1000"),
    ("unix-milliseconds", "9003600000000 9007200000000 9010800000000 9010800000000 1000"),
    ("timeout", "0 0 0.0 3600000 3600000.5"),
    ("glob", "* * ? a* [a-c] [^a]* *1 m1* m?? 1* nothing"),
    ("score-bound", "-inf -inf +inf +inf (-inf (inf 0 1 (1 2 (2 3 1.5 (5 40 (300"),
    ("name-bound", "- - + + [a (a [b (c [e [ ( [1 (3 [m1 (m3 [m50"),
    ("side", "LEFT RIGHT"),
    ("database", "0 1"),
];

/// Terms that are templates themselves.
const PHRASES: &[(&str, &str)] = &[
    ("expiry", "(EX <seconds>|PX <milliseconds>|EXAT <unix-seconds>|PXAT <unix-milliseconds>)"),
    ("condition", "(IFEQ <current>|IFNE <current>|IFDEQ <digest>|IFDNE <digest>)"),
    ("limit", "LIMIT (0|0|1|2|5|100|-1) (<count>|-1)"),
    ("scan", "0 [MATCH <glob>] [COUNT (1|3|10|100|5000)]"),
    ("combine", "[WEIGHTS <weights>] [AGGREGATE (SUM|MIN|MAX|COUNT)]"),
    ("renew", "[<expiry>|<expiry>|PERSIST] [ENX]"),
    ("scores", "<score-bound> <score-bound>"),
    ("names", "<name-bound> <name-bound>"),
    (
        "range",
        "(<index> <index> [REV]|(<scores> BYSCORE|<scores> BYSCORE|<names> BYLEX) [REV] [<limit>])",
    ),
    ("lookup", "(string*|hash*->a|hash1->*|list*|none*)"),
    ("sorting", "[BY (<lookup>|nosort)] [<limit>] [{GET (#|<lookup>)}] [ASC|DESC] [ALPHA]"),
];

/// Makes one command, about one key.
pub struct Grammar<'a> {
    rng: &'a mut StdRng,
    /// Puts a question to Redis.
    ask: &'a mut dyn FnMut(&str) -> Value,
    family: &'a Family,
    key: &'a str,
    /// How many keys the latest `<keys>` gave.
    key_count: usize,
}

impl<'a> Grammar<'a> {
    pub fn new(
        rng: &'a mut StdRng,
        ask: &'a mut dyn FnMut(&str) -> Value,
        family: &'a Family,
        key: &'a str,
    ) -> Self {
        Self { rng, ask, family, key, key_count: 0 }
    }

    pub fn expand(&mut self, template: &str) -> String {
        let Some(open) = template.find(['(', '[', '{', '<']) else { return template.into() };
        let (choices, rest) = split_group(&template[open..]);
        let choice = self.pick(&choices);
        let middle = match template.as_bytes()[open] {
            b'<' => self.term(choice),
            b'[' if self.rng.random_bool(0.6) => String::new(),
            b'{' => {
                let count = self.rng.random_range(1..5);
                self.repeat(count, choice)
            }
            _ => self.expand(choice),
        };
        format!("{}{middle}{}", &template[..open], self.expand(rest))
    }

    fn term(&mut self, name: &str) -> String {
        let find = |table: &[(&str, &'static str)]| Some(table.iter().find(|row| row.0 == name)?.1);
        if let Some(words) = find(TERMS) {
            return self.pick(&words.split(' ').collect::<Vec<_>>()).into();
        }
        if let Some(phrase) = find(PHRASES) {
            return self.expand(phrase);
        }
        match name {
            "key" => self.key.into(),
            "other" => self.family.key(self.rng).into(),
            "any" => any_key(self.rng).into(),
            "keys" => self.counted("<other>"),
            "sibling" => self.sibling(),
            "sources" => self.counted("(<other>|<other>|<other>|set(1|2|3))"),
            "lua" => script::join(&[self.pick(EXPRESSIONS).into()]),
            "sha" => self.pick(DIGESTS).into(),
            "elements" => self.counted("<element>"),
            "fields" => self.counted("<element> <value>"),
            "pairs" => self.counted("<other> <value>"),
            "weights" => self.repeat(self.key_count, "(<score>|<integer>)"),
            "element" => self.element(),
            "value" => self.value(),
            "amount" => self.mostly("<integer>", "<extreme>"),
            "score" => self.mostly("<float>", "<odd-float>"),
            "current" => self.answer_or("GET", "<value>"),
            "digest" => self.answer_or("DIGEST", "(0123456789abcdef|0123456789ABCDEF|12)"),
            "many-elements" => self.many(|name, _| name),
            "many-fields" => self.many(|name, number| format!("{name} {number}")),
            "many-scores" => self.many(|name, number| format!("{} {name}", number / 3)),
            _ => panic!("no term is named {name}"),
        }
    }

    /// A key of the same family as this one.
    fn sibling(&mut self) -> String {
        match self.key.strip_suffix(['1', '2', '3']) {
            Some(stem) => format!("{stem}{}", self.rng.random_range(1..4)),
            None => self.pick(&KEYS).into(),
        }
    }

    /// A field, a member or a list's element. Keys that end in 2 get integers, which Redis packs
    /// in a way of their own, and those that end in 3 are the ones that grow large.
    fn element(&mut self) -> String {
        match (self.key.chars().last(), self.rng.random_range(0..200)) {
            (_, 0) => self.long_text(),
            (Some('2'), 3..) => self.term("integer"),
            (Some('3'), 60..) => {
                format!("{}{}", self.pick(&["m", ""]), self.rng.random_range(0..700))
            }
            _ => self.term("word"),
        }
    }

    fn value(&mut self) -> String {
        match self.rng.random_range(0..100) {
            0..2 => self.long_text(),
            2..50 => self.term("amount"),
            50..65 => self.term("score"),
            65..75 => {
                (0..self.rng.random_range(1..30)).map(|_| self.pick(&['a', 'c', 'g'])).collect()
            }
            _ => self.term("word"),
        }
    }

    /// Around the 64 bytes that Redis's compact encodings allow, or well past them.
    fn long_text(&mut self) -> String {
        "x".repeat(self.pick(&[63, 64, 65, 300, 2000]))
    }

    /// Enough elements to come near, or to pass, the 128 or 512 of Redis's compact encodings.
    fn many(&mut self, write: impl Fn(String, usize) -> String) -> String {
        let large = self.key.ends_with('3') || self.rng.random_bool(0.1);
        let count = if large { self.pick(&[40, 126, 128, 129, 510, 512, 513, 700]) } else { 8 };
        let prefix = if self.key.ends_with('2') { "" } else { self.pick(&["m", "m", ""]) };
        let numbers = rand::seq::index::sample(self.rng, 700, count);
        let words = numbers.iter().map(|number| write(format!("{prefix}{number}"), number));
        words.collect::<Vec<_>>().join(" ")
    }

    /// What Redis answers to `command` about the key, or at times something else.
    fn answer_or(&mut self, command: &str, otherwise: &str) -> String {
        match (self.rng.random_bool(0.6), (self.ask)(&format!("{command} {}", self.key))) {
            (true, Value::Bulk(bytes)) => script::join(&[String::from_utf8_lossy(&bytes).into()]),
            _ => self.expand(otherwise),
        }
    }

    fn mostly(&mut self, usual: &str, rare: &str) -> String {
        let template = if self.rng.random_bool(0.92) { usual } else { rare };
        self.expand(template)
    }

    fn counted(&mut self, template: &str) -> String {
        self.key_count = self.rng.random_range(1..4);
        format!("{} {}", { self.key_count }, self.repeat(self.key_count, template))
    }

    fn repeat(&mut self, count: usize, template: &str) -> String {
        (0..count).map(|_| self.expand(template)).collect::<Vec<_>>().join(" ")
    }

    fn pick<T: Copy>(&mut self, choices: &[T]) -> T {
        choices[self.rng.random_range(0..choices.len())]
    }
}

/// The choices of the group that `text` starts with, and the text after it.
fn split_group(text: &str) -> (Vec<&str>, &str) {
    let (mut choices, mut start, mut depth) = (Vec::new(), 1, 0);
    for (at, symbol) in text.char_indices() {
        match symbol {
            '(' | '[' | '{' | '<' => depth += 1,
            // The arrow of SORT's `key->field` closes nothing.
            '>' if text[..at].ends_with('-') => {}
            '|' if depth == 1 => choices.push(&text[std::mem::replace(&mut start, at + 1)..at]),
            ')' | ']' | '}' | '>' if depth == 1 => {
                choices.push(&text[start..at]);
                return (choices, &text[at + 1..]);
            }
            ')' | ']' | '}' | '>' => depth -= 1,
            _ => {}
        }
    }
    panic!("{text} is not closed");
}
