app: shop
resources:
  init:
    kind: job
    command: test -e data/PG_VERSION || /usr/lib/postgresql/15/bin/initdb -D data
    user: postgres
    volumes: ["db:./data"]
  db:
    command: /usr/lib/postgresql/15/bin/postgres -D data -k . -p ${PORT}
    user: postgres
    volumes: ["db:./data"]
    depends_on: [init]
    ports:
      sql: {port: 5432, checks: [{tcp: {}}]}
