#!/usr/bin/env bash
# Checks that the simulation notices each missing sync.
set -euo pipefail
cd "$(dirname "$0")/../.."

cargo test --package thalweg --test simulation teeth -- --ignored
