#!/usr/bin/env bash
# Follows Redis 6.2 to 8.8 and Valkey under load, cuts over, and compares everything.
set -euo pipefail
cd "$(dirname "$0")/../.."

source .ci/servers.sh

# One test fills an image that it mounts, so they run in a mount namespace of their own.
unshare --mount cargo test --workspace --test following -- --ignored
