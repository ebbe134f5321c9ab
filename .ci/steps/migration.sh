#!/usr/bin/env bash
# Moves streams from and to Redis 8.8, the oldest releases that import and export take, and Valkey.
set -euo pipefail
cd "$(dirname "$0")/../.."

. .ci/servers.sh
cargo test --workspace --test tool -- --ignored migration
