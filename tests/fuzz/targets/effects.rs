//! Recovers and uses a store whose last commit holds arbitrary effects.

#![no_main]

use std::sync::Arc;

use thalweg::unstable::fuzzing::append_commit;
use thalweg_fuzz::{ROOT, crashed_store, open_and_use};

libfuzzer_sys::fuzz_target!(|effects: &[u8]| {
    let disk = crashed_store();
    append_commit(Arc::new(disk.clone()), ROOT.as_ref(), effects).unwrap();
    open_and_use(&disk);
});
