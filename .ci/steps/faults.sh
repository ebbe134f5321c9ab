#!/usr/bin/env bash
# Real power cuts and full disks, on images that the tests mount (as root).
set -euo pipefail
cd "$(dirname "$0")/../.."

for program in xfs_io mkfs.xfs mkfs.ext4 mkfs.btrfs bindfs strace; do
    if ! command -v "$program" >/dev/null; then
        apt-get update --quiet
        apt-get install --yes --quiet --no-install-recommends bindfs btrfs-progs e2fsprogs strace xfsprogs
        break
    fi
done

# The fuzz targets are outside the workspace, where cargo fmt does not look.
rustfmt --check --edition 2024 tests/fuzz/src/lib.rs tests/fuzz/targets/*.rs

# In a mount namespace of their own, so that the mounts go even if the tests are killed.
THALWEG_TEST_IO_THREADS=4 unshare --mount cargo test --workspace --test faults -- --ignored
