#!/usr/bin/env bash
# Compares Thalweg with Redis, and drives it through real client libraries.
set -euo pipefail
cd "$(dirname "$0")/../.."

if [ ! -e /usr/share/php/Symfony/Component/Messenger/Bridge/Redis ]; then
    apt-get update -qq
    DEBIAN_FRONTEND=noninteractive apt-get install -y -qq --no-install-recommends php-cli php-redis \
        'php-symfony-redis-messenger=5.4.*' php-symfony-messenger php-symfony-event-dispatcher >/dev/null
fi

source .ci/clients.sh

ruff check --no-cache tests/clients
ruff format --no-cache --check tests/clients
oxlint --deny-warnings tests/clients
php -l tests/clients/symfony_app.php

ruff check --no-cache --line-length 100 docs/examples
ruff format --no-cache --line-length 100 --check docs/examples
mypy --strict --cache-dir "$tools/mypy" docs/examples/*.py
oxlint --deny-warnings docs/examples
tsc --noEmit --strict --allowJs --checkJs --skipLibCheck --target es2023 --module node16 \
    --baseUrl "$NODE_PATH" --typeRoots "$NODE_PATH/@types" --types node docs/examples/*.cjs

THALWEG_TEST_IO_THREADS=4 cargo test --workspace --test compat -- --ignored
