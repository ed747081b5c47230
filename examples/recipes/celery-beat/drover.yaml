app: shop
resources:
  beat:
    command: python3 -m celery -A tasks beat
    artifact: .
    env: {REDIS_URL: "redis://127.0.0.1:6379"}
