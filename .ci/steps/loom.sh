#!/usr/bin/env bash
# Checks the commit hand-off, the wake-up of readers, runs and the spare network thread under loom.
set -euo pipefail
cd "$(dirname "$0")/../.."

# The flag changes every crate's build, so it gets a target folder of its own.
check() {
    RUSTFLAGS="--cfg loom" cargo test --target-dir target/loom --package thalweg --test simulation -- "$@"
}

# With two preemptions, these three would take longer than all the rest.
LOOM_MAX_PREEMPTIONS=1 check leaders_and_followers tasks_that_come_while a_run_shares
check hand_offs --skip leaders_and_followers --skip tasks_that_come_while --skip a_run_shares
