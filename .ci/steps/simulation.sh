#!/usr/bin/env bash
# Checks that the simulation notices each missing sync, and takes replica sets through every hard case.
set -euo pipefail
cd "$(dirname "$0")/../.."

cargo test --workspace --test simulation -- --ignored teeth many_failovers

# Each of these needs a build of its own, so teeth/run.sh is run by hand.
for patch in engine/tests/simulation/replicas/teeth/*.patch; do
    git apply --check "$patch"
done
