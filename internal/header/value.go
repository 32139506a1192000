package header

import (
	"math"
	"net/http"
	"strconv"
	"strings"
	"time"

	"github.com/throttle/throttle/internal/limit"
)

// Unknown stands for a count that is absent or unreadable.
const Unknown = -1

// maxValueBytes bounds the work spent on one header line. Longer lines count as absent.
const maxValueBytes = 2048

// A Moment is a time as a provider stated it. Its zero value means that none was.
type Moment struct {
	Value    time.Duration // from the reply, or from the Unix epoch if Absolute
	Grain    time.Duration // the unit to which it was rounded
	Absolute bool          // by the provider's clock
}

// Stated reports whether m holds a time.
func (m Moment) Stated() bool { return m.Grain > 0 }

// After returns the moment that comes exactly d after the reply.
func After(d time.Duration) Moment {
	return Moment{Value: min(d, limit.Longest), Grain: time.Millisecond}
}

// number reads a finite, non-negative decimal number, or returns Unknown.
func number(s string) float64 {
	if n, ok := digits(s); ok {
		return float64(n)
	}
	if s = strings.TrimSpace(s); s == "" || strings.ContainsFunc(s, notDecimal) {
		return Unknown
	}
	n, err := strconv.ParseFloat(s, 64)
	if err != nil || n < 0 {
		return Unknown
	}
	return n
}

func notDecimal(c rune) bool {
	return (c < '0' || c > '9') && c != '.' && c != 'e' && c != 'E' && c != '+'
}

// digits reads a short run of digits. Unlike strconv, it allocates no error for anything else.
func digits(s string) (n int64, ok bool) {
	if s == "" || len(s) > 18 {
		return 0, false
	}
	for i := range len(s) {
		digit := s[i] - '0'
		if digit > 9 {
			return 0, false
		}
		n = 10*n + int64(digit)
	}
	return n, true
}

// ParseMoment tells a time's unit by its shape: a Unix time in milliseconds or seconds, a number
// of seconds, a duration such as 6m0s, or a date.
func ParseMoment(s string) Moment {
	s = strings.TrimSpace(s)
	if n, ok := digits(s); ok {
		return wholeMoment(n)
	}
	switch n := number(s); {
	case n >= 1e12:
		return Moment{Value: unix(n / 1e3), Grain: time.Millisecond, Absolute: true}
	case n >= 1e9:
		return Moment{Value: unix(n), Grain: grain(n), Absolute: true}
	case n >= 0:
		return Moment{Value: limit.Seconds(n), Grain: grain(n)}
	}
	if s == "" || len(s) > 64 {
		return Moment{}
	}
	if last := s[len(s)-1]; last == 's' || last == 'm' || last == 'h' {
		d, err := time.ParseDuration(s)
		if err != nil || d < 0 {
			return Moment{}
		}
		return After(d)
	}
	return parseDate(s)
}

func wholeMoment(n int64) Moment {
	if n >= 1e12 {
		return Moment{Value: time.Duration(min(n, lastUnix*1e3)) * time.Millisecond, Grain: time.Millisecond, Absolute: true}
	}
	return Moment{Value: time.Duration(min(n, lastUnix)) * time.Second, Grain: time.Second, Absolute: n >= 1e9}
}

func parseDate(s string) Moment {
	parse, unit := http.ParseTime, time.Second
	if s[0] <= '9' {
		parse = parseISO
	}
	t, err := parse(s)
	if err != nil || t.Unix() <= 0 {
		return Moment{}
	}
	if t.Nanosecond() != 0 {
		unit = time.Millisecond
	}
	return Moment{Value: unix(float64(t.Unix())) + time.Duration(t.Nanosecond()), Grain: unit, Absolute: true}
}

func parseISO(s string) (time.Time, error) {
	t, err := time.Parse(time.RFC3339, s)
	if err != nil {
		return time.Parse("2006-01-02T15:04Z07:00", s) // Atlassian leaves out the seconds
	}
	return t, nil
}

// lastUnix, in the year 2160, keeps sums of times from overflowing.
const lastUnix = 6e9

func unix(seconds float64) time.Duration {
	whole, fraction := math.Modf(min(seconds, lastUnix))
	return time.Duration(whole)*time.Second + time.Duration(math.Round(fraction*1e3))*time.Millisecond
}

func grain(seconds float64) time.Duration {
	if seconds == math.Trunc(seconds) {
		return time.Second
	}
	return time.Millisecond
}

// cut splits s at the first sep outside double quotes.
func cut(s string, sep byte) (before, after string) {
	for i := 0; i < len(s); i++ {
		if s[i] == sep {
			return s[:i], s[i+1:]
		}
		if s[i] == '"' {
			for i++; i < len(s) && s[i] != '"'; i++ {
				if s[i] == '\\' {
					i++
				}
			}
		}
	}
	return s, ""
}

func unquote(s string) string {
	return strings.TrimSuffix(strings.TrimPrefix(strings.TrimSpace(s), `"`), `"`)
}
