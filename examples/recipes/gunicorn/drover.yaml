app: shop
resources:
  web:
    command: gunicorn --bind 127.0.0.1:${PORT} --threads 8 wsgi:app
    artifact: .
    ports:
      http: {route: /, checks: [{http: {path: /}}]}
