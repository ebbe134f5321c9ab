//! A store whose upkeep is suspended.

use std::time::{Duration, SystemTime};

use thalweg::{ExpireIf, KeyType, Store};

use crate::{tiny, wait_until};

/// Makes a stream and a hash, and waits until both have expired.
fn expire_both(store: &Store) {
    store.stream("stream").append([("old", "1")]).unwrap();
    store.hash("hash").set([("old", "1")]).unwrap();
    for key in [store.key("stream"), store.key("hash")] {
        // A time that has passed by the call would remove the key at once.
        let soon = SystemTime::now() + Duration::from_millis(200);
        key.expire_at(soon, ExpireIf::Always).unwrap();
    }
    wait_until(|| !store.key("stream").exists().unwrap() && !store.key("hash").exists().unwrap());
}

#[test]
fn expired_keys_are_hidden_until_it_resumes() {
    let folder = tempfile::tempdir().unwrap();
    let store = tiny().open(&folder).unwrap();
    store.suspend_upkeep(true);
    expire_both(&store);
    store.keep_house().unwrap();
    assert!(store.database(0).unwrap().first_keys(.., 10).unwrap().is_empty());
    assert_eq!((store.stats().streams, store.stats().values), (1, 1));
    store.suspend_upkeep(false);
    wait_until(|| store.stats().streams + store.stats().values == 0);
}

#[test]
fn a_write_removes_the_expired_key_in_its_way() {
    let folder = tempfile::tempdir().unwrap();
    let store = tiny().open(&folder).unwrap();
    store.suspend_upkeep(true);
    expire_both(&store);
    assert_eq!(store.string("stream").increment(2).unwrap(), 2);
    store.transaction(|session| session.stream("hash").append([("new", "1")])).unwrap();
    store.close().unwrap();

    let store = tiny().open(&folder).unwrap();
    for (name, key_type) in [("stream", KeyType::String), ("hash", KeyType::Stream)] {
        assert_eq!(store.key(name).key_type().unwrap(), Some(key_type));
        assert_eq!(store.key(name).expires_at().unwrap(), None);
    }
}
