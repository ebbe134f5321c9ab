# From the repository's root: docker build -f docs/deploy/Dockerfile -t thalweg .
FROM rust:1.95-bookworm AS build
WORKDIR /src
COPY . .
RUN cargo build --release --locked -p thalweg-server -p thalweg-tools

FROM debian:bookworm-slim
RUN useradd --system --uid 10001 thalweg && install -d -o thalweg -m 0700 /data
COPY --from=build /src/target/release/thalweg-server /src/target/release/thalweg-tool /usr/local/bin/
USER 10001
VOLUME /data
# The store is a folder inside the volume, whose own top may hold lost+found.
# On this address the daemon refuses to start until it is given a password or users.
ENV THALWEG_DIR=/data/store THALWEG_BIND=0.0.0.0 THALWEG_HTTP_PORT=9121 THALWEG_LOG_FORMAT=json
EXPOSE 6379 9121
ENTRYPOINT ["thalweg-server"]
