package inbound

import (
	"fmt"
	"math"
	"net/http"
	"strconv"
	"time"

	"github.com/throttle/throttle"
)

// advertise describes limits in the RateLimit and RateLimit-Policy fields of the IETF's draft 8 and
// later. It adds to what is there, which may be from an outer middleware.
func advertise(h http.Header, limits []throttle.Stats, now time.Time) {
	if len(limits) == 0 {
		return
	}
	policy, state := make(list, 0, 256), make(list, 0, 256)
	for len(limits) > 0 {
		rule, n := &limits[0], 1
		for n < len(limits) && limits[n].Name == rule.Name {
			n++
		}
		for i := 0; i < n && limits[i].Per > 0; i++ {
			l, suffix := &limits[i], ""
			if n > 1 {
				suffix = strconv.Itoa(i + 1)
			}
			// A policy's window is in whole seconds. Rounding up promises less than is allowed, never more.
			policy = policy.item(l.Name, suffix).param('q', l.Limit).param('w', math.Ceil(l.Per.Seconds()))
			state = state.item(l.Name, suffix).param('r', l.Remaining).param('t', float64(secondsUntil(l.Next, now)))
		}
		if rule.MaxInFlight > 0 {
			const suffix = "in-flight"
			policy = append(policy.item(rule.Name, suffix).param('q', float64(rule.MaxInFlight)), `;qu="concurrent-requests"`...)
			state = state.item(rule.Name, suffix).param('r', float64(rule.MaxInFlight-rule.InFlight))
		}
		limits = limits[n:]
	}
	h.Add("Ratelimit-Policy", string(policy))
	h.Add("Ratelimit", string(state))
}

// secondsUntil rounds up, so that a caller who waits that long is never early.
func secondsUntil(t, now time.Time) int64 {
	return int64(max(0, math.Ceil(t.Sub(now).Seconds())))
}

// A list is a list in a structured field (RFC 9651).
type list []byte

// item begins a member with the string "name#suffix", or "name" if there is no suffix. A string
// holds only printable ASCII, so other bytes are percent-encoded; with % and # encoded too,
// different policies never share a name.
func (l list) item(name, suffix string) list {
	if len(l) > 0 {
		l = append(l, ", "...)
	}
	l = append(l, '"')
	for _, c := range []byte(name) {
		switch {
		case c == '"' || c == '\\':
			l = append(l, '\\', c)
		case c < ' ' || c > '~' || c == '%' || c == '#':
			l = append(l, fmt.Sprintf("%%%02X", c)...)
		default:
			l = append(l, c)
		}
	}
	if suffix != "" {
		l = append(append(l, '#'), suffix...)
	}
	return append(l, '"')
}

// maxInteger is the largest that a structured field can hold.
const maxInteger = 999_999_999_999_999

func (l list) param(key byte, value float64) list {
	return strconv.AppendInt(append(l, ';', key, '='), int64(min(max(value, 0), maxInteger)), 10)
}
