# Pagemill on one host. docs/deployment.md is the manual.
#
#   deploy/compose/up                         # the CPU engine
#   deploy/compose/up --model lightonocr-2    # vLLM on a GPU
#
# Either writes fresh secrets to .env, starts everything and prints the first key. From then on,
# plain `docker compose` commands work. Any PAGEMILL_* setting can be added to .env.

name: pagemill

x-lasting: &lasting
  restart: unless-stopped
  logging:
    driver: local

# Docker hands the host's proxy to every container, and the proxy cannot reach the stack's servers.
x-no-proxy: &no-proxy
  NO_PROXY: &own-hosts 127.0.0.1,localhost,${MAIN_HOST:-garage},${NO_PROXY:-${no_proxy:-}}
  no_proxy: *own-hosts

x-environment: &environment
  <<: *no-proxy
  PAGEMILL_DATABASE_URL: postgresql://pagemill:${POSTGRES_PASSWORD:-}@${MAIN_HOST:-postgres}:5432/pagemill
  PAGEMILL_REDIS_URL: redis://:${REDIS_PASSWORD:-}@${MAIN_HOST:-redis}:6379/0
  PAGEMILL_S3_ENDPOINT_URL: http://${MAIN_HOST:-garage}:3900
  PAGEMILL_S3_BUCKET: pagemill
  PAGEMILL_SECRET_KEY: ${PAGEMILL_SECRET_KEY:-}
  PAGEMILL_DEFAULT_MODEL: ${PAGEMILL_DEFAULT_MODEL:-cpu}
  PAGEMILL_PROFILES_FILE: /etc/pagemill/profiles.toml
  PAGEMILL_METRICS_HOST: 0.0.0.0
  PAGEMILL_METRICS_PORT: 9100
  AWS_ACCESS_KEY_ID: ${S3_ACCESS_KEY:-}
  AWS_SECRET_ACCESS_KEY: ${S3_SECRET_KEY:-}
  AWS_REGION: us-east-1
  AWS_EC2_METADATA_DISABLED: "true"
  # These are in .env, but are Garage's alone.
  GARAGE_ADMIN_TOKEN: ""
  GARAGE_RPC_SECRET: ""

x-pagemill: &pagemill
  # The worker builds it, being the one service that every host runs.
  image: pagemill:local
  pull_policy: never
  env_file:
    - path: .env
      required: false
  environment: *environment
  volumes:
    - &cache cache:/var/cache/pagemill
    - &profiles ${PROFILES_FILE:-./deploy/compose/profiles.toml}:/etc/pagemill/profiles.toml:ro
  read_only: true
  tmpfs: [/tmp]
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]

# For the processes beside the servers. They refuse work before these disks are full, and sync
# Garage's journal, which it leaves unsynced.
x-beside-the-data: &beside-the-data
  environment:
    <<: *environment
    PAGEMILL_DATA_DISKS: /var/lib/garage:/var/lib/postgresql
    PAGEMILL_S3_JOURNAL_FILE: /var/lib/garage/metadata/db.sqlite-wal
  volumes:
    - *cache
    - *profiles
    - garage:/var/lib/garage:ro
    - postgres:/var/lib/postgresql:ro

x-prepared: &prepared
  migrate: {condition: service_completed_successfully}
  bucket: {condition: service_completed_successfully}
  redis: {condition: service_healthy}

x-probe: &probe
  interval: 5s
  timeout: 5s
  retries: 6
  start_period: 1m

x-metrics-probe: &metrics-probe
  <<: *probe
  test: [CMD, curl, --noproxy, "*", --fail, --silent, --output, /dev/null, "http://127.0.0.1:9100/metrics"]

services:
  api:
    <<: [*beside-the-data, *pagemill, *lasting]
    command: pagemill api --host 0.0.0.0 --port 8080
    ports: ["${API_ADDRESS:-127.0.0.1:8080}:8080"]
    depends_on: *prepared
    stop_grace_period: 30s
    healthcheck:
      <<: *probe
      test: [CMD, curl, --noproxy, "*", --fail, --silent, "http://127.0.0.1:8080/readyz"]

  coordinator:
    <<: [*beside-the-data, *pagemill, *lasting]
    command: pagemill coordinator
    depends_on: *prepared
    stop_grace_period: 30s
    healthcheck: *metrics-probe

  worker:
    <<: [*pagemill, *lasting]
    build:
      context: .
      dockerfile: deploy/Dockerfile
    deploy:
      replicas: ${WORKERS:-1}
    command: pagemill worker --server http://${SIDECAR_NAME:-sidecar}:8000 ${SLOTS:+--slots} ${SLOTS:-}
    networks: [default, model]
    depends_on:
      <<: *prepared
      # The worker waits for the model by itself. This has the sidecar stop after the drain.
      sidecar: {condition: service_started}
    # Longer than PAGEMILL_DRAIN_SECONDS.
    stop_grace_period: 90s
    healthcheck: *metrics-probe

  # One model server for all of this host's workers: the CPU engine, or `vllm serve` with the
  # flags of the model's profile, in the image that deploy/compose/up builds.
  sidecar:
    <<: *lasting
    extends:
      file: ${SIDECARS_FILE:-deploy/compose/sidecars.yml}
      service: ${PAGEMILL_DEFAULT_MODEL:-cpu}
    # Not .env, which holds the stack's secrets.
    env_file:
      - path: sidecar.env
        required: false
    volumes:
      - ${SIDECAR_FILES:-no-files}:/files:ro
      - ./worker/pagemill_worker/sidecar/fitting.py:/etc/fitting/fitting.py:ro
      - *profiles
    networks:
      model:
        # Workers that use the same address divide its slots, so each host's must differ.
        aliases: ["${SIDECAR_NAME:-sidecar}"]
    cap_drop: [ALL]
    security_opt: ["no-new-privileges:true"]
    healthcheck:
      <<: *probe
      test: [CMD, curl, --noproxy, "*", --fail, --silent, "http://127.0.0.1:8000/health"]
      # The first start downloads the weights and compiles the model.
      start_period: 30m

  migrate:
    <<: *pagemill
    command: pagemill migrate
    depends_on:
      postgres: {condition: service_healthy}

  bucket:
    <<: *pagemill
    command: python /etc/pagemill/create_bucket.py http://garage:3903
    environment:
      <<: *environment
      GARAGE_ADMIN_TOKEN: ${GARAGE_ADMIN_TOKEN:-}
    volumes: ["./deploy/compose/create_bucket.py:/etc/pagemill/create_bucket.py:ro"]
    depends_on:
      garage: {condition: service_healthy}

  backup:
    profiles: [backup]
    build:
      context: .
      dockerfile: deploy/backup.Dockerfile
    user: ${BACKUP_USER:-0:0}
    environment: *environment
    working_dir: /backups
    volumes: ["./backups:/backups"]
    depends_on:
      postgres: {condition: service_healthy}
      bucket: {condition: service_completed_successfully}

  postgres:
    <<: *lasting
    image: postgres:18-trixie
    # Errors would otherwise quote rows and statements, and with them users' data.
    command: postgres -c max_connections=300 -c max_wal_size=256MB -c log_error_verbosity=terse -c log_min_error_statement=panic
    environment:
      POSTGRES_USER: pagemill
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:?run deploy/compose/configure}
    volumes: ["postgres:/var/lib/postgresql"]
    shm_size: 256m
    stop_grace_period: 1m
    healthcheck:
      <<: *probe
      # Over TCP, on which the server does not listen while it is still being set up.
      test: [CMD, pg_isready, --host, 127.0.0.1, --port, "5432", --username, pagemill]

  redis:
    <<: *lasting
    image: redis:8
    # Nothing is saved: the ledger restores every message.
    command: [redis-server, --port, "6379", --save, "", --requirepass, "${REDIS_PASSWORD:?run deploy/compose/configure}"]
    environment:
      REDISCLI_AUTH: ${REDIS_PASSWORD:-}
    healthcheck:
      <<: *probe
      test: [CMD, redis-cli, -e, -p, "6379", ping]

  garage:
    <<: *lasting
    image: dxflrs/garage:v2.2.0
    command: [/garage, server]
    environment:
      GARAGE_CONFIG_FILE: /etc/garage.toml
      GARAGE_ADMIN_TOKEN: ${GARAGE_ADMIN_TOKEN:?run deploy/compose/configure}
      GARAGE_RPC_SECRET: ${GARAGE_RPC_SECRET:?run deploy/compose/configure}
      # At its default level Garage logs every request.
      RUST_LOG: warn
    volumes:
      - garage:/var/lib/garage
      - ./deploy/compose/garage.toml:/etc/garage.toml:ro
    stop_grace_period: 30s
    healthcheck:
      <<: *probe
      test: [CMD, /garage, status]

networks:
  model:

volumes:
  postgres:
  garage:
  cache:
  models:
  no-files:
