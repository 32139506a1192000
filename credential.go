package throttle

import (
	"net/http"
	"strings"
	"time"

	"github.com/throttle/throttle/internal/limit"
)

var (
	usualCredentials = []string{"Authorization", "X-Api-Key"}
	otherCredentials = []string{
		"Api-Key", "Apikey", "Ocp-Apim-Subscription-Key", "Private-Token", "X-Access-Token", "X-Api-Token",
		"X-Auth-Key", "X-Auth-Token", "X-Goog-Api-Key", "X-Rapidapi-Key", "X-Subscription-Token",
	}
)

// secrets yields the values that together say whose request r is.
func (r *request) secrets(yield func(string)) {
	if r.key != "" {
		yield(r.key)
		return
	}
	if r.blind() || len(r.http.Header) == 0 {
		return
	}
	h := r.http.Header
	if !yieldHeaders(h, usualCredentials, yield) {
		yieldHeaders(h, otherCredentials, yield)
	}
	for _, name := range r.profile.Credentials {
		if value := h.Get(name); value != "" {
			yield(value)
		}
	}
}

func yieldHeaders(h http.Header, names []string, yield func(string)) (found bool) {
	for _, name := range names {
		if values := h[name]; len(values) > 0 && values[0] != "" {
			yield(withoutSignature(values[0]))
			found = true
		}
	}
	return found
}

// withoutSignature cuts an AWS signature down to its access key, region and service, which stay
// the same from one request to the next.
func withoutSignature(value string) string {
	if strings.HasPrefix(value, "AWS4-") {
		value, _, _ = strings.Cut(value, ",")
	}
	return value
}

func (r *request) credentialDigest() string {
	var all strings.Builder
	r.secrets(func(secret string) { all.WriteString(secret + "\n") })
	return digest(all.String())
}

// strangers notices a host at which every request is signed anew: credentials that have never
// been seen keep being rejected. Such credentials then share one quota, until one comes again.
type strangers struct {
	suspicion int
	until     limit.Time
	reused    limit.Time // when a credential last made a second call
	seen      *[1024]uint64
}

const (
	strangerRejection = 4  // suspicion that a rejection adds; an acceptance takes 1 away
	strangersProven   = 32 // so eight rejections in a row prove it
	strangersKeep     = time.Hour
)

// answered takes in the reply to a credential's first request.
func (s *strangers) answered(now limit.Time, rejected bool) {
	if !rejected {
		s.suspicion = max(0, s.suspicion-1)
	} else if s.suspicion += strangerRejection; s.suspicion >= strangersProven && now-s.reused > strangersKeep {
		s.suspicion, s.until = 0, now+strangersKeep
	}
}

// pools reports whether a credential that has no quota of its own should use the common one.
func (s *strangers) pools(now limit.Time, r *request) bool {
	if now >= s.until || r.key != "" {
		return false
	}
	if s.seen == nil {
		s.seen = new([1024]uint64)
	}
	slot := &s.seen[r.credential>>1%uint64(len(s.seen))]
	again := *slot == r.credential && !r.placed() && r.retries == 0
	*slot = r.credential
	return !again
}
