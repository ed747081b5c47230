package manifest

import (
	"strings"
	"testing"
	"time"
)

func TestRoutesAreNormalised(t *testing.T) {
	for written, want := range map[string]Route{
		"/":                "/",
		"/api/":            "/api",
		"shop.example.com": "shop.example.com/",
		"Shop.Test./V1/é/": "shop.test/V1/é",
		"10.0.0.1/a:b":     "10.0.0.1/a:b",
	} {
		m := mustParse(t, api("ports: {http: {route: '"+written+"'}}"))
		wantSame(t, m.Resources["api"].Ports["http"], Port{Route: want, RouteHold: Duration(time.Minute)})
		checkRoundTrip(t, m)
	}
}

func TestNoHoldReadsBack(t *testing.T) {
	m := mustParse(t, api("ports: {http: {route: /, route_hold: 0s}}"))
	wantSame(t, m.Resources["api"].Ports["http"], Port{Route: "/"})
	checkRoundTrip(t, m)
}

func TestRouteFaults(t *testing.T) {
	const (
		form  = "want HOST/PREFIX or /PREFIX, such as shop.example.com/api, got "
		plain = "want a plain path as the prefix, with no spaces, %-escapes, // or dot segments, got "
	)
	for route, want := range map[string]string{
		"https://shop.test/":       "a route has no scheme; write HOST/PREFIX",
		"shop.test:8080/":          "a route has no port, since that is the gateway's; write HOST/PREFIX",
		"'*.shop.test'":            "a route has no wildcards: /PREFIX matches any host name, and every path below it",
		"/a?b=c":                   "a route has no query or fragment; write HOST/PREFIX",
		"''":                       form + `""`,
		"./a":                      form + `"./a"`,
		"a..test":                  form + `"a..test"`,
		"/a/../b":                  plain + `"/a/../b"`,
		"//shop.test":              plain + `"//shop.test"`,
		"/a%20b":                   plain + `"/a%20b"`,
		"[/a, /b]":                 "want text, got a list",
		strings.Repeat("/a", 1000): "2000 bytes are over the limit of 1,024 for a route",
	} {
		_, err := parseTexts(nil, api("ports:", "  http:", "    route: "+route, "    route_hold: 1s"))
		wantFaults(t, err, "a.yaml:7: resources.api.ports.http.route: "+want)
	}

	_, err := parseTexts(nil, api("ports: {http: {route_hold: 1s}}"))
	wantFaults(t, err, "a.yaml:5: resources.api.ports.http.route_hold: only for a port with a route")
	_, err = parseTexts(nil, api("ports: {http: {route: shop.test}}")+"  web: {command: x, ports: {a: {route: SHOP.test/}}}")
	wantFaults(t, err, `a.yaml:6: resources.web.ports.a.route: port "http" of "api" has this route too`)
}
