# Two "servers", each a container on this machine that joins the fleet as a host.
app: servers
vars:
  image: drover:local   # has drover in its PATH: see deploy/Dockerfile
  fleet:                # the absolute path of the fleet's data folder
x-server: &server
  script:
    create: create.sh
    observe: observe.sh
    destroy: destroy.sh
    files: [common.sh]
  env:
    IMAGE: ${var.image}
    FLEET: ${var.fleet}
    ROLE: worker
resources:
  first: *server
  second: *server
