#!/usr/bin/env bash
# Lints the sandbox's Lua code, and checks that the recorded replies to scripts are Redis's.
set -euo pipefail
cd "$(dirname "$0")/../.."

if ! command -v luacheck >/dev/null; then
    apt-get update -qq
    DEBIAN_FRONTEND=noninteractive apt-get install -y -qq --no-install-recommends lua-check >/dev/null
fi
luacheck server/src/scripts --std lua51 --max-line-length 100 --globals cjson coroutine string table

cargo test --workspace --test scripts -- --ignored
