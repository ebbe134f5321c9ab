#!/usr/bin/env bash
# Exchanges RDB files and DUMP payloads with Redis 6.2, 7.0 and 8.8, and with Valkey.
set -euo pipefail
cd "$(dirname "$0")/../.."

. .ci/servers.sh
cargo test --workspace --test rdb -- --ignored
