app: shop
resources:
  redis:
    command: redis-server --bind 127.0.0.1 --port ${PORT} --dir data
    volumes: ["redis:./data"]
    ports:
      redis: {port: 6379, checks: [{tcp: {}}]}
