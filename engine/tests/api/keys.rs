//! The handle for what any key can do.

use std::time::{Duration, UNIX_EPOCH};

use thalweg::{Error, ExpireIf, KeyType};

use crate::{ids, tiny};

#[test]
fn a_key_keeps_its_value_and_expiry_through_renames_moves_and_a_restart() {
    let folder = tempfile::tempdir().unwrap();
    let store = tiny().open(&folder).unwrap();
    let id = store.stream("a").append([("n", "1")]).unwrap();
    store.stream("taken").append([("n", "2")]).unwrap();
    let later = UNIX_EPOCH + Duration::from_secs(1 << 33);
    assert!(store.key("a").expire_at(later, ExpireIf::Always).unwrap());

    assert!(!store.key("a").rename_if_free("taken").unwrap());
    store.key("a").rename("taken").unwrap();
    assert_eq!(store.key("a").key_type().unwrap(), None);
    assert!(store.key("taken").move_to(3).unwrap());
    store.close().unwrap();

    let store = tiny().open(&folder).unwrap();
    let database = store.database(3).unwrap();
    let key = database.key("taken");
    assert_eq!(key.key_type().unwrap(), Some(KeyType::Stream));
    assert_eq!(key.expires_at().unwrap(), Some(later));
    assert_eq!(ids(database.stream("taken").range(..).unwrap()), [id]);
    assert_eq!((key.persist().unwrap(), key.persist().unwrap()), (true, false));
    assert_eq!((key.remove().unwrap(), key.remove().unwrap()), (true, false));
}

#[test]
fn each_handle_names_an_empty_key_in_its_own_way() {
    let folder = tempfile::tempdir().unwrap();
    let store = tiny().open(&folder).unwrap();
    let (key, stream) = (store.key("a"), store.stream("a"));
    let by_key = [key.rename("b").err(), key.persist().err(), key.expires_at().err()];
    assert!(by_key.iter().all(|it| matches!(it, Some(Error::NoSuchKey(name)) if name == "a")));
    let by_stream = [stream.rename("b").err(), stream.persist().err(), stream.expires_at().err()];
    assert!(by_stream.iter().all(|it| matches!(it, Some(Error::NoSuchStream(_)))));
}

#[test]
fn a_watched_key_trips_when_it_comes_to_hold_something() {
    let folder = tempfile::tempdir().unwrap();
    let store = tiny().open(&folder).unwrap();
    let session = store.session();
    session.watch_key(&store.key("a")).unwrap();
    store.stream("a").append([("n", "1")]).unwrap();
    assert!(matches!(session.begin(), Err(Error::Conflict)));
}
