# A fleet on one machine; see docs/operating/compose.md.
#   deploy/passwords.sh
#   echo ANTHROPIC_API_KEY=… >>.env
#   docker compose up --detach --build
name: retinue

x-service: &service
  restart: unless-stopped
  logging: {driver: local} # It rotates, unlike the default.

x-health: &health
  interval: 5s
  timeout: 10s
  retries: 5
  start_period: 2m

x-temporal-job: &temporal-job
  image: temporalio/admin-tools:1.31.0
  restart: on-failure:5

x-retinue: &retinue
  <<: *service
  build: .
  init: true
  cap_drop: [ALL]
  env_file:
    - {path: .env, required: false}
  environment:
    DATABASE_URL: postgresql://retinue:${RETINUE_DB_PASSWORD:?run deploy/passwords.sh}@postgres/retinue
    RETINUE_API_TOKEN: ${RETINUE_API_TOKEN:?run deploy/passwords.sh}
    # In .env too, and none of Retinue's business.
    POSTGRES_PASSWORD: ""
    TEMPORAL_DB_PASSWORD: ""
  depends_on:
    postgres: {condition: service_healthy}
    temporal-namespace: {condition: service_completed_successfully}

services:
  postgres:
    <<: *service
    image: postgres:17
    user: postgres
    # Each of Temporal's four services has pools of its own.
    command: [postgres, -c, max_connections=400]
    shm_size: 256mb
    environment:
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:?run deploy/passwords.sh}
      TEMPORAL_DB_PASSWORD: ${TEMPORAL_DB_PASSWORD:?run deploy/passwords.sh}
      RETINUE_DB_PASSWORD: ${RETINUE_DB_PASSWORD:?run deploy/passwords.sh}
    volumes:
      - postgres:/var/lib/postgresql/data
      - ./deploy/databases.sql:/docker-entrypoint-initdb.d/databases.sql:ro
    healthcheck:
      <<: *health
      # Over TCP, which stays closed until the databases are made.
      test: [CMD, pg_isready, --host=127.0.0.1]

  temporal-schema:
    <<: *temporal-job
    command: [sh, /temporal-schema.sh]
    environment:
      SQL_PLUGIN: postgres12
      SQL_HOST: postgres
      SQL_PORT: 5432
      SQL_USER: temporal
      SQL_PASSWORD: ${TEMPORAL_DB_PASSWORD:?run deploy/passwords.sh}
    volumes:
      - ./deploy/temporal-schema.sh:/temporal-schema.sh:ro
    depends_on:
      postgres: {condition: service_healthy}

  temporal:
    <<: *service
    image: temporalio/server:1.31.0
    environment:
      DB: postgres12
      DB_PORT: 5432
      POSTGRES_SEEDS: postgres
      POSTGRES_USER: temporal
      POSTGRES_PWD: ${TEMPORAL_DB_PASSWORD:?run deploy/passwords.sh}
      BIND_ON_IP: 0.0.0.0
      NUM_HISTORY_SHARDS: 512 # Fixed for good at the first start.
      DYNAMIC_CONFIG_FILE_PATH: /etc/temporal/dynamic.yml
      LOG_LEVEL: warn
      TEMPORAL_VERSION_CHECK_DISABLED: 1
    volumes:
      - ./deploy/temporal-dynamic.yml:/etc/temporal/dynamic.yml:ro
    depends_on:
      temporal-schema: {condition: service_completed_successfully}
    healthcheck:
      <<: *health
      test: [CMD, nc, -z, 127.0.0.1, "7233"]

  temporal-namespace:
    <<: *temporal-job
    command: [sh, /temporal-namespace.sh]
    environment:
      TEMPORAL_ADDRESS: temporal:7233
    volumes:
      - ./deploy/temporal-namespace.sh:/temporal-namespace.sh:ro
    depends_on:
      temporal: {condition: service_healthy}

  temporal-ui:
    <<: *service
    image: temporalio/ui:2.49.1
    environment:
      TEMPORAL_ADDRESS: temporal:7233
      TEMPORAL_DEFAULT_NAMESPACE: retinue
      TEMPORAL_NOTIFY_ON_NEW_VERSION: "false"
    ports: ["127.0.0.1:8233:8080"]
    depends_on:
      temporal-namespace: {condition: service_completed_successfully}
    healthcheck:
      <<: *health
      test: [CMD, nc, -z, 127.0.0.1, "8080"]

  api:
    <<: *retinue
    command: [api, --host, 0.0.0.0]
    security_opt: [no-new-privileges:true]
    ports: ["127.0.0.1:${API_PORTS:-7470}:7470"]
    volumes:
      - ./deploy/home:/home/retinue/shared:ro
    healthcheck:
      <<: *health
      test: [CMD, curl, --fail, --silent, --noproxy, "*", "http://127.0.0.1:7470/healthz"]

  worker:
    <<: *retinue
    command: [worker]
    deploy:
      replicas: ${WORKERS:-2}
    stop_grace_period: 60s # Longer than `worker.drainSeconds`.
    # The sandbox makes a user namespace, mounts in it, and mounts a new /proc. Each default forbids one of these.
    security_opt: [seccomp=unconfined, apparmor=unconfined, systempaths=unconfined, no-new-privileges:true]
    volumes:
      - ./deploy/home:/home/retinue/shared:ro
      - workers:/home/retinue/workers
    healthcheck:
      <<: *health
      test: [CMD, curl, --fail, --silent, --noproxy, "*", --output, /dev/null, "http://127.0.0.1:9464/metrics"]

volumes:
  postgres:
  workers:
