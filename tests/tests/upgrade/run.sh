#!/usr/bin/env bash
# Builds the first release from the repository's history, and upgrades a store that it has written.
# UPGRADE_ENTRIES sets the store's size.
set -euo pipefail
cd "$(dirname "$0")/../../.."

first=$PWD/target/first-release
mkdir -p "$first"
git archive 0cbc4f6 | tar -x -C "$first"
cargo build --release --locked --manifest-path "$first/Cargo.toml" --target-dir "$first/target"

THALWEG_TEST_FIRST_RELEASE=$first/target/release \
    cargo test --release --package thalweg-tests --test upgrade -- --ignored --nocapture
