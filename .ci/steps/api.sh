#!/usr/bin/env bash
# Compares the engine's public API with engine/public-api.txt; with --update, rewrites that file.
# Either way it fails if a line that a release has promised (.ci/api/released) has gone or changed.
set -euo pipefail
cd "$(dirname "$0")/../.."
target=${CARGO_TARGET_DIR:-target}

# Cargo would take documentation in HTML to be up to date.
rm -rf "$target/doc/thalweg" "$target/doc/thalweg.json"
RUSTDOC=$PWD/.ci/api/rustdoc cargo doc --quiet --workspace --no-deps --lib
cargo run --quiet --locked --manifest-path .ci/api/Cargo.toml \
    --target-dir "${CI_TOOLS:-$target}/list-api" -- "$target/doc/thalweg.json" >"$target/public-api.txt"

gone=$(comm -23 <(sort -u .ci/api/released/*.txt) <(sort -u "$target/public-api.txt"))
if [ -n "$gone" ]; then
    printf '%s\n' "$gone" "A release has promised these lines, so they must stay." >&2
    exit 1
fi

if [ "${1:-}" = --update ]; then
    cp "$target/public-api.txt" engine/public-api.txt
elif ! diff --unified=0 engine/public-api.txt "$target/public-api.txt"; then
    echo "The public API has changed. If it has only grown, run: .ci/steps/api.sh --update" >&2
    exit 1
fi

# A workspace build turns the feature on for every package, so the compiler would let these pass.
if grep -rnwE 'unstable|without_threads|keep_log|keep_house|take_uncommitted|limit_watermark|take_commits|apply_commit' server/Cargo.toml server/src; then
    echo "The daemon must keep to the engine's public API." >&2
    exit 1
fi
