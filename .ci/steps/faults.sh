#!/usr/bin/env bash
# Real power cuts and full disks, on images that the tests mount (as root).
set -euo pipefail
cd "$(dirname "$0")/../.."

if ! command -v xfs_io mkfs.xfs >/dev/null || ! command -v mkfs.ext4 >/dev/null; then
    apt-get update --quiet
    apt-get install --yes --quiet --no-install-recommends e2fsprogs xfsprogs
fi

# The fuzz targets are outside the workspace, where cargo fmt does not look.
rustfmt --check --edition 2024 tests/fuzz/src/lib.rs tests/fuzz/targets/*.rs

# In a mount namespace of their own, so that the mounts go even if the tests are killed.
unshare --mount cargo test --workspace --test faults -- --ignored
