//! Encodes entries as a block, which must decode as it was, and then reads it after edits.

#![no_main]

libfuzzer_sys::fuzz_target!(|input: (Vec<(u16, u8)>, &[u8])| {
    thalweg::unstable::fuzzing::round_trip_block(input.1, &input.0);
});
