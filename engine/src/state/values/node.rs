//! A node of the tree: how an edit reaches its leaf, and how nodes split and merge after it.

use std::mem;
use std::sync::Arc;

use super::packed::{Entry, Head, Packed};

const LEAF_ENTRIES: usize = 64;
const LEAF_BYTES: usize = 4096;
const BRANCH_CHILDREN: usize = 64;

/// A leaf holds entries, and has no children. A branch holds a separator between each two
/// children, which is above all keys of the first, and above none of the second.
#[derive(Debug, Clone)]
pub(super) struct Node<H: Head, T> {
    pub entries: Packed<H, T>,
    pub children: Vec<Child<H, T>>,
}

#[derive(Debug, Clone)]
pub(super) struct Child<H: Head, T> {
    /// The number of entries in the leaves below.
    pub len: usize,
    pub node: Arc<Node<H, T>>,
}

/// Where in a tree an entry is, or would go.
#[derive(Clone, Copy)]
pub(super) enum Place<'a, H> {
    Rank(usize),
    Key(H, &'a [u8]),
}

impl<H: Head, T> Default for Node<H, T> {
    fn default() -> Self {
        Self { entries: Packed::default(), children: Vec::new() }
    }
}

impl<H: Head, T: Clone> Node<H, T> {
    /// Builds a tree from its leaves up, and leaves some room in every node.
    pub fn from_sorted<'a>(entries: impl Iterator<Item = Entry<'a, H, T>>) -> Self {
        // The nodes of one level, each with the lowest key below it.
        let mut level: Vec<(H, &[u8], Self)> = Vec::new();
        for entry in entries {
            let (_, _, leaf) = match level.last_mut().filter(|it| it.2.has_spare_room()) {
                Some(last) => last,
                None => level.push_mut((entry.head, entry.key, Self::default())),
            };
            leaf.entries.insert(leaf.entries.len(), entry);
        }
        while level.len() > 1 {
            // Nodes are shared out evenly, because a branch needs at least two children.
            let (count, branches) = (level.len(), level.len().div_ceil(BRANCH_CHILDREN / 8 * 7));
            for (index, (head, key, node)) in mem::take(&mut level).into_iter().enumerate() {
                let at = index * branches / count;
                match level.get_mut(at) {
                    Some((_, _, Self { entries, .. })) => {
                        entries.insert(entries.len(), Entry::new(head, key, &[]));
                    }
                    None => level.push((head, key, Self::default())),
                }
                level[at].2.children.push(Child { len: node.len(), node: Arc::new(node) });
            }
        }
        level.pop().map(|(_, _, root)| root).unwrap_or_default()
    }

    fn has_spare_room(&self) -> bool {
        self.entries.len() < LEAF_ENTRIES / 8 * 7
            && self.entries.inline_bytes() < LEAF_BYTES / 8 * 7
    }

    #[inline]
    pub fn is_leaf(&self) -> bool {
        self.children.is_empty()
    }

    /// The child that has `place`. A rank is made relative to that child.
    #[inline]
    pub fn child_at(&self, place: &mut Place<H>) -> usize {
        match place {
            Place::Key(head, key) => {
                self.entries.search(*head, key).map_or_else(|it| it, |it| it + 1)
            }
            Place::Rank(rank) => {
                let mut index = 0;
                while index + 1 < self.children.len() && *rank >= self.children[index].len {
                    *rank -= self.children[index].len;
                    index += 1;
                }
                index
            }
        }
    }

    /// The index of `place` in a leaf, with the result of [`slice::binary_search`].
    #[inline]
    pub fn index_of(&self, place: Place<H>) -> Result<usize, usize> {
        match place {
            Place::Key(head, key) => self.entries.search(head, key),
            Place::Rank(rank) if rank < self.entries.len() => Ok(rank),
            Place::Rank(_) => Err(self.entries.len()),
        }
    }

    /// Calls `change` on the leaf that has `place`, after copying the shared nodes on the way
    /// to it. Also returns how many entries that added. The caller rebalances this node.
    pub fn edit<R>(
        &mut self,
        mut place: Place<H>,
        change: impl FnOnce(&mut Packed<H, T>, Result<usize, usize>) -> R,
    ) -> (R, isize) {
        if self.is_leaf() {
            let (index, before) = (self.index_of(place), self.entries.len());
            let result = change(&mut self.entries, index);
            return (result, self.entries.len() as isize - before as isize);
        }
        let index = self.child_at(&mut place);
        let child = &mut self.children[index];
        let (result, added) = Arc::make_mut(&mut child.node).edit(place, change);
        child.len = child.len.wrapping_add_signed(added);
        if child.node.is_overfull() {
            self.split_child(index);
        } else if added < 0 && child.node.is_underfull() {
            self.merge_children(index.min(self.children.len() - 2));
        }
        (result, added)
    }

    #[inline]
    pub fn is_overfull(&self) -> bool {
        if self.is_leaf() {
            self.entries.len() > LEAF_ENTRIES || self.entries.inline_bytes() > LEAF_BYTES
        } else {
            self.children.len() > BRANCH_CHILDREN
        }
    }

    fn is_underfull(&self) -> bool {
        if self.is_leaf() {
            self.entries.len() < LEAF_ENTRIES / 4 && self.entries.inline_bytes() < LEAF_BYTES / 4
        } else {
            self.children.len() < BRANCH_CHILDREN / 4
        }
    }

    fn len(&self) -> usize {
        if self.is_leaf() {
            self.entries.len()
        } else {
            self.children.iter().map(|it| it.len).sum()
        }
    }

    #[cold]
    pub fn split_child(&mut self, index: usize) {
        let left = Arc::make_mut(&mut self.children[index].node);
        let middle = left.entries.len() / 2;
        let right = if left.is_leaf() {
            let (last, first) = (left.entries.get(middle - 1), left.entries.get(middle));
            self.entries.insert(index, Entry::new(first.head, separator(&last, &first), &[]));
            Self { entries: left.entries.split_off(middle), children: Vec::new() }
        } else {
            let entries = left.entries.split_off(middle + 1);
            let raised = left.entries.get(middle);
            self.entries.insert(index, Entry::new(raised.head, raised.key, &[]));
            left.entries.remove(middle..middle + 1);
            Self { entries, children: left.children.split_off(middle + 1) }
        };
        let len = right.len();
        self.children[index].len -= len;
        self.children.insert(index + 1, Child { len, node: Arc::new(right) });
    }

    /// Merges the child at `index` with the next, and splits them evenly if they do not fit.
    #[cold]
    fn merge_children(&mut self, index: usize) {
        let Child { len, node } = self.children.remove(index + 1);
        let mut right = Arc::unwrap_or_clone(node);
        self.children[index].len += len;
        let left = Arc::make_mut(&mut self.children[index].node);
        if !left.is_leaf() {
            let lowered = self.entries.get(index);
            left.entries.insert(left.entries.len(), Entry::new(lowered.head, lowered.key, &[]));
        }
        self.entries.remove(index..index + 1);
        left.entries.append(&right.entries);
        left.children.append(&mut right.children);
        if left.is_overfull() {
            self.split_child(index);
        }
    }
}

/// The shortest start of `first`'s key that, with its head, is above `last`.
fn separator<'a, H: Head, T>(last: &Entry<H, T>, first: &Entry<'a, H, T>) -> &'a [u8] {
    if last.head != first.head {
        return &[];
    }
    let shared = last.key.iter().zip(first.key).take_while(|(one, other)| one == other).count();
    &first.key[..first.key.len().min(shared + 1)]
}
