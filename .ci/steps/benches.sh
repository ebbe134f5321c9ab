#!/usr/bin/env bash
# Runs every benchmark once at a tiny scale, so that none rots. Nothing here is timed.
set -euo pipefail

source .ci/clients.sh
oxlint --deny-warnings benches/src

cargo test --workspace --test every_row -- --ignored --test-threads 1
cargo test --workspace --bench embedded
