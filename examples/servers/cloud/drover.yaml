# A server at Hetzner Cloud, through its hcloud CLI and jq.
app: cloud
resources:
  web-1:
    script:
      create: server.sh
      observe: server.sh
      update: server.sh
      destroy: server.sh
      replace_on: [IMAGE, LOCATION, TYPE]
    env: {IMAGE: debian-12, LOCATION: fsn1, TYPE: cx23, TEAM: shop}
    secrets: {HCLOUD_TOKEN: {env: HCLOUD_TOKEN}}
    hosts: [control]    # has hcloud, jq and the token
    protected: true     # replaced or removed only with --only web-1
