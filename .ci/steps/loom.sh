#!/usr/bin/env bash
# Checks the commit hand-off and the wake-up of readers under loom.
set -euo pipefail
cd "$(dirname "$0")/../.."

# The flag changes every crate's build, so it gets a target folder of its own.
RUSTFLAGS="--cfg loom" cargo test --target-dir target/loom --package thalweg --test simulation hand_offs
