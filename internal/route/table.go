package route

import "strings"

// maxRoutes bounds the prefixes that are remembered for one host.
const maxRoutes = 2048

// A Table remembers which quota each route of a host draws on. It generalises, because not every id
// can be told from a word: once two branches of a prefix agree, new branches are taken to as well.
type Table struct {
	// Two generations bound memory and keep what is in use.
	recent, earlier map[uint64]branch
}

type branch struct {
	quota string
	child uint64 // the last child that drew on quota
	votes int8   // children that drew on quota, less those that did not
}

// Find returns the quota that a route draws on, if the route has itself been seen.
func (m *Table) Find(r *Route) (quota string, ok bool) {
	b, ok := m.get(r.ID())
	return b.quota, ok
}

// Infer returns the quota that a new route probably draws on, going by its nearest relatives.
func (m *Table) Infer(r *Route) (quota string, ok bool) {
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
func (m *Table) disputed(b branch) bool {
	root, _ := m.get(0)
	return b.quota != root.quota
}

// Learn records that a route drew on a quota.
func (m *Table) Learn(r *Route, quota string) {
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

func (m *Table) get(prefix uint64) (branch, bool) {
	b, ok := m.recent[prefix]
	if !ok {
		b, ok = m.earlier[prefix]
	}
	return b, ok
}

func (m *Table) put(prefix uint64, b branch) {
	if m.recent == nil || len(m.recent) >= maxRoutes/2 {
		m.recent, m.earlier = map[uint64]branch{}, m.recent
	}
	m.recent[prefix] = b
}
