#!/usr/bin/env bash
# ACLs and configuration beside Redis, TLS through redis-py and openssl, and readiness on a mounted image (as root).
set -euo pipefail
cd "$(dirname "$0")/../.."

redis_py=$(grep '^redis==' tests/clients/requirements.txt)
python="$CI_TOOLS/operations-$redis_py"
if [ ! -e "$python/complete" ]; then
    python3 -m venv --clear "$python"
    "$python/bin/pip" install --quiet "$redis_py"
    touch "$python/complete"
fi
export PATH="$python/bin:$PATH"

. .ci/servers.sh
cargo test --workspace --test operations -- --ignored --skip soak --skip prometheus::
