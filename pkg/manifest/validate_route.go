package manifest

import (
	"path"
	"regexp"
	"strings"
	"unicode"
)

const maxRouteLength = 1024

var validRouteHost = regexp.MustCompile(`^([a-z0-9_-]{1,63}(\.[a-z0-9_-]{1,63})*)?$`)

func (r *Route) decode(p *parser, n *node) {
	host, prefix := Route(p.text(n)).Split()
	if host = strings.ToLower(host); host != "." {
		host = strings.TrimSuffix(host, ".")
	}
	clean := path.Clean(prefix)
	switch {
	case strings.Contains(n.text, "://"):
		p.rejectf(n, "a route has no scheme; write HOST/PREFIX")
	case strings.Contains(n.text, "*"):
		p.rejectf(n, "a route has no wildcards: /PREFIX matches any host name, and every path below it")
	case strings.ContainsAny(n.text, "?#"):
		p.rejectf(n, "a route has no query or fragment; write HOST/PREFIX")
	case strings.Contains(host, ":"):
		p.rejectf(n, "a route has no port, since that is the gateway's; write HOST/PREFIX")
	case len(n.text) > maxRouteLength:
		p.rejectf(n, "%d bytes are over the limit of 1,024 for a route", len(n.text))
	case n.text == "" || !validRouteHost.MatchString(host):
		p.rejectf(n, "want HOST/PREFIX or /PREFIX, such as shop.example.com/api, got %s", n)
	case prefix != clean && prefix != clean+"/" || strings.ContainsFunc(prefix, notInPrefix):
		p.rejectf(n, "want a plain path as the prefix, with no spaces, %%-escapes, // or dot segments, got %s", n)
	default:
		*r = Route(host + clean)
	}
}

func notInPrefix(c rune) bool { return c == '%' || c == ' ' || !unicode.IsPrint(c) }

// checkRoutes makes sure that each route leads to one port.
func (p *parser) checkRoutes(all *node, resources map[string]Resource) {
	type owner struct{ resource, port string }
	owners := make(map[Route]owner)
	for resource, r := range byKey(resources) {
		for name, port := range byKey(r.Ports) {
			n := all.at(resource).at("ports").at(name)
			switch other, taken := owners[port.Route]; {
			case taken:
				p.faultf(n.at("route"), "port %.80q of %.80q has this route too", other.port, other.resource)
			case port.Route != "":
				owners[port.Route] = owner{resource, name}
			case n.at("route_hold").given() && !n.at("route").given():
				p.faultf(n.at("route_hold"), "only for a port with a route")
			}
		}
	}
}
