#!/usr/bin/env bash
# Exchanges RDB files and DUMP payloads with a Redis of each RDB version from 6.2 to 8.8, and with Valkey.
set -euo pipefail
cd "$(dirname "$0")/../.."

. .ci/servers.sh
cargo test --workspace --test rdb -- --ignored
