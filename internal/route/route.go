// Package route groups requests by their method and path, ids aside. It keeps only hashes, since a
// path may hold a secret.
package route

import (
	"hash/maphash"
	"strings"
)

// maxDepth is how many segments of a path tell routes apart.
const maxDepth = 6

// A Route is a request's method and path with its ids left out, as hashes: one for each prefix of
// the path, from the empty one to the whole, and a last one with the method.
type Route struct {
	prefixes [maxDepth + 2]uint64
	length   int
}

var seed = maphash.MakeSeed()

// Hash returns a hash of s that holds for the life of the process.
func Hash(s string) uint64 { return maphash.String(seed, s) }

// Mix folds s into a hash.
func Mix(hash uint64, s string) uint64 { return (hash^hash>>29)*0x9e3779b97f4a7c15 + Hash(s) }

// Of returns the route of a request.
func Of(method, path string) Route {
	r := Route{length: 1}
	for path != "" && r.length <= maxDepth {
		var segment string
		if segment, path, _ = strings.Cut(path, "/"); segment != "" {
			r.extend(generalize(segment))
		}
	}
	r.extend(method)
	return r
}

// Template spells out the route of a request. It may still hold a secret.
func Template(method, path string) string {
	segments := strings.Split(path, "/")
	for i, segment := range segments {
		segments[i] = generalize(segment)
	}
	return method + " " + strings.Join(segments, "/")
}

func (r *Route) extend(s string) {
	r.prefixes[r.length] = Mix(r.prefixes[r.length-1], s)
	r.length++
}

// ID identifies the route.
func (r *Route) ID() uint64 { return r.prefixes[r.length-1] }

// Family identifies the first segment of the route's path.
func (r *Route) Family() uint64 { return r.prefixes[1] }

// generalize returns a segment of a path, or "*" if it looks like an id: it has a digit and is not
// a version, or it has a prefix and capitals as Stripe's ids do.
func generalize(segment string) string {
	var digit, capital, underscore bool
	for i := range len(segment) {
		c := segment[i]
		digit = digit || '0' <= c && c <= '9'
		capital = capital || 'A' <= c && c <= 'Z'
		underscore = underscore || c == '_'
	}
	if digit && (segment[0] != 'v' || len(segment) > 3) || capital && underscore {
		return "*"
	}
	return segment
}
