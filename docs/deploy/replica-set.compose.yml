# A replica set of three. docs/reference/deployment.md says how to start it.
name: thalweg

x-settings: &settings
  THALWEG_REPLICA_SET: thalweg-1:8001,thalweg-2:8001,thalweg-3:8001
  THALWEG_PEER_PORT: 8001
  THALWEG_SENTINEL_PORT: 26379
  THALWEG_REQUIREPASS: ${THALWEG_REQUIREPASS:?set it to a long random password}
  THALWEG_PEER_SECRET: ${THALWEG_PEER_SECRET:?set it to a long random secret}

x-member: &member
  image: thalweg
  restart: unless-stopped
  # A leader hands over before it stops, and every member makes a checkpoint.
  stop_grace_period: 60s
  healthcheck:
    # The image has no HTTP client.
    test:
      - CMD
      - bash
      - -c
      - exec 3<>/dev/tcp/127.0.0.1/$$THALWEG_HTTP_PORT && printf 'GET /readyz HTTP/1.0\r\n\r\n' >&3 && grep -qx ready <&3
    interval: 5s
    start_period: 60s

# Each console has a port of its own, because the port tells their cookies apart in a browser.
services:
  thalweg-1:
    <<: *member
    environment:
      <<: *settings
      THALWEG_ANNOUNCE_PEER_ADDRESS: thalweg-1:8001
      THALWEG_HTTP_PORT: 9121
      THALWEG_ANNOUNCE_CONSOLE_URL: http://localhost:9121
    ports: ["127.0.0.1:7001:6379", "127.0.0.1:9121:9121"]
    volumes: ["data-1:/data"]
  thalweg-2:
    <<: *member
    environment:
      <<: *settings
      THALWEG_ANNOUNCE_PEER_ADDRESS: thalweg-2:8001
      THALWEG_HTTP_PORT: 9122
      THALWEG_ANNOUNCE_CONSOLE_URL: http://localhost:9122
    ports: ["127.0.0.1:7002:6379", "127.0.0.1:9122:9122"]
    volumes: ["data-2:/data"]
  thalweg-3:
    <<: *member
    environment:
      <<: *settings
      THALWEG_ANNOUNCE_PEER_ADDRESS: thalweg-3:8001
      THALWEG_HTTP_PORT: 9123
      THALWEG_ANNOUNCE_CONSOLE_URL: http://localhost:9123
    ports: ["127.0.0.1:7003:6379", "127.0.0.1:9123:9123"]
    volumes: ["data-3:/data"]

volumes:
  data-1:
  data-2:
  data-3:
