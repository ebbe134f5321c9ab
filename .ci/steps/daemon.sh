#!/usr/bin/env bash
# Checks the daemon's framing, notifications and command table against Redis.
set -euo pipefail
cd "$(dirname "$0")/../.."

THALWEG_TEST_IO_THREADS=4 cargo test --workspace --test daemon -- --ignored
