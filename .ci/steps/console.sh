#!/usr/bin/env bash
# The console's scripts, its flows in headless Chromium, and its writes on a full disk (as root).
set -euo pipefail
cd "$(dirname "$0")/../.."

if ! command -v chromium-headless-shell >/dev/null || ! command -v openssl >/dev/null; then
    apt-get update -qq
    DEBIAN_FRONTEND=noninteractive apt-get install -y -qq --no-install-recommends \
        chromium-headless-shell openssl fonts-dejavu-core >/dev/null
fi

# A change to the pinned versions gives a new folder.
pins=$(cat tests/browser/requirements.txt tests/browser/package.json | cksum | cut -d' ' -f1)
tools="$CI_TOOLS/console-$pins"
if [ ! -e "$tools/complete" ]; then
    python3 -m venv --clear "$tools/python"
    "$tools/python/bin/pip" install --quiet --requirement tests/browser/requirements.txt
    cp tests/browser/package.json "$tools"
    npm install --prefix "$tools" --no-audit --no-fund --loglevel=error
    touch "$tools/complete"
fi
export PATH="$tools/python/bin:$tools/node_modules/.bin:$PATH"

ruff check --no-cache tests/browser
ruff format --no-cache --check tests/browser
oxlint --deny-warnings server/src/console/assets
tsc --project tests/browser/tsconfig.json

cargo test --workspace --test console -- --ignored
