package header_test

import (
	"fmt"
	"math"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/throttle/throttle/internal/header"
)

func parse(lines string) http.Header {
	h := http.Header{}
	for line := range strings.SplitSeq(lines, "\n") {
		name, value, _ := strings.Cut(line, ":")
		h.Add(name, strings.TrimSpace(value))
	}
	return h
}

type summary struct {
	limit, remaining float64
	reset, window    time.Duration
}

var dialects = map[string]struct {
	lines string
	want  summary
}{
	"draft 3":        {"RateLimit-Limit: 100, 100;w=60\nRateLimit-Remaining: 7\nRateLimit-Reset: 30", summary{100, 7, 30 * time.Second, time.Minute}},
	"draft 6":        {"RateLimit-Limit: 100\nRateLimit-Remaining: 7\nRateLimit-Policy: 10;w=1, 100;w=60", summary{100, 7, 0, time.Minute}},
	"draft 7":        {"RateLimit: limit=100, remaining=7, reset=30", summary{100, 7, 30 * time.Second, 0}},
	"draft 8":        {"RateLimit: \"a;b\";r=7;t=30\nRateLimit-Policy: \"a;b\";q=100;w=60;pk=:YQ==:", summary{100, 7, 30 * time.Second, time.Minute}},
	"a unit":         {"X-RateLimit-Remaining-Tokens: 7\nX-RateLimit-Reset-Tokens: 6m0s", summary{header.Unknown, 7, 6 * time.Minute, 0}},
	"a named window": {"X-RateLimit-Limit-Hour: 100\nX-RateLimit-Remaining-Hour: 7", summary{100, 7, 0, time.Hour}},
	"used of size":   {"X-Shopify-Shop-Api-Call-Limit: 32/40", summary{40, 8, 0, 0}},
	"overspent":      {"X-RateLimit-Limit: 10\nX-RateLimit-Used: 12", summary{10, 0, 0, 0}},
	"reset-after":    {"X-RateLimit-Remaining: 1\nX-RateLimit-Reset: 1798761640.5\nX-RateLimit-Reset-After: 1.5", summary{header.Unknown, 1, 1500 * time.Millisecond, 0}},

	"other words":        {"X-Rate-Limit-Requests-Left: 7\nX-Rate-Limit-Requests-Quota: 150\nX-Rate-Limit-Time-Reset-Ms: 1500\nX-Rate-Limit-Time-Window-Ms: 30000", summary{150, 7, 1500 * time.Millisecond, 30 * time.Second}},
	"any order":          {"X-Tokens-Ratelimit-Max: 100\nX-Ratelimit-Remaining-Tokens: 7\nX-Rate-Limit-Tokens-Reset: 5", summary{100, 7, 5 * time.Second, 0}},
	"words run together": {"X-MinLimit-Remaining: 7", summary{header.Unknown, 7, 0, time.Minute}},
	"a numbered window":  {"X-User-Limit-24hour-Limit: 17\nX-User-Limit-24hour-Remaining: 7", summary{17, 7, 0, 24 * time.Hour}},
	"unit and window":    {"X-RateLimit-Limit-Req-Minute: 60\nX-RateLimit-Remaining-Req-Minute: 7", summary{60, 7, 0, time.Minute}},
	"no word for limit":  {"X-Limit-Per-Day: 100\nX-Remaining-Today: 7", summary{100, 7, 0, 24 * time.Hour}},
	"underscores":        {"x_ratelimit_remaining: 7", summary{header.Unknown, 7, 0, 0}},
	"a clock's span":     {"X-Ms-User-Quota-Remaining: 7\nX-Ms-User-Quota-Resets-After: 00:01:03", summary{header.Unknown, 7, 63 * time.Second, 0}},
	"count and window":   {"X-App-Rate-Limit: 100:120\nX-App-Rate-Limit-Count: 93:120", summary{100, 7, 0, 2 * time.Minute}},
	"JSON":               {`X-RateLimit: {"name":"a, b","period":10,"limit":50,"remaining":7,"reset_ms":"2500"}`, summary{50, 7, 2500 * time.Millisecond, 10 * time.Second}},
	"a quota of nothing": {"RateLimit: limit=0, remaining=0, reset=30", summary{header.Unknown, 0, 30 * time.Second, 0}},
	"overdrawn":          {"X-RateLimit-Limit: 10\nX-RateLimit-Remaining: -2.5", summary{10, 0, 0, 0}},
	"a senseless span":   {"X-RateLimit-Remaining: 7\nX-RateLimit-Reset: 86400000", summary{header.Unknown, 7, 0, 0}},
	"a senseless time":   {"X-RateLimit-Remaining: 7\nX-RateLimit-Reset: 5900000000", summary{header.Unknown, 7, 0, 0}},
	"a number apart":     {"X-RateLimit-Limit-15-Minutes: 100\nX-RateLimit-Remaining-15-Minutes: 7", summary{100, 7, 0, 15 * time.Minute}},
	"time remaining":     {"X-Throttle-Available: 7\nX-Throttle-Time-Remaining: 9", summary{header.Unknown, 7, 9 * time.Second, 0}},
	"two in one list":    {"A-Quota: b=hour;q=10;r=7;t=40,b=day;q=50;t=4000", summary{10, 7, 40 * time.Second, 0}},
	"a quota's rate":     {"X-Quota-Remaining: 7\nX-Quota-Rate-Limit: 9", summary{9, 7, 0, 0}},
	"a missed cache":     {"X-RateLimit-Remaining: 7\nCache-Status: edge; fwd=stale\nCache-Control: stale", summary{header.Unknown, 7, 0, 0}},
}

func TestReadUnderstandsEachDialect(t *testing.T) {
	for name, tt := range dialects {
		t.Run(name, func(t *testing.T) {
			var r header.Reading
			h := parse(tt.lines)
			if n := testing.AllocsPerRun(10, func() { r.Read(h, false) }); n > 0 {
				t.Errorf("reading allocates %v times", n)
			}
			if len(r.Quotas()) != 1 {
				t.Fatalf("got %+v, want one quota", r.Quotas())
			}
			q := r.Quotas()[0]
			if got := (summary{q.Limit, q.Remaining, q.Reset.Value, q.Window}); got != tt.want {
				t.Errorf("got %+v, want %+v", got, tt.want)
			}
		})
	}
}

func TestWhatIsNoQuota(t *testing.T) {
	const spent = "X-RateLimit-Remaining: 0\n"
	for _, lines := range []string{
		"X-Items-Remaining: 0", "X-Trial-Days-Left: 0", "X-Pagination-Limit: 5\nX-Pagination-Limit-Count: 5",
		"X-Storage-Quota-Remaining: 0", "X-Amz-Meta-Quota-Remaining: 0", "X-RateLimit-ConcurrentRemaining: 0",
		`Beta-RateLimit: "a";r=0;t=9`, "X-RateLimit: 60/60", "X-RateLimit-Limit: 9\nX-RateLimit-Remaining: -1",
		"X-RateLimit-Usage-Limit: 9\nX-RateLimit-Limit: 9", spent + "X-RateLimit-Limit: 0\nX-RateLimit-Reset: 60",
		spent + "Age: 1", spent + "X-From-Cache: 1", spent + "X-Cache: MISS, HIT", spent + "X-Cache: Hit from cloudfront",
		spent + "X-Cache: TCP_MEM_HIT", spent + "Cf-Cache-Status: STALE", spent + "Cache-Status: edge; hit; ttl=9",
	} {
		var r header.Reading
		if r.Read(parse(lines), false); len(r.Quotas()) > 0 {
			t.Errorf("%q: got %+v", lines, r.Quotas())
		}
	}
}

func TestUnixTimesInAnyUnit(t *testing.T) {
	for _, seconds := range []string{"946684830", "1798761630"} {
		want, _ := time.ParseDuration(seconds + "s")
		for _, finer := range []string{"", ".0", "000", "000000", "000000000"} {
			if m := header.ParseMoment(seconds + finer); !m.Absolute || m.Value != want {
				t.Errorf("%s%s: got %+v", seconds, finer, m)
			}
		}
	}
}

func TestDatesInAnyLayout(t *testing.T) {
	for _, date := range []string{
		"Fri, 01 Jan 2027 00:00:30 UTC", "Fri, 01 Jan 2027 01:00:30 +0100", "Friday, January 1, 2027 12:00:30 AM GMT",
		"Thu Dec 31 2026 19:00:30 GMT-0500 (Eastern Standard Time)", "2027-01-01 00:00:30 UTC",
	} {
		if m := header.ParseMoment(date); m != (header.Moment{Value: 1798761630 * time.Second, Grain: time.Second, Absolute: true}) {
			t.Errorf("%s: got %+v", date, m)
		}
	}
}

func TestAdvice(t *testing.T) {
	for lines, want := range map[string]time.Duration{
		"Retry-After: 2\nX-Retry-In: 1.25s":       1250 * time.Millisecond,
		"Retry-After: 2\nX-Amz-Retry-After: 1100": 1100 * time.Millisecond,
		"Retry-After: 2\nX-Retry-After: 2000":     2 * time.Second,
		"X-RateLimit-Retry-After: 7":              7 * time.Second,
		"X-RateLimit-RetryAfter: 7":               7 * time.Second,
		"Beta-Retry-After: 7":                     0,
		"X-Retry-Count: 7":                        0,

		"Date: Sat, 01 Jan 2000 00:00:00 GMT\nRetry-After: 946684830": 30 * time.Second,
	} {
		var r header.Reading
		if r.Read(parse(lines), true); r.Pause() != want {
			t.Errorf("%q: got %v, want %v", lines, r.Pause(), want)
		}
	}
}

func TestScaleYieldsToAStatedUnit(t *testing.T) {
	for lines, want := range map[string]time.Duration{
		"X-Retry-After: 1500":       1500 * time.Millisecond,
		"X-RateLimit-Reset: 1500":   1500 * time.Millisecond,
		"X-RateLimit-Reset-Secs: 7": 7 * time.Second,
		"X-RateLimit-Reset: 7s":     7 * time.Second,
		"X-Retry-After-Seconds: 7":  7 * time.Second,
		"Retry-After: 7":            7 * time.Second,
	} {
		r := header.Reading{Scale: time.Millisecond}
		if r.Read(parse(lines), true); r.Pause()+r.LoneReset() != want {
			t.Errorf("%q: got %+v, want %v", lines, r, want)
		}
	}
}

// A map yields its headers in another order each time.
func TestOrderOfHeadersChangesNothing(t *testing.T) {
	h := parse(`X-RateLimit-Limit-Daily: 90
X-RateLimit-Day-Remaining: 80
X-RateLimit-Remaining-Minute: 0
X-RateLimit-Reset: 40
X-Rate-Limit-Remaining-Minute: 3
RateLimit: "a";r=1, "b";r=2
RateLimit-Policy: "b";q=5;w=9`)
	var first, again header.Reading
	if first.Read(h, false); len(first.Quotas()) != 4 {
		t.Fatalf("got %+v, want four quotas", first.Quotas())
	}
	for range 100 {
		if again.Read(h, false); !slices.Equal(first.Quotas(), again.Quotas()) {
			t.Fatalf("got %+v, and then %+v", first.Quotas(), again.Quotas())
		}
	}
}

func TestRemarksCrowdOutNoQuota(t *testing.T) {
	h := parse("X-RateLimit-Limit: 9\nX-RateLimit-Remaining: 0\nX-RateLimit-Reset: 40")
	for remark := range strings.FieldsSeq("Type Scope Name Key Reason Status Category Tier Plan Group") {
		h.Set("X-RateLimit-"+remark, "text")
	}
	for range 100 { // in many orders
		var r header.Reading
		if r.Read(h, false); len(r.Quotas()) != 1 || r.Quotas()[0].Limit != 9 || r.Quotas()[0].Reset.Value != 40*time.Second {
			t.Fatalf("got %+v", r.Quotas())
		}
	}
}

func BenchmarkRead(b *testing.B) {
	unrelated := strings.Fields(`Date Content-Type Cache-Control Vary X-Request-Id Server Etag Content-Length
		Strict-Transport-Security X-Frame-Options X-Content-Type-Options Referrer-Policy Content-Security-Policy
		Access-Control-Allow-Origin Access-Control-Expose-Headers X-Xss-Protection Last-Modified Set-Cookie Via Alt-Svc
		Cf-Ray Cf-Cache-Status Link X-Oauth-Scopes X-Accepted-Oauth-Scopes X-Runtime Server-Timing Expires Pragma Nel`)
	plain := fmt.Sprint("X-RateLimit-Limit: 5000\nX-RateLimit-Remaining: 4990\nX-RateLimit-Reset: ", time.Now().Unix())
	for name, lines := range map[string]string{"no quota": "A: b", "one quota": plain, "draft 8": dialects["draft 8"].lines} {
		for _, n := range []int{5, 10, 30} {
			h := parse(lines)
			for _, key := range unrelated[:n] {
				h.Set(key, "value")
			}
			h.Set("Date", time.Now().UTC().Format(http.TimeFormat))
			b.Run(fmt.Sprintf("%s/%d others", name, n), func(b *testing.B) {
				var r header.Reading
				for b.Loop() {
					r.Read(h, false)
				}
			})
		}
	}
}

func FuzzRead(f *testing.F) {
	for _, d := range dialects {
		f.Add(d.lines)
	}
	f.Add("Retry-After: Fri, 01 Jan 2027 00:02:00 GMT\nRetry-After: 1e30\nX-RateLimit-Bucket: b")
	f.Add("X-Quota-Remaining: 0\nX-Quota-Reset: Fri Jan 01 2027 01:00:02 GMT+0100 (CET)\nX-RateLimit-Remaining-USD: 0.1")
	f.Add("Retry-After-Ms: 1500\nX-RateLimit-Remaining: 1, 0\nX-RateLimit-Reset: 2027-01-01T00:02Z, 9999999h")
	f.Fuzz(func(t *testing.T, lines string) {
		count := func(n float64) bool { return n >= 0 && !math.IsInf(n, 0) }
		span := func(d time.Duration) bool { return d >= 0 && d < 200*365*24*time.Hour }
		h := parse(lines)
		var r header.Reading
		r.Read(h, true)
		if !span(r.RetryAfter.Value) || len(r.Label) > 1024 || len(r.Quotas()) > header.MaxQuotas {
			t.Errorf("out of bounds: %+v", r)
		}
		spent := false
		for _, q := range r.Quotas() {
			spent = spent || q.Remaining < 1
			if !count(q.Remaining) || q.Limit != header.Unknown && (!count(q.Limit) || q.Limit == 0) || !span(q.Reset.Value) || !span(q.Window) || !count(q.Refill) {
				t.Errorf("out of bounds: %+v", q)
			}
		}
		if r.Spent() != spent {
			t.Errorf("Spent is %v for %+v", r.Spent(), r.Quotas())
		}
		if !strings.ContainsAny(lines, "0123456789") && (len(r.Quotas()) > 0 || r.RetryAfter.Stated()) {
			t.Errorf("a number was made up: %+v", r)
		}

		h.Set("Age", "1")
		if r.Read(h, false); len(r.Quotas()) > 0 || r.RetryAfter.Stated() || r.Label != "" {
			t.Errorf("a cached success says %+v", r)
		}
	})
}
