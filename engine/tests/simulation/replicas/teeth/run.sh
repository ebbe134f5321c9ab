#!/usr/bin/env bash
# Breaks each rule of docs/internals/replication.md in turn, and expects the simulation to fail.
# The patches are applied to the working tree, and taken back. Arguments go to `cargo test`.
set -euo pipefail
cd "$(dirname "$0")/../../../../.."
simulation=(cargo test --quiet -p thalweg --test simulation "$@")
# A run ends at its first failure.
export THALWEG_SIM_FAILOVERS=10000
applied=
trap '[ -z "$applied" ] || git apply --reverse "$applied"' EXIT

for patch in engine/tests/simulation/replicas/teeth/${RULES:-*}-*.patch; do
    git apply "$patch"
    applied=$patch
    "${simulation[@]}" --no-run
    if output=$(RUST_BACKTRACE=0 "${simulation[@]}" -- --ignored replicas::many_failovers 2>&1); then
        echo "$patch goes unnoticed"
        exit 1
    fi
    # Only a run that fails names its seed. A tally that falls short does not.
    seed=$(grep -o 'THALWEG_SIM_SEED=[0-9]*' <<<"$output")
    echo "${patch##*/}: $seed: $(grep -A1 -m1 'panicked at' <<<"$output" | tail -1 | cut -c1-120)"
    git apply --reverse "$patch"
    applied=
done
