# Sourced by the steps that need Valkey, or a Redis of each earlier RDB version. It names them for the tests.

# Prints the path of a package's server, which it installs if need be.
server() {
    local prefix="$CI_TOOLS/$1-$2"
    [ -x "$prefix/bin/$1" ] || micromamba create --yes --quiet --prefix "$prefix" -c conda-forge "$1=$2" >&2
    echo "$prefix/bin/$1"
}
THALWEG_TEST_REDIS_6=$(server redis-server 6.2)
THALWEG_TEST_REDIS_7=$(server redis-server 7.0)
THALWEG_TEST_REDIS_7_2=$(server redis-server 7.2)
THALWEG_TEST_REDIS_7_4=$(server redis-server 7.4)
THALWEG_TEST_REDIS_8_6=$(server redis-server 8.6)
THALWEG_TEST_VALKEY=$(server valkey-server 9.1)
export THALWEG_TEST_REDIS_6 THALWEG_TEST_REDIS_7 THALWEG_TEST_VALKEY
export THALWEG_TEST_REDIS_7_2 THALWEG_TEST_REDIS_7_4 THALWEG_TEST_REDIS_8_6
