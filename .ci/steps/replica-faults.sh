#!/usr/bin/env bash
# Replica sets under partitions, power cuts and failing disks, in namespaces and on images that the
# tests make (as root).
set -euo pipefail
cd "$(dirname "$0")/../.."

for program in ip tc xfs_io mkfs.xfs mkfs.ext4; do
    if ! command -v "$program" >/dev/null; then
        apt-get update --quiet
        apt-get install --yes --quiet --no-install-recommends e2fsprogs iproute2 xfsprogs
        break
    fi
done

export THALWEG_TEST_IO_THREADS=4

# These tests mostly wait for time-outs, so more of them run at once than there may be cores.
cargo test --workspace --test partitions -- --ignored --show-output --test-threads 4
# In a mount namespace of their own, so that the mounts go even if the tests are killed.
unshare --mount cargo test --workspace --test members -- --ignored --test-threads 3 disks
