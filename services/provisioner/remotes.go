package provisioner

import "github.com/drover-fleet/drover/services/provisioner/internal/remote"

// remoteOpeners holds the way to open each driver of things that live elsewhere.
var remoteOpeners = map[string]func(*host) (remote.Driver, error){}
