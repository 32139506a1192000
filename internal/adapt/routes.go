package adapt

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

// NewRoute returns the route of a request.
func NewRoute(method, path string) Route {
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

// maxRoutes bounds the prefixes that are remembered for one host.
const maxRoutes = 2048

// Routes remembers which quota each route of a host draws on. It generalises, because not every id
// can be told from a word: once two branches of a prefix agree, new branches are taken to as well.
type Routes struct {
	// Two generations bound memory and keep what is in use.
	recent, earlier map[uint64]branch
}

type branch struct {
	quota string
	child uint64 // the last child that drew on quota
	votes int8   // children that drew on quota, less those that did not
}

// Find returns the quota that a route draws on, if the route has itself been seen.
func (m *Routes) Find(r *Route) (quota string, ok bool) {
	b, ok := m.get(r.ID())
	return b.quota, ok
}

// Infer returns the quota that a new route probably draws on, going by its nearest relatives.
func (m *Routes) Infer(r *Route) (quota string, ok bool) {
	for i := r.length - 2; i >= 0; i-- {
		switch b, found := m.get(r.prefixes[i]); {
		case !found:
		case b.votes >= 2 || i == r.length-2:
			return b.quota, true
		case m.disputed(b):
			return "", false
		}
	}
	return "", false
}

// disputed reports whether what a prefix has shown differs from what the host as a whole has.
func (m *Routes) disputed(b branch) bool {
	root, _ := m.get(0)
	return b.quota != root.quota
}

// Learn records that a route drew on a quota.
func (m *Routes) Learn(r *Route, quota string) {
	quota = strings.Clone(quota)
	m.put(r.ID(), branch{quota: quota})
	for i := r.length - 2; i >= 0; i-- {
		b, found := m.get(r.prefixes[i])
		switch child := r.prefixes[i+1]; {
		case !found || b.quota != quota && b.votes <= 1:
			b = branch{quota, child, 1}
		case b.quota != quota:
			b.votes--
		case b.child != child:
			b.child, b.votes = child, min(b.votes+1, 8)
		}
		m.put(r.prefixes[i], b)
	}
}

func (m *Routes) get(prefix uint64) (branch, bool) {
	b, ok := m.recent[prefix]
	if !ok {
		b, ok = m.earlier[prefix]
	}
	return b, ok
}

func (m *Routes) put(prefix uint64, b branch) {
	if m.recent == nil || len(m.recent) >= maxRoutes/2 {
		m.recent, m.earlier = map[uint64]branch{}, m.recent
	}
	m.recent[prefix] = b
}
