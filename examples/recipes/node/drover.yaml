app: shop
resources:
  worker:
    command: npm start
    artifact: .
    env: {QUEUE_URL: "http://127.0.0.1:3000"}
