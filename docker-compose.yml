# `docker compose up` prints the command for a link that makes you the first admin. See docs/deployment.md.
name: paddock

x-confined: &confined
  read_only: true
  cap_drop: [ALL]
  security_opt: [no-new-privileges:true]

x-paddock: &paddock
  <<: *confined
  build: .
  tmpfs: [/tmp]
  volumes: [data:/var/lib/paddock]
  env_file:
    - { path: paddock.env, required: false }
  environment: &settings
    PADDOCK_PUBLIC_URL: ${PADDOCK_PUBLIC_URL:-http://127.0.0.1:${PORT:-8080}}
    PORT: '8080'

x-server: &server
  <<: *paddock
  restart: unless-stopped
  stop_grace_period: 30s
  networks: [default, stores]
  depends_on:
    postgres: { condition: service_healthy }
    redis: { condition: service_healthy }

x-check: &check
  interval: 3s
  timeout: 5s
  retries: 5
  start_period: 2m

services:
  # Generates the keys and passwords that are not there yet, and exits.
  secrets:
    <<: *paddock
    command: [compose, secrets, /var/lib/paddock-passwords, /var/lib/paddock-token]
    network_mode: none
    volumes:
      - data:/var/lib/paddock
      - passwords:/var/lib/paddock-passwords
      - runner-token:/var/lib/paddock-token

  postgres:
    <<: *confined
    image: postgres:17-bookworm
    user: '999:999'
    restart: unless-stopped
    stop_grace_period: 1m
    shm_size: 256m
    # A failed statement can hold a tenant's text, so none is logged.
    command: [postgres, -c, max_connections=300, -c, log_min_error_statement=panic, -c, log_error_verbosity=terse]
    environment:
      POSTGRES_USER: paddock
      POSTGRES_PASSWORD_FILE: /run/passwords/postgres
    networks: [stores]
    tmpfs: [/tmp, /run/postgresql:mode=1777]
    volumes:
      - postgres:/var/lib/postgresql/data
      - passwords:/run/passwords:ro
    healthcheck:
      <<: *check
      test: [CMD, pg_isready, --host=127.0.0.1, --username=paddock]
    depends_on:
      secrets: { condition: service_completed_successfully }

  # It saves nothing, since all that it holds can be rebuilt from Postgres.
  redis:
    <<: *confined
    image: redis:7-bookworm
    user: '999:999'
    restart: unless-stopped
    command: [redis-server, /run/passwords/redis.conf, --bind, 0.0.0.0, --save, '', --maxmemory-policy, noeviction]
    networks: [stores]
    volumes: [passwords:/run/passwords:ro]
    healthcheck:
      <<: *check
      test: [CMD-SHELL, 'redis-cli -h 127.0.0.1 ping | grep -q NOAUTH']
    depends_on:
      secrets: { condition: service_completed_successfully }

  gateway:
    <<: *server
    command: [gateway]
    environment:
      <<: *settings
      PADDOCK_METRICS_PORT: '9090'
      # Workers reach the runner through this gateway.
      PADDOCK_INTERNAL_URL: http://gateway:8080
    # The store is this folder, unless paddock.env names a bucket: see docs/deployment.md#storage.
    volumes:
      - data:/var/lib/paddock
      - storage:/var/lib/paddock/storage
    networks: [default, stores, runners]
    ports: ['${PADDOCK_BIND:-127.0.0.1}:${PORT:-8080}:8080']
    healthcheck:
      <<: *check
      test: [CMD, curl, --fail, --silent, --noproxy, '*', 'http://127.0.0.1:8080/readyz']

  worker:
    <<: *server
    command: [worker]
    deploy:
      replicas: ${WORKERS:-2}
    environment:
      <<: *settings
      PADDOCK_WORKER_PORT: '8081'
    # It only reads its settings and the secret key in `data`. A large request waits for its approval in `held`.
    volumes: [data:/var/lib/paddock:ro, held:/var/tmp]
    healthcheck: &ready
      <<: *check
      test: [CMD, curl, --fail, --silent, --noproxy, '*', 'http://127.0.0.1:8081/readyz']

  # It runs tenants' code, so it gets neither paddock.env nor the data volume, and its network has only the gateway.
  runner:
    build: { context: ., target: runner }
    command: [runner]
    # It mounts each sandbox's system, makes its cgroup beneath the container's, and gives each tenant a uid.
    user: '0:0'
    privileged: true
    cgroup: private
    read_only: true
    hostname: runner
    restart: unless-stopped
    # This must stay over PADDOCK_RUNNER_DRAIN_SECONDS plus 10.
    stop_grace_period: 135s
    env_file:
      - { path: runner.env, required: false }
    environment:
      PADDOCK_URL: http://gateway:8080
      PADDOCK_RUNNER_PORT: '8081'
      PADDOCK_RUNNER_DRAIN_SECONDS: '120'
      PADDOCK_SANDBOX_RUNTIME: ${PADDOCK_SANDBOX_RUNTIME:-gvisor}
      PADDOCK_SANDBOX_ENFORCEMENT: ${PADDOCK_SANDBOX_ENFORCEMENT:-full}
    networks: [runners]
    tmpfs: [/tmp]
    volumes:
      - runner:/var/lib/paddock
      - workspaces:/var/lib/paddock/sandboxes
      - runner-token:/var/lib/paddock-token:ro
    healthcheck: *ready
    # So it stops before the servers that record how its commands ended.
    depends_on:
      gateway: { condition: service_healthy }
      worker: { condition: service_healthy }

  # Makes the first tenant if there is none, prints the way in, and exits.
  welcome:
    <<: *paddock
    command: [compose, welcome, 'http://gateway:8080']
    depends_on:
      runner: { condition: service_healthy }

networks:
  stores: { internal: true }
  runners: { internal: true }

volumes:
  data:
  held:
  passwords:
  postgres:
  runner:
  runner-token:
  storage:
  workspaces:
