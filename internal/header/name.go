package header

import (
	"strings"
	"time"
)

// A field is what a header says.
type field uint8

const (
	unrelated field = iota
	fieldLimit
	fieldRemaining
	fieldUsed
	fieldReset
	fieldResetAfter
	fieldInterval
	fieldCombined // a whole quota in one header
	fieldUsedOfSize
	fieldLabel
	fieldPolicy
)

// A Name tells the quotas of one reply apart.
type Name struct {
	Family string // what comes before "RateLimit" in the header's name
	Unit   string // such as "Tokens", "Minute" or a policy's name
	Index  int    // its place in parallel lists
}

var words = []struct {
	text  string
	field field
}{
	{"Remaining", fieldRemaining},
	{"Call-Limit", fieldUsedOfSize},
	{"Limit", fieldLimit},
	{"Reset-After", fieldResetAfter},
	{"Reset", fieldReset},
	{"Used", fieldUsed},
	{"Usage", fieldUsed},
	{"Max", fieldLimit},
	{"Policy", fieldPolicy},
	{"Resource", fieldLabel},
	{"Bucket", fieldLabel},
	{"Interval-Milliseconds", fieldInterval},
}

// classify works out what a header says from its canonical name, such as
// X-Ratelimit-Remaining-Tokens or Anthropic-Ratelimit-Input-Tokens-Reset.
func classify(key string) (field, Name) {
	family, rest, found := strings.Cut(key, "atelimit")
	if !found {
		if family, rest, found = strings.Cut(key, "ate-Limit"); !found {
			if strings.HasSuffix(key, "-Call-Limit") {
				return fieldUsedOfSize, Name{Family: key}
			}
			return unrelated, Name{}
		}
	}
	if rest == "" {
		return fieldCombined, Name{Family: family}
	}
	if rest[0] != '-' {
		return unrelated, Name{}
	}
	rest = rest[1:]
	for _, word := range words {
		if unit, ok := strings.CutPrefix(rest, word.text); ok && (unit == "" || unit[0] == '-') {
			return word.field, Name{Family: family, Unit: strings.TrimPrefix(unit, "-")}
		}
		if unit, ok := strings.CutSuffix(rest, word.text); ok && strings.HasSuffix(unit, "-") {
			return word.field, Name{Family: family, Unit: unit[:len(unit)-1]}
		}
	}
	return fieldCombined, Name{Family: family, Unit: rest}
}

// window returns the length of the window that a unit names, or 0.
func (n Name) window() time.Duration {
	switch n.Unit {
	case "Second", "Secondly":
		return time.Second
	case "Minute":
		return time.Minute
	case "Hour", "Hourly":
		return time.Hour
	case "Day", "Daily":
		return 24 * time.Hour
	}
	return 0
}

// weighted reports whether a unit names something other than requests.
func (n Name) weighted() bool {
	return strings.HasSuffix(n.Unit, "okens") || strings.HasSuffix(n.Unit, "oints") ||
		strings.HasPrefix(n.Unit, "Token") || n.Unit == "Cost" || n.Unit == "Complexity"
}
