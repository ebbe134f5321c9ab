//! A folder's names: those that can be looked up, and those that a power cut is sure to keep.

use std::collections::BTreeMap;

use rand::Rng;

use crate::Random;

#[derive(Clone, Copy)]
pub enum Node {
    File(usize),
    Folder(usize),
}

type Names = BTreeMap<String, Node>;

#[derive(Default)]
pub struct Folder {
    pub names: Names,
    durable: Names,
    unsynced: Vec<Change>,
}

/// A create, an unlink, or both at once: a rename.
struct Change {
    unlinked: Option<String>,
    linked: Option<(String, Node)>,
}

impl Change {
    fn apply(&self, names: &mut Names) {
        if let Some(name) = &self.unlinked {
            names.remove(name);
        }
        names.extend(self.linked.clone());
    }
}

impl Folder {
    pub fn change(&mut self, unlinked: Option<&str>, linked: Option<(&str, Node)>) {
        let change = Change {
            unlinked: unlinked.map(str::to_owned),
            linked: linked.map(|(name, node)| (name.to_owned(), node)),
        };
        change.apply(&mut self.names);
        self.unsynced.push(change);
    }

    pub fn sync(&mut self) {
        self.unsynced.drain(..).for_each(|change| change.apply(&mut self.durable));
    }

    /// Each unsynced change is kept or undone, whatever becomes of the others.
    pub fn cut_power(&mut self, random: &mut Random) {
        self.unsynced.retain(|_| random.random_bool(0.5));
        self.sync();
        self.names.clone_from(&self.durable);
    }
}
