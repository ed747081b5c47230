package manifest

import "strings"

// A Route is HOST/PREFIX, or /PREFIX for any host name. In a parsed manifest the
// host is in lower case, and the prefix ends in a slash only if that is all of it.
type Route string

// Split returns the route's host name, which may be empty, and its path prefix.
func (r Route) Split() (host, prefix string) {
	host, path, _ := strings.Cut(string(r), "/")
	return host, "/" + path
}
