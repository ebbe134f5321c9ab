#!/usr/bin/env bash
# Checks that the packages can be put together. Building them too takes minutes:
# before a release, run this command without --no-verify.
set -euo pipefail
cd "$(dirname "$0")/../.."

cargo package --workspace --locked --allow-dirty --no-verify
