package inbound_test

import (
	"context"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/throttle/throttle"
	"github.com/throttle/throttle/inbound"
)

var (
	onePerHour = []throttle.Limit{{N: 1, Per: time.Hour}}
	empty      = http.HandlerFunc(func(http.ResponseWriter, *http.Request) {})
)

func limited(t testing.TB, config inbound.Config, next http.Handler, rules ...throttle.Rule) http.Handler {
	t.Helper()
	budget, err := throttle.NewBudget(throttle.Config{Rules: rules})
	if err != nil {
		t.Fatal(err)
	}
	limit, err := inbound.New(budget, config)
	if err != nil {
		t.Fatal(err)
	}
	return limit(next)
}

// get returns a request from peer with headers, which are given as names and values in turn.
func get(peer string, headers ...string) *http.Request {
	r := httptest.NewRequest(http.MethodGet, "/", nil)
	r.RemoteAddr = peer
	for i := 0; i < len(headers); i += 2 {
		r.Header.Add(headers[i], headers[i+1])
	}
	return r
}

func serve(h http.Handler, r *http.Request) *httptest.ResponseRecorder {
	w := httptest.NewRecorder()
	h.ServeHTTP(w, r)
	return w
}

func expect(t *testing.T, h http.Handler, r *http.Request, status int) http.Header {
	t.Helper()
	w := serve(h, r)
	if w.Code != status {
		t.Errorf("%s %s from %q with %v: status %d, want %d", r.Method, r.URL, r.RemoteAddr, r.Header, w.Code, status)
	}
	return w.Header()
}

func expectField(t *testing.T, h http.Header, name, want string) {
	t.Helper()
	if got := strings.Join(h.Values(name), ", "); got != want {
		t.Errorf("%s: %s\nwant %s", name, got, want)
	}
}

func userHeader(r *http.Request) string { return r.Header.Get("User") }

const peer = "192.0.2.1:1000"

func TestRefusesAtOnceAndSaysWhenToReturn(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		h := limited(t, inbound.Config{}, empty, throttle.Rule{Name: "api", Limits: []throttle.Limit{{N: 6, Per: time.Minute, Burst: 2}}})
		start := time.Now()
		expectField(t, expect(t, h, get(peer), 200), "RateLimit", `"api";r=1;t=10`)
		expectField(t, expect(t, h, get(peer), 200), "Retry-After", "")
		time.Sleep(2500 * time.Millisecond)
		refusal := expect(t, h, get(peer), 429)
		expectField(t, refusal, "Retry-After", "8")
		expectField(t, refusal, "RateLimit", `"api";r=0;t=8`)
		expectField(t, refusal, "RateLimit-Policy", `"api";q=6;w=60`)
		if waited := time.Since(start) - 2500*time.Millisecond; waited != 0 {
			t.Errorf("waited %v", waited)
		}
		time.Sleep(8 * time.Second)
		expect(t, h, get(peer), 200)
	})
}

func TestPolicies(t *testing.T) {
	named := func(name string, limits ...throttle.Limit) throttle.Rule {
		return throttle.Rule{Name: name, Limits: limits}
	}
	second, hour := throttle.Limit{N: 5, Per: time.Second}, throttle.Limit{N: 90, Per: time.Hour, Algorithm: throttle.FixedWindow}
	for name, c := range map[string]struct {
		rules         []throttle.Rule
		policy, state string
	}{
		"no rule, no field": {},
		"several limits get distinct names": {
			[]throttle.Rule{named("a", second, hour), named("a#1", second)},
			`"a#1";q=5;w=1, "a#2";q=90;w=3600, "a%231";q=5;w=1`, `"a#1";r=0;t=1, "a#2";r=89;t=3600, "a%231";r=0;t=1`,
		},
		"names are escaped": {
			[]throttle.Rule{named("é\"\\\r\n%", second)}, `"%C3%A9\"\\%0D%0A%25";q=5;w=1`, `"%C3%A9\"\\%0D%0A%25";r=0;t=1`,
		},
		"windows are whole seconds": {
			[]throttle.Rule{
				named("a", throttle.Limit{N: 5, Per: 250 * time.Millisecond}),
				named("b", throttle.Limit{N: 1, Per: 1500 * time.Millisecond}),
				named("c", throttle.Limit{N: 1, Per: time.Second / 3}),
			},
			`"a";q=5;w=1, "b";q=1;w=2, "c";q=1;w=1`, `"a";r=0;t=1, "b";r=0;t=2, "c";r=0;t=1`,
		},
		"a cap in flight is a policy too": {
			[]throttle.Rule{{Name: "a", MaxInFlight: 3}, {Name: "b", MaxInFlight: 2, Limits: []throttle.Limit{second}}},
			`"a#in-flight";q=3;qu="concurrent-requests", "b";q=5;w=1, "b#in-flight";q=2;qu="concurrent-requests"`,
			`"a#in-flight";r=2, "b";r=0;t=1, "b#in-flight";r=1`,
		},
		"a By key is never shown": {
			[]throttle.Rule{{Name: "ip", By: throttle.ByIP, Limits: []throttle.Limit{second}}}, `"ip";q=5;w=1`, `"ip";r=0;t=1`,
		},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				h := expect(t, limited(t, inbound.Config{}, empty, c.rules...), get(peer), 200)
				expectField(t, h, "RateLimit-Policy", c.policy)
				expectField(t, h, "RateLimit", c.state)
			})
		})
	}
}

func TestNestedMiddlewareReportsBoth(t *testing.T) {
	inner := limited(t, inbound.Config{}, empty, throttle.Rule{Name: "inner", Limits: onePerHour})
	outer := limited(t, inbound.Config{}, inner, throttle.Rule{Name: "outer", Limits: onePerHour})
	expectField(t, expect(t, outer, get(peer), 200), "RateLimit-Policy", `"outer";q=1;w=3600, "inner";q=1;w=3600`)
}

func TestCallerIsUserOrElseAddress(t *testing.T) {
	h := limited(t, inbound.Config{User: userHeader}, empty, throttle.Rule{Name: "c", By: inbound.ByCaller, Limits: onePerHour})
	expect(t, h, get(peer, "User", "192.0.2.1"), 200)
	expect(t, h, get(peer, "User", "ann"), 200)
	expect(t, h, get("192.0.2.2:1", "User", "ann"), 429)
	expect(t, h, get(peer), 200)
	expect(t, h, get("192.0.2.1:2000"), 429)
	expect(t, h, get("[::ffff:192.0.2.1]:1"), 429)
	expect(t, h, get("[2001:db8::1]:1"), 200)
	expect(t, h, get("[2001:db8::2]:1"), 429)
	expect(t, h, get(""), 200)
	expect(t, h, get(""), 429)
}

func TestUsersAndStrangersHaveTheirOwnLimits(t *testing.T) {
	h := limited(t, inbound.Config{User: userHeader}, empty,
		throttle.Rule{Name: "users", By: inbound.ByUser, Limits: onePerHour},
		throttle.Rule{Name: "strangers", By: inbound.ByAnonymous, Limits: onePerHour})
	expectField(t, expect(t, h, get(peer), 200), "RateLimit-Policy", `"strangers";q=1;w=3600`)
	expectField(t, expect(t, h, get(peer, "User", "ann"), 200), "RateLimit-Policy", `"users";q=1;w=3600`)
}

func TestHostHeaderChangesNothing(t *testing.T) {
	for _, host := range []string{"", "API.example.com"} {
		h := limited(t, inbound.Config{Host: host}, empty, throttle.Rule{Host: host, Limits: onePerHour})
		expect(t, h, get(peer), 200)
		r := get(peer, "X-Forwarded-Host", "other.test")
		r.Host = "other.test"
		expect(t, h, r, 429)
		expect(t, h, httptest.NewRequest(http.MethodGet, "http://absolute.test:81/", nil), 429)
	}
}

func TestSpellingOfPath(t *testing.T) {
	anyPath := inbound.Config{AllowAnyPath: true}
	for _, c := range []struct {
		config         inbound.Config
		route, request string
		second         int // the status of the second such request
	}{
		{route: "POST /login", request: "POST /login?x=1", second: 429},
		{route: "POST /login", request: "POST /login/", second: 429},
		{route: "POST /login", request: "POST /%6cogin", second: 429},
		{route: "POST /login", request: "post /login", second: 429},
		{route: "POST /login", request: "POST /logins", second: 200},
		{route: "POST /login", request: "GET /login", second: 200},
		{route: "POST /login", request: "POST //login", second: 400},
		{route: "POST /login", request: "POST /./login", second: 400},
		{route: "POST /login", request: "POST /a/%2e%2E/login", second: 400},
		{route: "POST /login", request: "POST /LOGIN", second: 200},
		{route: "POST /login", request: "POST /LOGIN", second: 429, config: inbound.Config{IgnoreCase: true}},
		{route: "GET /a/b", request: "GET /a%2fb", second: 400},
		{route: "GET /a/b", request: "HEAD /a/b", second: 429},
		{route: "/a/", request: "GET /a/", second: 429},
		{route: "/a/", request: "GET /a/.well..known", second: 429},
		{route: "/a/{$}", request: "GET /a/", second: 429},
		{route: "/a/{rest...}", request: "GET /a/", second: 429},
		{route: "/a/{id}/", request: "GET /a/1/", second: 429},
		{route: "/a/{id}/", request: "CONNECT /a/1/", second: 429},
		{route: "/{$}", request: "GET /", second: 429},
		{route: "/a/{id}", request: "GET /a/100%252F", second: 429},
		{route: "/a/{id}", request: "GET /a/x%2Fy%2F", second: 429, config: anyPath},
		{route: "/a/{id}", request: "GET /a/%2e%2e", second: 429, config: anyPath},
		{route: "/a/{id}", request: "GET //b/../a/1", second: 429, config: anyPath},
	} {
		t.Run(c.route+" and "+c.request, func(t *testing.T) {
			h := limited(t, c.config, empty, throttle.Rule{Route: c.route, Limits: onePerHour})
			method, target, _ := strings.Cut(c.request, " ")
			r := httptest.NewRequest(method, target, nil)
			serve(h, r)
			expect(t, h, r, c.second)
		})
	}
}

func TestSlotIsFreedByReturnAndByPanic(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		h := limited(t, inbound.Config{}, http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
			if time.Sleep(time.Second); r.Header.Get("Panic") != "" {
				panic(http.ErrAbortHandler)
			}
		}), throttle.Rule{MaxInFlight: 1})
		go func() {
			defer func() {
				if p := recover(); p != any(http.ErrAbortHandler) {
					t.Errorf("recovered %v", p)
				}
			}()
			serve(h, get(peer, "Panic", "yes"))
		}()
		synctest.Wait()
		expectField(t, expect(t, h, get(peer), 429), "Retry-After", "1")
		time.Sleep(2 * time.Second)
		expect(t, h, get(peer), 200)
		expect(t, h, get(peer), 200)
	})
}

func TestMaxWait(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		h := limited(t, inbound.Config{MaxWait: time.Minute}, empty, throttle.Rule{Limits: onePerHour})
		expect(t, h, get(peer), 200)
		expectField(t, expect(t, h, get(peer), 429), "Retry-After", "3600")
		time.Sleep(time.Hour - 30*time.Second)

		ctx, cancel := context.WithCancel(t.Context())
		time.AfterFunc(10*time.Second, cancel)
		expect(t, h, get(peer).WithContext(ctx), 503)
		start := time.Now()
		expect(t, h, get(peer), 200)
		if waited := time.Since(start).Round(time.Millisecond); waited != 20*time.Second {
			t.Errorf("waited %v, want 20s", waited)
		}
	})
}

func TestCostAndRefusalAreTheUsers(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		h := limited(t, inbound.Config{
			Cost: func(*http.Request) int { return 6 },
			Refuse: http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
				w.WriteHeader(http.StatusTooManyRequests)
				_, _ = io.WriteString(w, "back in "+w.Header().Get("Retry-After"))
			}),
		}, empty, throttle.Rule{Name: "a", Limits: []throttle.Limit{{N: 1, Per: time.Second, Burst: 10}}})
		expectField(t, expect(t, h, get(peer), 200), "RateLimit", `"a";r=4;t=1`)
		if body := serve(h, get(peer)).Body.String(); body != "back in 2" {
			t.Errorf("body %q", body)
		}
	})
}

func TestHandlerGetsTheRequestUnchanged(t *testing.T) {
	sent := get(peer, "X-Forwarded-For", "198.51.100.7", "User", "ann")
	var got *http.Request
	next := http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) { got = r })
	serve(limited(t, inbound.Config{User: userHeader, TrustedProxies: []string{"192.0.2.1"}}, next), sent)
	if got != sent || sent.RemoteAddr != peer || sent.URL.Host != "" {
		t.Errorf("the handler got %+v", got)
	}
}

func TestBadConfigNamesItsField(t *testing.T) {
	for _, c := range []struct {
		field  string
		config inbound.Config
	}{
		{"TrustedProxies[1]", inbound.Config{TrustedProxies: []string{"::1", "proxy.test"}}},
		{"TrustedProxies[0]", inbound.Config{TrustedProxies: []string{"10.0.0.0/33"}}},
		{"ProxyHeader", inbound.Config{ProxyHeader: "Forwarded"}},
		{"Host", inbound.Config{Host: "https://example.com"}},
		{"Host", inbound.Config{Host: "*.example.com"}},
		{"MaxWait", inbound.Config{MaxWait: -1}},
	} {
		if _, err := inbound.New(new(throttle.Budget), c.config); err == nil || !strings.Contains(err.Error(), c.field) {
			t.Errorf("%+v: got %v, want an error about %s", c.config, err, c.field)
		}
	}
	if _, err := inbound.New(nil, inbound.Config{}); err == nil {
		t.Error("a nil budget was accepted")
	}
}

func BenchmarkMiddleware(b *testing.B) {
	ample := []throttle.Limit{{N: 1e9, Per: time.Second, Burst: 1e9}}
	byCaller := throttle.Rule{Name: "caller", By: inbound.ByCaller, Limits: ample}
	for _, c := range []struct {
		name    string
		request *http.Request
		rules   []throttle.Rule
	}{
		{"ip", get(peer), []throttle.Rule{byCaller}},
		{"user", get(peer, "User", "ann"), []throttle.Rule{byCaller}},
		{"proxy and route", get("10.0.0.1:1", "X-Forwarded-For", "192.0.2.1"), []throttle.Rule{byCaller, {Route: "GET /", Limits: ample}}},
		{"refused", get(peer), []throttle.Rule{{Name: "caller", By: inbound.ByCaller, Limits: onePerHour}}},
	} {
		b.Run(c.name, func(b *testing.B) {
			h := limited(b, inbound.Config{User: userHeader, TrustedProxies: []string{"10.0.0.0/8"}}, empty, c.rules...)
			w := httptest.NewRecorder()
			w.Body = nil
			b.ReportAllocs()
			for b.Loop() {
				clear(w.Header())
				h.ServeHTTP(w, c.request)
			}
		})
	}
}
