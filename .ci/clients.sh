# Installs the pinned client libraries for Python and Node, and puts them in reach. Steps source it.

# A change to the pinned versions gives a new folder.
pins=$(cat tests/clients/requirements.txt tests/clients/package.json | cksum | cut -d' ' -f1)
tools="$CI_TOOLS/clients-$pins"
if [ ! -e "$tools/complete" ]; then
    rm -rf "$tools"
    python3 -m venv "$tools/python"
    pip="$tools/python/bin/pip"
    "$pip" install --quiet --requirement tests/clients/requirements.txt
    "$pip" download --quiet --no-binary redis --no-deps --dest "$tools" \
        "$(grep '^redis==' tests/clients/requirements.txt)"
    mkdir "$tools/redis-py"
    tar -xzf "$tools"/redis-*.tar.gz -C "$tools/redis-py" --strip-components=1
    cp tests/clients/package.json "$tools"
    npm install --prefix "$tools" --no-audit --no-fund --loglevel=error
    touch "$tools/complete"
fi
export PATH="$tools/python/bin:$tools/node_modules/.bin:$PATH"
export NODE_PATH="$tools/node_modules" REDIS_PY_SOURCE="$tools/redis-py"
