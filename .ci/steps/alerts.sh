#!/usr/bin/env bash
# Runs the shipped alert rules over made-up series, and the dashboard's queries on a real Prometheus.
set -euo pipefail
cd "$(dirname "$0")/../.."

# The package is unpacked rather than installed, which would also start a server.
prefix="$CI_TOOLS/prometheus"
if [ ! -x "$prefix/usr/bin/promtool" ]; then
    mkdir -p "$prefix"
    apt-get update -qq
    (cd "$prefix" && apt-get download -qq prometheus && dpkg --extract prometheus_*.deb .)
    rm "$prefix"/prometheus_*.deb
fi

"$prefix/usr/bin/promtool" check rules docs/deploy/alerts.yml
"$prefix/usr/bin/promtool" test rules tests/alerts/*.yml
PATH=$prefix/usr/bin:$PATH cargo test --workspace --test operations -- --ignored prometheus::
