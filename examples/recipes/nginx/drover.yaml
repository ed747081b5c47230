app: shop
resources:
  proxy:
    command: nginx -p . -e stderr -c nginx.conf
    artifact: .
    ports:
      http: {port: 8080, checks: [{tcp: {}}]}
