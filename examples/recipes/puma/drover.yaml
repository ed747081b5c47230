app: shop
resources:
  web:
    command: puma --bind tcp://127.0.0.1:${PORT} --workers 2
    artifact: .
    ports:
      http: {route: /, checks: [{http: {path: /}}]}
