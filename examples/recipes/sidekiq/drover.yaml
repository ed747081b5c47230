app: shop
resources:
  worker:
    command: sidekiq -r ./jobs.rb
    artifact: .
    env: {REDIS_URL: "redis://127.0.0.1:6379"}
