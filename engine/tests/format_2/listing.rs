//! A store's streams, tallies and values as text, by way of the engine or of the manual.

use std::fmt::Write;

use thalweg::Store;
use thalweg::unstable::Element;

use crate::formats::contents::{Contents, Tally};
use crate::formats::engine::{contents_of, databases};
use crate::formats::reader::Found;

pub fn by_the_manual(found: &Found) -> String {
    listing(&found.contents, &found.values.lines())
}

pub fn by_the_engine(store: &Store) -> String {
    let (mut contents, mut values) = (contents_of(store), Vec::new());
    for (number, database) in databases(store) {
        for key in database.first_keys(.., usize::MAX).unwrap() {
            let Some(stream) = contents.0.get_mut(&(number, key.to_vec())) else {
                values.push(format!("{number} {}: {}", text(&key), value(&database.key(&key))));
                continue;
            };
            for (name, group) in &mut stream.groups {
                let stats = database.stream(&key).group(name).stats().unwrap();
                group.tally = Tally {
                    position: None,
                    loss_offset: stats.removed_undelivered,
                    deliveries: stats.delivered,
                    redeliveries: stats.redelivered,
                    acknowledgements: stats.acked,
                    dead_letters: stats.dead_lettered,
                };
            }
        }
    }
    listing(&contents, &values)
}

fn text(bytes: &[u8]) -> String {
    bytes.escape_ascii().to_string()
}

fn value(key: &thalweg::Key) -> String {
    // By name where the type has no order of its own.
    let mut words = Vec::new();
    let add = |element: Element| {
        words.push(match element {
            Element::String(it) | Element::Item(_, it) => (Vec::new(), text(it)),
            Element::Member(it) => (it.to_vec(), text(it)),
            Element::Field(name, it) => (name.to_vec(), format!("{}={}", text(name), text(it))),
            Element::Scored(it, score) => (Vec::new(), format!("{}@{score}", text(it))),
        })
    };
    key.for_each_element(add).unwrap();
    words.sort_by(|one, other| one.0.cmp(&other.0));
    let expiry = key.expires_at().unwrap().map(|at| at.duration_since(std::time::UNIX_EPOCH));
    let expiry = expiry.map(|it| format!(" until {}", it.unwrap().as_millis()));
    Vec::from_iter(words.into_iter().map(|it| it.1)).join(" ") + &expiry.unwrap_or_default()
}

fn listing(contents: &Contents, values: &[String]) -> String {
    let mut out = contents.to_string();
    for ((database, key), stream) in &contents.0 {
        for (name, group) in &stream.groups {
            let Tally { loss_offset, deliveries, redeliveries, .. } = group.tally;
            let Tally { acknowledgements, dead_letters, .. } = group.tally;
            write!(out, "tally {database} {} {}: ", text(key), text(name)).unwrap();
            write!(out, "delivered {deliveries}, again {redeliveries}, ").unwrap();
            writeln!(out, "acked {acknowledgements}, dead {dead_letters}, lost {loss_offset}")
                .unwrap();
        }
    }
    values.iter().for_each(|line| writeln!(out, "value {line}").unwrap());
    out
}
