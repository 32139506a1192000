package header

import (
	"cmp"
	"strings"
	"time"
)

// This file reads the value of one header into the quotas that it describes.

func (r *Reading) readHeader(s *subject, lines []string) {
	if !s.aboutQuota() {
		return
	}
	for _, line := range usable(lines) {
		switch _, plain := digits(line); {
		case len(line) > maxValueBytes:
		case s.field == fieldLabel:
			r.readLabel(s, line)
		case plain, s.field == fieldReset && beginsWithWeekday(line): // a date's comma separates nothing
			r.quota(s).set(s, line)
			s.Index++
		case !strings.ContainsAny(line, "0123456789"): // a remark, which must not take a quota's place
		case strings.Contains(line, "{"):
			r.readJSON(s, line)
		default:
			r.readMembers(s, line)
		}
	}
}

func beginsWithWeekday(line string) bool {
	weekday, _, found := strings.Cut(strings.TrimSpace(line), ",")
	return found && weekday != "" && 'A' <= weekday[0] && weekday[0] <= 'Z'
}

// readLabel takes only a plain name, since it is shown. A limiter's own key can hold a path, a token
// or an address.
func (r *Reading) readLabel(s *subject, line string) {
	if s.Unit == "" && !strings.ContainsAny(line, "/:=@") { // Bucket-Size is no name
		r.Label = max(r.Label, strings.TrimSpace(line[:min(len(line), maxLabel)]))
	}
}

// readMembers reads a list, in any of the forms that the IETF's drafts and providers give one.
func (r *Reading) readMembers(s *subject, line string) {
	for i := 0; line != "" && i < maxMembers; i++ {
		var member string
		member, line = cut(line, ',')
		item, params := cut(member, ';')
		switch {
		case s.field == fieldWhole && params != "" && !strings.Contains(item, "=") && number(item) < 0:
			r.readNamed(*s, unquote(item), params) // "burst";r=7;t=30
		case strings.Contains(item, "="): // limit=100, remaining=7
			r.quota(s).setParams(member, ';', '=')
			if params != "" { // limit=100;remaining=7 is a whole quota
				s.Index++
			}
		case s.Index > 0 && params != "": // the early drafts list policies after the limit in force
			r.readPolicy(item, params)
		default:
			r.readItem(*s, item).setParams(params, ';', '=')
			s.Index++
		}
	}
}

func (r *Reading) readNamed(s subject, name, params string) {
	if len(name) <= maxLabel {
		s.Unit, s.id = name, s.id+hash(name)
		r.quota(&s).setParams(params, ';', '=')
	}
}

// readItem reads one value, "32/40" for used of size, or "100:120" for so many in so many seconds.
func (r *Reading) readItem(s subject, item string) *Quota {
	if count, seconds, ok := strings.Cut(item, ":"); ok && s.field < fieldReset && span(seconds, 0) > 0 {
		item, s.window = count, span(seconds, 0)
		s.Index, s.id = 0, s.id+uint64(s.window)
	}
	q := r.quota(&s)
	// In a RateLimit, the same form is more likely a rate.
	if used, size, ok := strings.Cut(item, "/"); ok && (s.field == fieldUsed || s.field == fieldWhole && !s.rate) {
		q.used, q.Limit = number(used), number(size)
	} else {
		q.set(&s, item)
	}
	return q
}

// readJSON takes each innermost object for a quota.
func (r *Reading) readJSON(s *subject, line string) {
	for line != "" && s.Index < MaxQuotas {
		var object string
		object, line = cut(line, '}')
		if _, params, found := strings.CutLast(object, "{"); found {
			r.quota(s).setParams(params, ',', ':')
			s.Index++
		}
	}
}

func (r *Reading) readPolicies(lines []string) {
	for _, line := range usable(lines) {
		for i := 0; line != "" && i < maxMembers && len(line) <= maxValueBytes; i++ {
			var member string
			member, line = cut(line, ',')
			r.readPolicy(cut(member, ';'))
		}
	}
}

// readPolicy joins a policy to its quota, by name or, in the older drafts, by size. It takes a
// size, a window and a unit from it, and never a count.
func (r *Reading) readPolicy(item, params string) {
	name, size := unquote(item), number(item)
	for i := range r.Quotas() {
		if q := &r.quotas[i]; name != "" && q.Name.Unit == name || size > 0 && q.Limit == size {
			remaining, reset := q.Remaining, q.Reset
			q.setParams(params, ';', '=')
			q.Remaining, q.Reset = remaining, reset
		}
	}
}

// set stores one value. Headers come in no order, so where two state one field the choice must
// not depend on which came first.
func (q *Quota) set(s *subject, value string) {
	switch s.field {
	case fieldWhole, fieldLimit:
		q.Limit = least(q.Limit, number(value))
	case fieldRemaining:
		q.Remaining = least(q.Remaining, number(value))
		if q.Remaining == Unknown {
			q.overdrawn = isOverdraft(value)
		}
	case fieldUsed:
		q.used = max(q.used, number(value))
	case fieldWindow:
		q.Window = cmp.Or(span(value, s.scale), q.Window)
	case fieldRefill:
		q.Refill = max(0, min(number(value), maxCount))
	case fieldReset:
		if m := scaledMoment(value, s.scale); m.outranks(q.Reset) {
			q.Reset = m
		}
	}
}

// least returns the smaller of two counts, of which either may be Unknown.
func least(a, b float64) float64 {
	if a == Unknown || b != Unknown && b < a {
		return b
	}
	return a
}

// isOverdraft reports whether a count is negative. It is not if it is -1, which stands for none.
func isOverdraft(value string) bool {
	debt, negative := strings.CutPrefix(strings.TrimSpace(value), "-")
	return negative && number(debt) > 0 && number(debt) != 1
}

// span reads the length of a window, or returns 0.
func span(value string, scale time.Duration) time.Duration {
	if m := scaledMoment(value, scale); !m.Absolute {
		return m.Value
	}
	return 0
}

// setParams reads the parameters of a structured field, or the members of a JSON object.
func (q *Quota) setParams(params string, between, within byte) {
	for params != "" {
		var param string
		param, params = cut(params, between)
		key, value := cut(param, within)
		value = unquote(value)

		var s subject
		switch key = unquote(key); key {
		case "r", "a":
			s.field = fieldRemaining
		case "t":
			s.field = fieldReset
		case "q":
			s.field = fieldLimit
		case "w":
			s.field = fieldWindow
		case "qu":
			q.ignored, q.Weighted = value == "concurrent-requests", value != "requests"
		default:
			s.parse(key)
		}
		q.set(&s, value)
	}
}
