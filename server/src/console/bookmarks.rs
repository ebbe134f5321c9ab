//! Places in a list of keys that an address cannot spell out, because the key there is too long or
//! its viewer may not see it. They are kept in memory, so a restart forgets them.

use std::collections::VecDeque;

use parking_lot::Mutex;
use thalweg::Name;

/// Past either limit, the oldest are forgotten.
const MAX_BOOKMARKS: usize = 1024;
const MAX_BYTES: usize = 16 << 20;

#[derive(Default)]
pub(super) struct Bookmarks(Mutex<VecDeque<(String, Name)>>);

impl Bookmarks {
    /// Returns a token that stands for `key`, and tells nothing about it.
    pub fn add(&self, key: Name) -> String {
        let token = format!("{:032x}", rand::random::<u128>());
        let mut all = self.0.lock();
        let mut bytes: usize = all.iter().map(|(_, key)| key.len()).sum();
        while (all.len() >= MAX_BOOKMARKS || bytes > MAX_BYTES)
            && let Some((_, oldest)) = all.pop_front()
        {
            bytes -= oldest.len();
        }
        all.push_back((token.clone(), key));
        token
    }

    pub fn get(&self, token: &[u8]) -> Option<Name> {
        self.0.lock().iter().find(|(it, _)| it.as_bytes() == token).map(|(_, key)| key.clone())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_oldest_give_way_by_count_and_by_size() {
        for (fitting, key) in [(MAX_BOOKMARKS, Name::new("a")), (17, Name::new(vec![0; 1 << 20]))] {
            let bookmarks = Bookmarks::default();
            let tokens = Vec::from_iter((0..=fitting).map(|_| bookmarks.add(key.clone())));
            assert!(bookmarks.get(tokens[0].as_bytes()).is_none());
            assert!(bookmarks.get(tokens[1].as_bytes()) == Some(key));
        }
    }
}
