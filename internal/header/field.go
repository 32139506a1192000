package header

import (
	"strings"

	"github.com/throttle/throttle/internal/limit"
)

// This file reads the value of one header into the quotas that it describes.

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
