app: shop
resources:
  worker:
    command: rq worker
    artifact: .
    env: {RQ_REDIS_URL: "redis://127.0.0.1:6379"}
