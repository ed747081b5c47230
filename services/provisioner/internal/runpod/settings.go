package runpod

import (
	"cmp"
	"errors"
	"fmt"
	"net/netip"
	"net/url"
	"strings"

	"golang.org/x/net/http/httpguts"
)

// Where RunPod is, unless [Settings] says otherwise.
const (
	DefaultAPI         = "https://api.runpod.io/v2"
	DefaultQueueURL    = "https://api.runpod.ai/v2/{id}"
	DefaultBalancerURL = "https://{id}.api.runpod.ai"
)

// Settings say how a host reaches RunPod.
type Settings struct {
	// Key is the account's API key.
	Key string
	// API is the base URL of REST v2.
	API string
	// QueueURL and BalancerURL are where an endpoint takes its work, with {id}
	// standing for its id.
	QueueURL, BalancerURL string
}

// complete fills in the defaults, and refuses what would send the key astray.
func (s *Settings) complete() error {
	s.Key = strings.TrimSpace(s.Key)
	s.API = strings.TrimRight(cmp.Or(s.API, DefaultAPI), "/")
	s.QueueURL = strings.TrimRight(cmp.Or(s.QueueURL, DefaultQueueURL), "/")
	s.BalancerURL = strings.TrimRight(cmp.Or(s.BalancerURL, DefaultBalancerURL), "/")
	switch {
	case s.Key == "":
		return errors.New("the runpod driver needs an API key in DROVER_RUNPOD_KEY")
	case !httpguts.ValidHeaderFieldValue(s.Key):
		return errors.New("DROVER_RUNPOD_KEY holds a line break or a control character")
	}
	return errors.Join(
		checkURL("DROVER_RUNPOD_API", s.API),
		checkEndpointURL("DROVER_RUNPOD_QUEUE_URL", s.QueueURL),
		checkEndpointURL("DROVER_RUNPOD_BALANCER_URL", s.BalancerURL),
	)
}

func checkEndpointURL(name, text string) error {
	if !strings.Contains(text, "{id}") {
		return fmt.Errorf("%s needs {id} where an endpoint's id goes", name)
	}
	return checkURL(name, strings.ReplaceAll(text, "{id}", "id"))
}

// checkURL never quotes the URL, which may be the key in the wrong variable.
func checkURL(name, text string) error {
	u, err := url.Parse(text)
	if err != nil || u.Hostname() == "" || u.Scheme != "https" && u.Scheme != "http" || u.User != nil || strings.ContainsAny(text, "?#") {
		return fmt.Errorf("%s must be an https URL with no user and no query", name)
	}
	if ip, _ := netip.ParseAddr(u.Hostname()); u.Scheme == "http" && !ip.IsLoopback() && u.Hostname() != "localhost" {
		return fmt.Errorf("%s would send the API key in the clear: use https, or http on loopback", name)
	}
	return nil
}

// urlOf returns where an endpoint takes its work.
func (s *Settings) urlOf(id, endpointType string) string {
	if endpointType == typeBalancer {
		return strings.ReplaceAll(s.BalancerURL, "{id}", id)
	}
	return strings.ReplaceAll(s.QueueURL, "{id}", id)
}
