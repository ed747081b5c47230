package redisdb

import (
	"cmp"
	"errors"
	"fmt"
	"net/url"
	"strings"
	"sync"
	"time"

	"github.com/redis/go-redis/v9"
	"github.com/redis/go-redis/v9/logging"
	"github.com/redis/go-redis/v9/maintnotifications"

	"github.com/drover-fleet/drover/internal/trust"
)

// timeout leaves room for another attempt before a lease runs out.
const timeout = 3 * time.Second

const caParameter = "ca_file"

// The library would write each failed dial to standard error, and callers report those themselves.
var silence = sync.OnceFunc(logging.Disable)

// Parse reads a Redis URL. Its errors hold no part of a password.
func Parse(address string) (*redis.Options, error) {
	const form = "a Redis URL is redis://[USER:PASSWORD@]HOST[:PORT][/DB], or rediss:// for TLS"
	u, err := url.Parse(address)
	if err != nil || u.Scheme != "unix" && (u.Host == "" || strings.Contains(u.Path+u.RawQuery+u.Fragment, "@")) {
		// A password with a / or # in it spills into the parts that an error would quote.
		return nil, errors.New(form + ", with any punctuation in the password percent-encoded")
	}
	query := u.Query()
	caFile := query.Get(caParameter)
	query.Del(caParameter)
	u.RawQuery = query.Encode()
	options, err := redis.ParseURL(u.String())
	if err != nil {
		return nil, fmt.Errorf("%s: %s", strings.TrimPrefix(err.Error(), "redis: "), form)
	}
	switch {
	case caFile == "":
	case options.TLSConfig == nil:
		err = errors.New("a CA file needs a rediss:// URL")
	default:
		options.TLSConfig.RootCAs, err = trust.Pool(caFile)
	}
	return options, err
}

// WithCA returns a URL by which [Parse] trusts only the authorities in a file.
func WithCA(address, file string) string {
	u, err := url.Parse(address)
	if err != nil || address == "" || file == "" {
		return address
	}
	query := u.Query()
	query.Set(caParameter, file)
	u.RawQuery = query.Encode()
	return u.String()
}

// Open returns a client that connects when it is first used and fails quickly,
// since its callers have their own schedules for trying again.
func Open(address string) (*redis.Client, error) {
	options, err := Parse(address)
	if err != nil {
		return nil, err
	}
	silence()
	options.DialTimeout = cmp.Or(options.DialTimeout, timeout)
	options.ReadTimeout = cmp.Or(options.ReadTimeout, timeout)
	options.MaxRetries = cmp.Or(options.MaxRetries, -1)
	options.DialerRetries = 1
	options.ContextTimeoutEnabled = true
	options.MaintNotificationsConfig = &maintnotifications.Config{Mode: maintnotifications.ModeDisabled}
	return redis.NewClient(options), nil
}

// Explain says which Redis an error came from, and whether it answered at all.
func Explain(client *redis.Client, err error) error {
	if err == nil {
		return nil
	}
	what := "cannot be reached"
	if _, answered := errors.AsType[redis.Error](err); answered {
		what = "refuses"
	}
	return fmt.Errorf("%s at %s %s: %w", "Redis", client.Options().Addr, what, err)
}
