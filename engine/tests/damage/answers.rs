//! Asks a store everything, and compares its answers with those of an undamaged one.

use std::collections::BTreeMap;
use std::fmt::Debug;
use std::path::Path;

use thalweg::{Entry, Error, Id, PendingQuery, Result, Store, Stream};

use crate::fixture::id;
use crate::values;

pub struct Answers(BTreeMap<String, Answer>);

struct Answer {
    value: Result<String>,
    /// The one place in the stream that the question is about, if there is one.
    about: Option<Id>,
}

fn describe(entry: Entry) -> String {
    format!("{} {:?}", entry.id(), entry.fields().collect::<Vec<_>>())
}

impl Answers {
    pub fn of(store: &Store) -> Self {
        let mut answers = Self(BTreeMap::new());
        for index in 0..2 {
            let database = store.database(index).unwrap();
            for key in database.first_keys(.., 100).unwrap() {
                answers.ask_stream(&format!("{index} {key:?}"), &database.stream(key));
            }
        }
        answers.add("values".into(), None, values::describe(store));
        answers
    }

    fn add(&mut self, question: String, about: Option<Id>, value: Result<impl Debug>) {
        let value = value.map(|value| format!("{value:?}"));
        self.0.insert(question, Answer { value, about });
    }

    fn ask_stream(&mut self, name: &str, stream: &Stream) {
        self.add(format!("{name} length"), None, stream.len());
        self.add(format!("{name} expiry"), None, stream.expires_at());
        let info =
            stream.info().map(|it| (it.last_id, it.max_deleted, it.entries_added, it.groups));
        self.add(format!("{name} info"), None, info);
        for (at, entry) in stream.range(..).unwrap().enumerate() {
            self.add(format!("{name} forwards {at}"), None, entry.map(describe));
        }
        for (at, entry) in stream.range(..).unwrap().rev().enumerate() {
            self.add(format!("{name} backwards {at}"), None, entry.map(describe));
        }
        for id in (1..=stream.len().unwrap() + 8).map(id) {
            let entry = stream.get(id).map(|entry| entry.map(describe));
            self.add(format!("{name} get {id}"), Some(id), entry);
            self.add(format!("{name} count to {id}"), Some(id), stream.count(..=id));
        }
        for group in ["alerts", "late"].map(|name| stream.group(name)) {
            if group.check().is_err() {
                continue;
            }
            let name = format!("{name} {:?}", group.name());
            let info =
                group.info().map(|it| (it.last_delivered, it.entries_read, it.lag, it.consumers));
            self.add(format!("{name} info"), None, info);
            for row in group.pending(&PendingQuery::new(1000)).unwrap() {
                self.add(
                    format!("{name} row {}", row.id),
                    None,
                    Ok((row.consumer, row.deliveries)),
                );
            }
        }
    }

    pub fn failures(&self) -> usize {
        self.0.values().filter(|it| it.value.is_err()).count()
    }

    /// Each answer must be the right one, or an error that names `file`. An error
    /// gives the IDs that cannot be read, and no question about another ID fails.
    pub fn check(&self, right: &Self, file: &Path) {
        assert!(self.0.keys().eq(right.0.keys()), "streams, entries or pending rows differ");
        for ((question, answer), right) in self.0.iter().zip(right.0.values()) {
            match &answer.value {
                Ok(value) => assert_eq!(value, right.value.as_ref().unwrap(), "{question}"),
                Err(Error::Damaged(damage)) => {
                    assert!(damage.path.ends_with(file), "{question}: {damage}");
                    let ids = damage.ids.as_ref().expect("damage to entries has their IDs");
                    assert!(
                        answer.about.is_none_or(|id| ids.contains(&id)),
                        "{question}: {damage}"
                    );
                    let read_anyway = |id: Id| {
                        let stream = question.splitn(3, ' ').take(2).collect::<Vec<_>>().join(" ");
                        let found = self.0.get(&format!("{stream} get {id}"));
                        found.is_some_and(|it| it.value.as_ref().is_ok_and(|it| it != "None"))
                    };
                    assert!(
                        !read_anyway(*ids.start()) && !read_anyway(*ids.end()),
                        "{question}: {damage} names a sound entry"
                    );
                }
                Err(other) => panic!("{question}: {other}"),
            }
        }
    }
}
