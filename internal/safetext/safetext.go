// Package safetext prepares text from users and providers for labels, logs and pages.
// Escaping is left to each format's encoder.
package safetext

import (
	"net/url"
	"regexp"
	"strings"
	"unicode/utf8"
)

const (
	maxName  = 300 // holds any DNS name with a port and a hash
	maxError = 1000
)

// Name returns s as valid UTF-8 of at most 300 bytes. It allocates only if it has to change s.
func Name(s string) string { return clip(s, maxName) }

// urls matches a URL in quotes, where it may hold spaces, or else a bare one.
var urls = regexp.MustCompile(`"[a-zA-Z][a-zA-Z0-9+.-]*://(?:[^"\\]|\\.)*"|[a-zA-Z][a-zA-Z0-9+.-]*://\S+`)

// Error returns err's text with each URL cut down to its scheme and host, since the errors of
// net/http quote paths and query strings.
func Error(err error) string {
	return clip(urls.ReplaceAllStringFunc(err.Error(), origin), maxError)
}

func origin(match string) string {
	u, err := url.Parse(strings.Trim(match, `"`))
	if err != nil {
		return "(URL)"
	}
	return u.Scheme + "://" + u.Host
}

func clip(s string, size int) string {
	const ellipsis = "…"
	if s = strings.ToValidUTF8(s, "\uFFFD"); len(s) <= size {
		return s
	}
	end := size - len(ellipsis)
	for !utf8.RuneStart(s[end]) {
		end--
	}
	return s[:end] + ellipsis
}
