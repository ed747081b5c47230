# Every field that works today.
app: shop
vars: {tag: 1.4.2, replicas: 3}
version: ${var.tag}

x-shop: &shop
  artifact: ./dist/shop.tar.gz
  secrets:
    DB_URL: {env: SHOP_DB_URL}
    TLS_KEY: {file: /etc/shop/key}

resources:
  migrate:
    <<: *shop
    kind: job
    command: [./shop, migrate]
    timeout: 20m
    depends_on: [cache]

  api:
    <<: *shop
    driver: process
    command: [./shop, serve, --port, "${PORT}", --ratio, 0.50]
    workdir: bin
    user: shop
    env:
      DEBUG: yes
      API: 1.10
      UMASK: 0755
      PASSWORD: pa$word
      GREETING: café
      ADMIN: ${PORT_ADMIN_UI}
    depends_on: [migrate, cache]
    hosts: {role: web}
    replicas: ${var.replicas}
    ports:
      http:
        route: Shop.Test/api/
        route_hold: 2m
        checks:
          - http: {path: /health, status: 200, contains: ok, tls: true, follow_redirects: true}
            interval: 2s
          - http: {method: post, path: /cart, headers: {Host: shop.test}, body: {sku: a1, count: 2}}
            continuous: false
          - websocket: {path: /live, send: ping, contains: pong}
      admin-ui:
        checks:
          - grpc: {service: admin}
            timeout: 1s
            failures: 5
            successes: 2
    startup_timeout: 90s
    drain:
      quiet: {http: {port: admin-ui, path: /quiet, body: {quiet: true}}, timeout: 2s}
      resume: {exec: {command: [./shop, resume, "${PORT_ADMIN_UI}"]}}
      busy: {metric: {names: ["shop:waiting", "shop:running"]}, interval: 250ms}
      deadline: 2h
      on_deadline: skip
    stop: {signal: sigint, grace: 30s}
    rollout: {order: start-first, batch: 25%, canary: 1, bake: 30s, promote: manual, cordon_after: 3}

  cache:
    version: 7.0
    command: exec ./redis-server --port ${PORT}
    artifact:
      url: https://files.test/redis-server
      sha256: 9f86d081884c7d659a2feaa0c55ad015a3bf4f1b2b0b822cd15d6c15b0f00a08
    hosts: [db-2, db-1]
    protected: true
    ports:
      redis:
        port: 6379
        checks:
          - tcp: {}
    checks:
      - exec:
          command: redis-cli -p ${PORT} ping

  worker:
    command: |
      cd /srv
      exec ./work "$HOME"
    replicas: each
    min_uptime: 10s
    restart: on-failure
    drain: {quiet: {signal: TSTP}, busy: {exec: {command: test ! -e job}}, leases: true}

rollout: {on_failure: keep, cordon: false, cordon_ttl: 10m}

verify:
  - name: checkout
    http: {resource: api, method: POST, path: /cart, body: {sku: a1}, status: 200, contains: total}
  - name: queue
    exec: {resource: worker, command: ./work --self-test}
    timeout: 2m
