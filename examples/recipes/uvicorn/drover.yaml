app: shop
resources:
  web:
    command: uvicorn --port ${PORT} asgi:app
    artifact: .
    ports:
      http: {route: /, checks: [{http: {path: /}}]}
