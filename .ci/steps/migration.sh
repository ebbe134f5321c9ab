#!/usr/bin/env bash
# Moves keys from and to Redis 8.8, the oldest releases that import and export take, and Valkey: once,
# again and under load, and from a cluster, a Sentinel and a replica.
set -euo pipefail
cd "$(dirname "$0")/../.."

. .ci/servers.sh
cargo test --workspace --test tool -- --ignored migration
