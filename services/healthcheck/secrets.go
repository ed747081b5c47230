package healthcheck

import (
	"maps"
	"slices"
	"time"

	"golang.org/x/sys/unix"

	"github.com/drover-fleet/drover/internal/probe"
	"github.com/drover-fleet/drover/internal/secret"
	"github.com/drover-fleet/drover/internal/wire"
)

// quoterFor returns a quoter that masks the secrets of a target's run, or
// withholds its answers if those cannot be known. Values never cross NATS, so
// the checker reads them for itself.
func quoterFor(target wire.Target) probe.Quoter {
	secrets := target.Spec.Secrets
	values, err := secret.Resolve(secrets)
	if err != nil {
		return probe.Quoter{Withhold: "the health checker cannot read the instance's secrets to mask them"}
	}
	quoter := probe.Quoter{Masker: secret.NewMasker(values)}
	// Looking after reading also catches a file that changed in between.
	for _, name := range slices.Sorted(maps.Keys(secrets)) {
		if file := secrets[name].File; file != "" && changedSince(file, target.StartedAt) {
			quoter.Withhold = "secret " + name + " has changed since the instance started, so its old value cannot be masked"
			break
		}
	}
	return quoter
}

// changedSince goes by the change time, which unlike the modification time is
// not carried along when an older file is moved or copied into place.
func changedSince(path string, t time.Time) bool {
	var stat unix.Stat_t
	return unix.Stat(path, &stat) != nil || time.Unix(stat.Ctim.Unix()).After(t)
}
