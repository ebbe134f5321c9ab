#!/usr/bin/env bash
# Checks the daemon's framing, notifications and command table against Redis.
set -euo pipefail
cd "$(dirname "$0")/../.."

cargo test --workspace --test daemon -- --ignored
