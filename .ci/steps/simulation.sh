#!/usr/bin/env bash
# Checks that the simulation notices each missing sync.
set -euo pipefail
cd "$(dirname "$0")/../.."

cargo test --workspace --test simulation teeth -- --ignored
