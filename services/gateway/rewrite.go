package gateway

import (
	"net/http/httputil"
	"net/netip"
	"slices"
	"strings"
)

// trustedProxies are the peers that may say whom a request came from.
type trustedProxies []netip.Prefix

func (t trustedProxies) include(remoteAddr string) bool {
	peer, err := netip.ParseAddrPort(remoteAddr)
	addr := peer.Addr().Unmap().WithZone("")
	return err == nil && slices.ContainsFunc(t, func(p netip.Prefix) bool { return p.Contains(addr) })
}

// rewrite makes the request that a backend is sent, all but its address.
func (t trustedProxies) rewrite(r *httputil.ProxyRequest) {
	// The standard library would encode these anew where it finds them irregular.
	// An opaque path cannot hold a space, or begin with two slashes.
	r.Out.URL.RawQuery = r.In.URL.RawQuery
	if raw := r.In.URL.RawPath; !strings.HasPrefix(raw, "//") && !strings.Contains(raw, " ") {
		r.Out.URL.Opaque = raw
	}

	// After this upgrade a client's requests would reach the backend unrouted.
	if strings.Contains(strings.ToLower(r.Out.Header.Get("Upgrade")), "h2c") {
		r.Out.Header.Del("Upgrade")
		r.Out.Header.Del("Connection")
	}

	if !t.include(r.In.RemoteAddr) {
		for name := range r.Out.Header {
			if claimsOrigin(name) {
				delete(r.Out.Header, name)
			}
		}
		r.SetXForwarded()
		return
	}
	r.Out.Header["X-Forwarded-For"] = r.In.Header["X-Forwarded-For"]
	r.SetXForwarded()
	for _, name := range [...]string{"Forwarded", "X-Forwarded-Host", "X-Forwarded-Proto"} {
		if values, ok := r.In.Header[name]; ok {
			r.Out.Header[name] = values
		}
	}
}

// claimsOrigin reports whether a header says where a request came from. Servers
// in the manner of CGI read an underscore as a hyphen.
func claimsOrigin(name string) bool {
	const prefix = "X-Forwarded-"
	name = strings.ReplaceAll(name, "_", "-")
	return strings.EqualFold(name, "X-Real-IP") || len(name) > len(prefix) && strings.EqualFold(name[:len(prefix)], prefix)
}
