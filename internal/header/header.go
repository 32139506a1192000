// Package header reads what a response's headers say about rate limits. Whatever is malformed
// counts as absent. Reading well-formed headers allocates nothing, which is why the structured
// fields are scanned here and not by a general parser.
package header

import (
	"cmp"
	"net/http"
	"strings"
	"time"

	"github.com/throttle/throttle/internal/limit"
)

// MaxQuotas is the most quotas that are read from one reply.
const MaxQuotas = 8

const (
	maxLines   = 32  // of one header
	maxMembers = 32  // of one list
	maxLabel   = 128 // bytes in the name of a policy, resource or bucket
	maxCount   = 1e15
)

// A Quota is one allowance, as one reply describes it.
type Quota struct {
	Name      Name
	Limit     float64 // or Unknown
	Remaining float64
	Reset     Moment
	Window    time.Duration // or 0
	Weighted  bool          // it counts tokens, points or bytes, not requests
	Refill    float64       // units that return each second, if that is stated

	used    float64
	ignored bool
}

// A Reading is what one reply's headers say.
type Reading struct {
	RetryAfter  Moment
	Label       string // the provider's name for the quota that the request drew on
	Date        string // unparsed, since it is seldom needed and seldom changes
	ShouldRetry string // "true", "false" or ""

	quotas [MaxQuotas]Quota
	count  int
}

// Quotas returns the quotas whose remaining count is known.
func (r *Reading) Quotas() []Quota { return r.quotas[:r.count] }

// Spent reports whether some quota has nothing left.
func (r *Reading) Spent() bool {
	for i := range r.Quotas() {
		if r.quotas[i].Remaining < 1 {
			return true
		}
	}
	return false
}

// low reports whether some quota may be near enough to its end to hold requests back.
func (r *Reading) low() bool {
	for i := range r.Quotas() {
		if q := &r.quotas[i]; q.Limit < 1 || q.Remaining < q.Limit/2+1 {
			return true
		}
	}
	return false
}

// Add appends a quota that was found elsewhere than in headers.
func (r *Reading) Add(q Quota) {
	if r.count < MaxQuotas {
		r.quotas[r.count] = q
		r.count++
	}
}

// Read is [Reader.Read] for a response whose host is not remembered.
func (r *Reading) Read(h http.Header, failure bool) { new(Reader).Read(r, h, failure) }

// read takes in the headers of a layout, and reports whether h has them all.
func (r *Reading) read(h http.Header, l layout) (complete bool) {
	r.RetryAfter, r.Label, r.Date, r.ShouldRetry, r.count = Moment{}, "", "", "", 0
	if len(l) == 0 {
		return true
	}
	var q *Quota
	for i := range l {
		s := &l[i]
		lines := h[s.key]
		if len(lines) == 0 {
			return false
		}
		if n, plain := digits(lines[0]); plain && len(lines) == 1 && s.field <= fieldReset { // nearly always
			if q == nil || !s.sameQuota {
				q = r.quota(s.name)
			}
			q.setNumber(s.field, n)
		} else {
			r.readField(s.field, s.name, lines)
			q = nil
		}
	}
	if r.tidy() {
		r.Date = first(h["Date"])
	}
	return true
}

// cached reports whether a response is a stored copy, whose counts are out of date.
func cached(h http.Header) bool {
	age := h["Age"]
	return age != nil && number(first(age)) > 0 || h["X-From-Cache"] != nil
}

func first(lines []string) string {
	if len(lines) == 0 {
		return ""
	}
	return lines[0]
}

// ReadAdvice reads whether and when the provider wants a request repeated.
func (r *Reading) ReadAdvice(h http.Header) {
	r.Date = first(h["Date"])
	r.ShouldRetry = strings.ToLower(strings.TrimSpace(cmp.Or(h.Get("X-Should-Retry"), h.Get("Stripe-Should-Retry"))))
	for _, key := range [...]string{"Retry-After-Ms", "X-Ms-Retry-After-Ms", "X-Amz-Retry-After"} {
		if ms := number(h.Get(key)); ms >= 0 {
			r.RetryAfter = After(limit.Seconds(ms / 1e3))
			return
		}
	}
	for _, line := range usable(h["Retry-After"]) {
		m := ParseMoment(line)
		if !m.Stated() { // a proxy may have joined repeated lines
			head, _ := cut(line, ',')
			m = ParseMoment(head)
		}
		if m.Absolute && number(line) >= 0 && m.Value < time.Duration(time.Now().UnixNano())-365*24*time.Hour {
			m = After(m.Value) // not a Unix time after all, but a huge number of seconds
		}
		if m.Stated() && m.Value >= r.RetryAfter.Value {
			r.RetryAfter = m
		}
	}
}

func usable(lines []string) []string { return lines[:min(len(lines), maxLines)] }

func (r *Reading) readField(field field, name Name, lines []string) {
	for _, line := range usable(lines) {
		if len(line) > maxValueBytes {
			continue
		}
		switch field {
		case fieldLabel:
			r.Label = strings.TrimSpace(line[:min(len(line), maxLabel)])
		case fieldPolicy:
			r.readPolicies(line)
		case fieldCombined:
			r.readCombined(name, line)
		case fieldUsedOfSize:
			if used, size, ok := strings.Cut(line, "/"); ok {
				q := r.quota(name)
				q.used, q.Limit = number(used), number(size)
			}
		default:
			name.Index = r.readList(field, name, line)
		}
	}
}

// readList reads one line of a header whose members each belong to another quota, and returns
// the index of the next member.
func (r *Reading) readList(field field, name Name, line string) int {
	if field == fieldReset && strings.Contains(line, " GMT") { // its comma separates nothing
		r.quota(name).set(field, line)
		return name.Index + 1
	}
	for ; line != "" && name.Index < MaxQuotas; name.Index++ {
		var member string
		member, line = cut(line, ',')
		value, params := cut(member, ';')
		if name.Index > 0 && params != "" { // the early drafts list policies after the limit in force
			name.Index--
			if q := r.quota(Name{Family: name.Family, Unit: name.Unit}); q.Limit == number(value) {
				q.setParams(params)
			}
			continue
		}
		q := r.quota(name)
		q.set(field, value)
		q.setParams(params)
	}
	return name.Index
}

// readCombined reads `"name";r=7;t=30`, `limit=100, remaining=7, reset=30` or a bare limit.
func (r *Reading) readCombined(name Name, line string) {
	for i := 0; line != "" && i < maxMembers; i++ {
		var member string
		member, line = cut(line, ',')
		item, params := cut(member, ';')
		if key, _ := cut(item, '='); len(key) < len(item) {
			r.quota(name).setParams(member)
		} else if params != "" && len(item) <= maxLabel {
			r.quota(Name{Family: name.Family, Unit: unquote(item)}).setParams(params)
		} else if number(item) >= 0 {
			r.quota(name).set(fieldLimit, item)
		}
	}
}

// readPolicies joins each policy to its quota, by name or, in the older drafts, by size.
func (r *Reading) readPolicies(line string) {
	for i := 0; line != "" && i < maxMembers; i++ {
		var member string
		member, line = cut(line, ',')
		item, params := cut(member, ';')
		size, _ := digits(strings.TrimSpace(item))
		name := unquote(item)
		for j := range r.Quotas() {
			if q := &r.quotas[j]; q.Name.Unit == name || size > 0 && q.Limit == float64(size) {
				q.setPolicy(params)
			}
		}
	}
}

// quota finds or adds a quota. When there is no room, the one with most left makes way.
func (r *Reading) quota(name Name) *Quota {
	roomiest := 0
	for i := range r.Quotas() {
		if r.quotas[i].Name == name {
			return &r.quotas[i]
		}
		if r.quotas[i].Remaining > r.quotas[roomiest].Remaining {
			roomiest = i
		}
	}
	if r.count < MaxQuotas {
		roomiest = r.count
		r.count++
	}
	q := &r.quotas[roomiest]
	*q = Quota{Name: name, Limit: Unknown, Remaining: Unknown, used: Unknown}
	if name.Unit != "" {
		q.Window, q.Weighted = name.window(), name.weighted()
	}
	return q
}

// setNumber is set for a count or a reset that is a whole number.
func (q *Quota) setNumber(field field, n int64) {
	switch field {
	case fieldLimit:
		q.Limit = float64(n)
	case fieldRemaining:
		q.Remaining = float64(n)
	case fieldUsed:
		q.used = float64(n)
	default:
		q.Reset = wholeMoment(n)
	}
}

func (q *Quota) set(field field, value string) {
	switch field {
	case fieldLimit:
		q.Limit = number(value)
	case fieldRemaining:
		q.Remaining = number(value)
	case fieldUsed:
		q.used = number(value)
	case fieldInterval:
		q.Window = limit.Seconds(max(0, number(value)) / 1e3)
	case fieldReset:
		if !q.Reset.Stated() {
			q.Reset = ParseMoment(value)
		}
	case fieldResetAfter:
		if m := ParseMoment(value); m.Stated() {
			q.Reset = m
		}
	}
}

func (q *Quota) setParams(params string) {
	for params != "" {
		var param string
		param, params = cut(params, ';')
		key, value := cut(param, '=')
		switch strings.TrimSpace(key) {
		case "r", "a", "remaining":
			q.set(fieldRemaining, value)
		case "t", "reset", "resets":
			q.set(fieldReset, value)
		case "q", "limit", "total":
			q.set(fieldLimit, value)
		case "w", "window":
			q.Window = limit.Seconds(max(0, number(value)))
		case "qu":
			unit := unquote(value)
			q.ignored, q.Weighted = unit == "concurrent-requests", unit != "requests"
		}
	}
}

// setPolicy takes a policy's size, window and unit, and never a count from it.
func (q *Quota) setPolicy(params string) {
	remaining, reset := q.Remaining, q.Reset
	q.setParams(params)
	q.Remaining, q.Reset = remaining, reset
}

// tidy drops the quotas that say nothing, and those that repeat another. It reports whether a
// reset is by the provider's clock.
func (r *Reading) tidy() (dated bool) {
	kept := 0
	for i := range r.Quotas() {
		q := &r.quotas[i]
		if q.Remaining == Unknown && q.Limit > 0 && q.used >= 0 {
			q.Remaining = max(0, q.Limit-q.used)
		}
		if q.Remaining == Unknown || q.Limit == 0 || q.ignored { // a limit of 0 means none
			continue
		}
		q.Limit, q.Remaining = min(q.Limit, maxCount), min(q.Remaining, maxCount)
		dated = dated || q.Reset.Absolute
		if kept == 0 || !r.mergeInto(kept, q) {
			if kept != i {
				r.quotas[kept] = *q
			}
			kept++
		}
	}
	r.count = kept
	return dated
}

// mergeInto folds q into one of the first n quotas if that is q in another spelling, as when Kong
// reports its nearest window a second time, with a reset.
func (r *Reading) mergeInto(n int, q *Quota) bool {
	for i := range n {
		twin := &r.quotas[i]
		if twin.Name.Family == q.Name.Family && twin.Name.Unit != "" && q.Name.Unit != "" ||
			twin.Name.Index != q.Name.Index || twin.Limit != q.Limit || twin.Remaining != q.Remaining {
			continue
		}
		if twin.Name.Unit == "" { // keep the name that says more
			*twin, *q = *q, *twin
		}
		if !twin.Reset.Stated() {
			twin.Reset = q.Reset
		}
		twin.Window = max(twin.Window, q.Window)
		return true
	}
	return false
}
