//! A folder's names: those that can be looked up, and those that a power cut is sure to keep.

use std::collections::BTreeMap;
use std::sync::{Arc, OnceLock};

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

/// A create or an unlink. A rename is one of each.
struct Change {
    unlinked: Option<String>,
    linked: Option<(String, Node)>,
    /// Whether it outlasts a power cut. The halves of a rename share this.
    is_kept: Arc<OnceLock<bool>>,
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
        self.change_with(unlinked, linked, Arc::default());
    }

    pub fn change_with(
        &mut self,
        unlinked: Option<&str>,
        linked: Option<(&str, Node)>,
        is_kept: Arc<OnceLock<bool>>,
    ) {
        let change = Change {
            unlinked: unlinked.map(str::to_owned),
            linked: linked.map(|(name, node)| (name.to_owned(), node)),
            is_kept,
        };
        change.apply(&mut self.names);
        self.unsynced.push(change);
    }

    pub fn sync(&mut self) {
        for change in self.unsynced.drain(..) {
            change.is_kept.get_or_init(|| true);
            change.apply(&mut self.durable);
        }
    }

    /// Each unsynced change is kept or undone, whatever becomes of the others.
    pub fn cut_power(&mut self, random: &mut Random) {
        self.unsynced.retain(|change| *change.is_kept.get_or_init(|| random.random_bool(0.5)));
        self.sync();
        self.names.clone_from(&self.durable);
    }
}
