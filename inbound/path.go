package inbound

import (
	"net/http"
	"net/url"
	"strings"
)

// ambiguous reports whether routers disagree on the path. /a/../b is /b to some and below /a/ to
// others, and /a%2Fb has one segment or two, so no one reading would catch every route.
func ambiguous(u *url.URL) bool {
	for segment := range strings.SplitSeq(u.Path, "/") {
		if segment == "." || segment == ".." {
			return true
		}
	}
	return strings.Contains(u.Path, "//") || strings.Contains(u.RawPath, "%2F") || strings.Contains(u.RawPath, "%2f")
}

// routePath returns the Path and RawPath that routes are matched against.
func (c *Config) routePath(method string, u *url.URL) (path, raw string) {
	path, raw = u.Path, u.RawPath
	// Many routers serve /login/ as /login. Dropping the slash loses no match, since a ServeMux
	// takes /tree for /tree/, except in a CONNECT.
	if len(path) > 1 && method != http.MethodConnect && (!c.AllowAnyPath || !ambiguous(u)) {
		path, raw = strings.TrimSuffix(path, "/"), ""
	}
	if c.IgnoreCase {
		path, raw = strings.ToLower(path), strings.ToLower(raw)
	}
	return path, raw
}
