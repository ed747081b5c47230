app: shop
vars:
  version: 1.0.0
  broken: false
  patience: 1m
  binary: ../../bin/shop # go build -o bin/ ./examples/shop
version: ${var.version}

resources:
  migrate:
    kind: job
    artifact: ${var.binary}
    command: [./shop, migrate]

  web:
    artifact: ${var.binary}
    command: [./shop, serve]
    env:
      SHOP_VERSION: ${var.version}
      SHOP_BROKEN: ${var.broken}
    depends_on: [migrate]
    replicas: each
    ports:
      http:
        route: /
        checks:
          - http: {path: /health}
          - websocket: {path: /live, send: ping, contains: pong}
    startup_timeout: ${var.patience}
    stop: {grace: 1s} # counted from the end of its last request
