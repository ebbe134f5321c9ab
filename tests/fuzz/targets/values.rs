//! Opens and uses a store after edits to the value journal that its checksums do not notice.

#![no_main]

libfuzzer_sys::fuzz_target!(|edits: &[u8]| thalweg_fuzz::edit_and_use(".values", edits));
