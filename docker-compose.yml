# Temporal on PostgreSQL, with a worker and the watcher for one cluster. See docs/deployment.md.
name: durable-teardown

x-teardown: &teardown
  build: .
  init: true
  restart: unless-stopped
  # Longer than worker.drainTimeout.
  stop_grace_period: 40s
  # It must be able to read the kubeconfig.
  user: ${TEARDOWN_UID:-1000}
  read_only: true
  tmpfs: [/tmp]
  cap_drop: [ALL]
  security_opt: ['no-new-privileges:true']
  extra_hosts: ['host.docker.internal:host-gateway']
  depends_on:
    temporal-namespace: { condition: service_completed_successfully }
  environment:
    KUBECONFIG: /etc/teardown/kubeconfig
    TEARDOWN_CONFIG: /etc/teardown/teardown.yaml
    TEARDOWN_UI_URL: http://localhost:8233
    TEMPORAL_ADDRESS: temporal:7233
    TEMPORAL_NAMESPACE: default
  volumes:
    # Never ~/.kube/config unasked: its current context could be any cluster.
    - type: bind
      source: ${TEARDOWN_KUBECONFIG:-./deploy/compose/kubeconfig}
      target: /etc/teardown/kubeconfig
      read_only: true
      bind: { create_host_path: false }
    - type: bind
      source: ${TEARDOWN_CONFIG:-./deploy/compose/teardown.yaml}
      target: /etc/teardown/teardown.yaml
      read_only: true
      bind: { create_host_path: false }
  healthcheck:
    test: [CMD, node, -e, "fetch('http://127.0.0.1:9090/readyz').then(({ ok }) => process.exit(ok ? 0 : 1))"]
    interval: 10s
    timeout: 5s
    start_period: 30s

x-temporal-job: &temporal-job
  image: temporalio/admin-tools:1.31.0
  restart: on-failure:5
  entrypoint: [/bin/sh]

services:
  postgres:
    image: postgres:16
    restart: unless-stopped
    environment:
      POSTGRES_USER: temporal
      POSTGRES_PASSWORD: &password ${POSTGRES_PASSWORD:-temporal}
    volumes: ['postgres:/var/lib/postgresql/data']
    healthcheck:
      # Over TCP, since the server that runs during the first start listens only on its socket.
      test: [CMD, pg_isready, --host=127.0.0.1, --username=temporal]
      interval: 3s
      retries: 40

  temporal-schema:
    <<: *temporal-job
    command: [/schema.sh]
    depends_on:
      postgres: { condition: service_healthy }
    environment:
      SQL_PLUGIN: postgres12
      SQL_HOST: postgres
      SQL_PORT: '5432'
      SQL_USER: temporal
      SQL_PASSWORD: *password
    volumes: ['./deploy/compose/schema.sh:/schema.sh:ro']

  temporal:
    image: temporalio/server:1.31.0
    restart: unless-stopped
    depends_on:
      temporal-schema: { condition: service_completed_successfully }
    environment:
      DB: postgres12
      DB_PORT: '5432'
      POSTGRES_SEEDS: postgres
      POSTGRES_USER: temporal
      POSTGRES_PWD: *password
      BIND_ON_IP: 0.0.0.0
      DYNAMIC_CONFIG_FILE_PATH: /etc/temporal/dynamic-config.yaml
    volumes: ['./deploy/compose/dynamic-config.yaml:/etc/temporal/dynamic-config.yaml:ro']
    # Temporal checks no credentials here, and whoever reaches it has the worker's rights.
    ports: ['127.0.0.1:7233:7233']
    healthcheck:
      test: [CMD, nc, -z, 127.0.0.1, '7233']
      interval: 3s
      retries: 40

  temporal-namespace:
    <<: *temporal-job
    command: [/namespace.sh]
    depends_on:
      temporal: { condition: service_healthy }
    environment:
      TEMPORAL_ADDRESS: temporal:7233
      TEMPORAL_NAMESPACE: default
      RETENTION: ${TEMPORAL_RETENTION:-720h}
    volumes: ['./deploy/compose/namespace.sh:/namespace.sh:ro']

  temporal-ui:
    image: temporalio/ui:2.49.1
    restart: unless-stopped
    depends_on:
      temporal: { condition: service_healthy }
    environment:
      TEMPORAL_ADDRESS: temporal:7233
    ports: ['127.0.0.1:8233:8080']
    healthcheck:
      test: [CMD, wget, -q, -O, /dev/null, 'http://127.0.0.1:8080/healthz']
      interval: 10s

  worker:
    <<: *teardown
    command: [worker, --health-host=0.0.0.0, --health-port=9090]
    # For TEARDOWN_WEBHOOK_URL and AWS keys.
    env_file: [{ path: deploy/compose/worker.env, required: false }]
    ports: ['127.0.0.1:9464:9090']

  watcher:
    <<: *teardown
    command: [watch, --health-host=0.0.0.0, --health-port=9090]
    ports: ['127.0.0.1:9465:9090']

volumes:
  postgres:
