# Two bridges that act as one, behind TLS. From the project's root:
#   docker compose -f infra/compose.yaml --env-file .env up --build --detach
# To deploy without dropping a call, add `--wait bridge-a` to that, and then `--wait bridge-b`.
name: telephony-bridge

x-bridge: &bridge
  build:
    context: ..
    dockerfile: infra/Dockerfile
    args:
      FLOWS: ${BRIDGE_FLOWS:-examples/flows}
  env_file: ../.env
  environment:
    BRIDGE_TOKEN: ${BRIDGE_TOKEN:?both bridges need the same one, so set it in .env}
    BRIDGE_ADMIN_TOKEN: ${BRIDGE_ADMIN_TOKEN:?both bridges need the same one, so set it in .env}
    BRIDGE_DATA_DIR: /data
    BRIDGE_FLOWS: /app/flows
    BRIDGE_DRAIN_S: "25"
    PORT: "8000"
    REDIS_URL: redis://valkey:6379
  stop_grace_period: 35s # the drain, 5 s to exit, and 5 s to spare
  init: true
  cap_drop: [ALL]
  ulimits:
    nofile: 65536
  restart: unless-stopped
  depends_on:
    valkey:
      condition: service_healthy

services:
  bridge-a: *bridge
  bridge-b: *bridge

  valkey:
    image: valkey/valkey:9-alpine
    command: [valkey-server, --appendonly, "yes"]
    volumes: [valkey:/data]
    healthcheck:
      test: [CMD-SHELL, valkey-cli ping | grep -q PONG]
      interval: 2s
      retries: 30
    restart: unless-stopped

  caddy:
    image: caddy:2.11-alpine
    environment:
      SITE: ${BRIDGE_PUBLIC_URL:?set it in .env to this machine's https origin}
    ports: ["80:80", "443:443"]
    volumes:
      - ./Caddyfile:/etc/caddy/Caddyfile:ro
      - caddy:/data
    restart: unless-stopped

volumes:
  valkey:
  caddy:
