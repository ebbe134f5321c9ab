#!/usr/bin/env bash
# Runs every benchmark once at a tiny scale, so that none rots. Nothing here is timed.
set -euo pipefail

cargo test -p thalweg-benches --test every_row -- --ignored
cargo test -p thalweg-benches --bench embedded
