//! Gives the same bytes to each of the engine's decoders.

#![no_main]

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| thalweg::unstable::fuzzing::decode_as_everything(bytes));
