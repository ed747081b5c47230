name: shop
x-common: &common
  image: registry.example.com/shop:${TAG:-latest}
  env_file: app.env
  environment:
    DATABASE_URL: postgres://shop:${DB_PASSWORD}@db/shop
services:
  db:
    image: postgres:17
    restart: unless-stopped
    shm_size: 256m
    environment:
      - POSTGRES_USER=shop
      - POSTGRES_PASSWORD=${DB_PASSWORD}
    volumes: ["data:/var/lib/postgresql/data", "./init.sql:/docker-entrypoint-initdb.d/init.sql:ro"]
    healthcheck:
      test: pg_isready -U $$POSTGRES_USER
      interval: 5s
      retries: 5
      start_period: 10m
  cache:
    image: redis:7
    restart: always
    command: redis-server --requirepass Canary-cache-3
    healthcheck:
      test: [CMD, redis-cli, -a, Canary-cache-3, ping]
  migrate:
    <<: *common
    command: [shop, migrate]
    depends_on:
      db: {condition: service_healthy}
  web:
    <<: *common
    restart: on-failure
    user: "1000:1000"
    working_dir: /srv
    ports: ["8080:80", "9100"]
    secrets: [tls]
    stop_signal: SIGQUIT
    stop_grace_period: 1m30s
    ulimits: {memlock: -1, nofile: {soft: 1024, hard: 4096}}
    depends_on:
      cache: {condition: service_started}
      migrate: {condition: service_completed_successfully}
  worker:
    image: registry.example.com/worker:4
    entrypoint: [worker]
    command: [--queue, mail]
    environment: {RETRY: 1.10, VERBOSE: yes, MODE: 0755, SMTP_LOGIN: null}
    deploy:
      replicas: 3
      restart_policy: {condition: any}
      update_config: {parallelism: 2, order: stop-first}
      placement: {constraints: [node.labels.role == batch]}
      resources:
        limits: {cpus: "0.1", memory: 1G}
        reservations: {devices: [{driver: nvidia, count: 2, capabilities: [gpu]}]}
volumes:
  data:
secrets:
  tls: {file: /etc/shop/tls.pem}
