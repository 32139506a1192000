package header

import (
	"net/http"
	"slices"
	"strings"
	"sync/atomic"
)

// A Reader reads one host's responses, from any number of goroutines. Its zero value is ready.
//
// Walking a header map and classifying each name costs more than all the rest of a request. So a
// Reader remembers which names mattered, and looks up only those for as long as responses have all
// of them and as many headers as before.
type Reader struct {
	layout  atomic.Pointer[layout]
	headers atomic.Int64
}

// A layout lists the headers that describe quotas, in order of name. It never changes.
type layout []source

type source struct {
	key       string
	field     field
	name      Name
	sameQuota bool // as the source before it
}

// maxSources bounds the headers that are read from one response.
const maxSources = 64

// Read replaces r with what h says. Only a failure is searched for advice on retrying.
func (rd *Reader) Read(r *Reading, h http.Header, failure bool) {
	known := rd.layout.Load()
	if failure || known == nil || int64(len(h)) != rd.headers.Load() || !r.read(h, *known) || r.low() && (r.Spent() || cached(h)) {
		rd.readAfresh(r, h, known)
	}
	if failure {
		r.ReadAdvice(h)
	}
}

func (rd *Reader) readAfresh(r *Reading, h http.Header, known *layout) {
	found := scan(make(layout, 0, 8), h)
	if len(found) > 0 && cached(h) {
		found = nil
	}
	if r.read(h, found); len(found) > 0 {
		rd.remember(known, found, len(h))
	}
}

func (rd *Reader) remember(known *layout, found layout, headers int) {
	if known == nil || !slices.Equal(*known, found) {
		kept := slices.Clone(found)
		rd.layout.Store(&kept)
	}
	rd.headers.Store(int64(headers))
}

func scan(found layout, h http.Header) layout {
	for key := range h {
		if len(key) < len("Ratelimit") || len(key) > maxLabel || len(found) == maxSources || !strings.Contains(key, "imit") {
			continue
		}
		if field, name := classify(key); field != unrelated {
			found = append(found, source{key: key, field: field, name: name})
		}
	}
	if len(found) < 2 {
		return found
	}
	// Policies come last, since they are joined to the quotas that the others describe.
	slices.SortFunc(found, func(a, b source) int {
		if late := a.field == fieldPolicy; late != (b.field == fieldPolicy) {
			return int(a.field) - int(b.field)
		}
		return strings.Compare(a.key, b.key)
	})
	for i := 1; i < len(found); i++ {
		found[i].sameQuota = found[i].name == found[i-1].name
	}
	return found
}
