//! Repairs a store after edits to its value journal. If the repair succeeds, the store must open.

#![no_main]

use std::sync::Arc;

use thalweg::unstable::Repair;
use thalweg_fuzz::{ROOT, edited_store, open};

libfuzzer_sys::fuzz_target!(|edits: &[u8]| {
    let disk = edited_store(".values", edits);
    let Ok(plan) = Repair::plan_on(Arc::new(disk.clone()), ROOT.as_ref(), |_, _| {}) else {
        return;
    };
    if plan.findings().is_empty() || plan.apply(|_, _| {}).is_ok() {
        open(&disk).expect("open a store that is sound or repaired");
    }
});
