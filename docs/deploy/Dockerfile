# From the repository's root: docker build -f docs/deploy/Dockerfile -t thalweg .
FROM rust:1.95-bookworm AS build
WORKDIR /src
COPY . .
RUN cargo build --release --locked -p thalweg-server -p thalweg-tools

FROM debian:bookworm-slim
# thalweg-tool checks a rediss:// server against the system's authorities.
RUN apt-get update \
    && apt-get install --yes --no-install-recommends ca-certificates \
    && rm -rf /var/lib/apt/lists/*
RUN groupadd --gid 10001 thalweg \
    && useradd --system --uid 10001 --gid thalweg thalweg \
    && install -d -o thalweg -g thalweg -m 0700 /data
COPY --from=build /src/target/release/thalweg-server /src/target/release/thalweg-tool /usr/local/bin/
USER 10001:10001
VOLUME /data
WORKDIR /data
# These are defaults, so that a configuration file overrides them.
# The store is a folder inside the volume, whose own top may hold lost+found.
ENV THALWEG_DEFAULT_DIR=/data/store
# On this address the daemon refuses to start until it is given a password or users.
ENV THALWEG_DEFAULT_BIND=0.0.0.0
ENV THALWEG_DEFAULT_HTTP_PORT=9121
ENV THALWEG_DEFAULT_LOG_FORMAT=json
EXPOSE 6379 9121
ENTRYPOINT ["thalweg-server"]
