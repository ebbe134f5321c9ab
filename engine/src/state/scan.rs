//! The order of scans, which is by hash. A name's position depends only on the name, so a hash
//! is a valid cursor whatever is added and removed between two pages.

#[inline]
pub(super) fn scan_hash(name: &[u8]) -> u32 {
    xxhash_rust::xxh3::xxh3_64(name) as u32
}

/// Takes at least `count` of `items`, if there are so many, and returns the next cursor first.
/// That is 0 at the end. The items come with their hashes, in rising order.
pub(super) fn page<T>(items: impl Iterator<Item = (u32, T)>, count: usize) -> (u64, Vec<T>) {
    let (mut page, mut last_hash) = (Vec::new(), None);
    for (hash, item) in items {
        // A cursor cannot point between two names with the same hash.
        if page.len() >= count && last_hash.is_some_and(|last| last != hash) {
            return (hash.into(), page);
        }
        last_hash = Some(hash);
        page.push(item);
    }
    (0, page)
}
