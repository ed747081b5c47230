package probe

import (
	"maps"
	"slices"
	"strings"
	"time"

	"golang.org/x/sys/unix"

	"github.com/drover-fleet/drover/internal/host/secret"
	"github.com/drover-fleet/drover/internal/protocol"
)

// QuoterFor returns a quoter that masks the secrets of a target's run, the host's
// Redis URL among them, or withholds its answers if the secrets
// cannot be known. Values never cross NATS, so each service reads them for
// itself; reader is what to call that service.
func QuoterFor(target protocol.Target, redis, reader string) Quoter {
	secrets := target.Spec.Secrets
	values, err := secret.Resolve(secrets)
	if err != nil {
		return Quoter{Withhold: reader + " cannot read the instance's secrets to mask them"}
	}
	if target.Spec.Drain.Leases && HasPassword(redis) {
		values["DROVER_REDIS"] = redis
	}
	quoter := Quoter{Masker: secret.NewMasker(values)}
	// Looking after reading also catches a file that changed in between.
	for _, name := range slices.Sorted(maps.Keys(secrets)) {
		if file := secrets[name].File; file != "" && changedSince(file, target.StartedAt) {
			quoter.Withhold = "secret " + name + " has changed since the instance started, so its old value cannot be masked"
			break
		}
	}
	return quoter
}

// HasPassword reports whether a URL may hold a password, and so is a secret.
func HasPassword(url string) bool {
	return strings.Contains(url, "@") || strings.Contains(url, "password=")
}

// changedSince goes by the change time, which unlike the modification time is
// not carried along when an older file is moved or copied into place.
func changedSince(path string, t time.Time) bool {
	var stat unix.Stat_t
	return unix.Stat(path, &stat) != nil || time.Unix(stat.Ctim.Unix()).After(t)
}
