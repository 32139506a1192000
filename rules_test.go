package throttle_test

import (
	"context"
	"io"
	"net/http"
	"testing"
	"testing/iotest"
	"testing/synctest"
	"time"

	"github.com/throttle/throttle"
)

func TestRuleMatches(t *testing.T) {
	type row struct {
		host, route, method, url string
		want                     bool
	}
	eachInBubble(t, map[string]row{
		"a host in any spelling":          {"API.test.", "", "GET", "https://api.TEST:443/", true},
		"a host on any port":              {"api.test", "", "GET", "http://api.test:8080/", true},
		"a port only on that port":        {"api.test:8080", "", "GET", "http://api.test:8081/", false},
		"the default port spelt out":      {"api.test:443", "", "GET", "https://api.test/", true},
		"a host but not its subdomains":   {"api.test", "", "GET", "https://eu.api.test/", false},
		"an IPv6 address":                 {"2001:db8::1", "", "GET", "http://[2001:DB8::1]:81/", true},
		"a wildcard at any depth":         {"*.shop.test", "", "GET", "https://a.b.shop.test/", true},
		"a wildcard but not its apex":     {"*.shop.test", "", "GET", "https://shop.test/", false},
		"a wildcard but not a lookalike":  {"*.shop.test", "", "GET", "https://myshop.test/", false},
		"a subtree":                       {"", "/search/", "POST", "https://api.test/search/code?q=1", true},
		"a subtree but not a longer word": {"", "/search/", "GET", "https://api.test/searching", false},
		"a method":                        {"", "POST /items", "GET", apiURL, false},
		"GET and so HEAD":                 {"", "GET /items", "HEAD", apiURL, true},
		"GET and so no method":            {"", "GET /items", "", apiURL, true},
		"one segment":                     {"", "/users/{id}", "GET", "https://api.test/users/a%2Fb", true},
		"one segment but not two":         {"", "/users/{id}", "GET", "https://api.test/users/a/b", false},
		"a path with a doubled slash":     {"", "/users/{id}", "GET", "https://api.test//users/1", true},
		"the root of a URL with no path":  {"", "GET /", "GET", "https://api.test", true},
		"a route only on the rule's host": {"other.test", "/items", "GET", apiURL, false},
	}, func(t *testing.T, tt row) {
		w := newWorld(t, withRules(throttle.Rule{Host: tt.host, Route: tt.route, Limits: hourly(1)}))
		req := requestFor(impatient(t), "GET", tt.url, nil)
		req.Method = tt.method
		wantStatus(t, w.do(req), 200)
		wantEqual(t, "limited", w.do(req).err != nil, tt.want)
	})
}

func TestRuleCountsByItsKey(t *testing.T) {
	type caller struct{ host, user, addr string }
	type row struct {
		by          func(*http.Request) string
		first, next caller
		together    bool
	}
	user := throttle.ByHeader("x-user")
	eachInBubble(t, map[string]row{
		"each host apart":           {nil, caller{host: "a"}, caller{host: "b"}, false},
		"one for all":               {throttle.ByAll, caller{host: "a"}, caller{host: "b"}, true},
		"one user across hosts":     {user, caller{host: "a", user: "ann"}, caller{host: "b", user: "ann"}, true},
		"each user apart":           {user, caller{user: "ann"}, caller{user: "bob"}, false},
		"no key skips the rule":     {user, caller{}, caller{}, false},
		"one key from the context":  {throttle.ByKey, caller{user: "ann"}, caller{user: "ann"}, true},
		"two keys from the context": {throttle.ByKey, caller{user: "ann"}, caller{user: "bob"}, false},
		"one address on any port":   {throttle.ByIP, caller{addr: "192.0.2.1:1"}, caller{addr: "[::ffff:192.0.2.1]:2"}, true},
		"each address apart":        {throttle.ByIP, caller{addr: "192.0.2.1:1"}, caller{addr: "192.0.2.2:1"}, false},
		"one IPv6 network":          {throttle.ByIP, caller{addr: "[2001:db8::1]:1"}, caller{addr: "2001:db8::2"}, true},
		"each IPv6 network apart":   {throttle.ByIP, caller{addr: "[2001:db8::1]:1"}, caller{addr: "[2001:db8:0:1::1]:1"}, false},
	}, func(t *testing.T, tt row) {
		w := newWorld(t, withRules(throttle.Rule{Name: "rule", Host: "*.test", By: tt.by, Limits: hourly(1)}))
		call := func(c caller) outcome {
			req := requestFor(throttle.WithKey(impatient(t), c.user), "GET", "https://www"+c.host+".test/", nil, "X-User: "+c.user)
			req.RemoteAddr = c.addr
			return w.do(req)
		}
		wantStatus(t, call(tt.first), 200)
		wantEqual(t, "counted together", call(tt.next).err != nil, tt.together)
	})
}

func TestHeldRequestSpendsNothingElsewhereAndHoldsUpNobodyElse(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		w := newWorld(t, withRules(throttle.Rule{Limits: hourly(5)}, throttle.Rule{Route: "/search/", Limits: hourly(1)}))
		for range 10 {
			w.goGet(t.Context(), searchURL)
		}
		wantAt(t, "another route", w.get(t.Context(), apiURL), 0)
		wantEqual(t, "left of the host's rule", w.drain(apiHost), 3)
	})
}

func TestSlotLastsUntilTheBodyIsOver(t *testing.T) {
	type row struct {
		body io.Reader
		end  func(io.ReadCloser, context.CancelFunc)
	}
	read := func(b io.ReadCloser, _ context.CancelFunc) { _, _ = io.ReadAll(b) }
	eachInBubble(t, map[string]row{
		"read to its end": {iotest.ErrReader(io.EOF), read},
		"broken":          {iotest.ErrReader(io.ErrUnexpectedEOF), read},
		"closed":          {nil, func(b io.ReadCloser, _ context.CancelFunc) { b.Close() }},
		"cancelled":       {nil, func(_ io.ReadCloser, cancel context.CancelFunc) { cancel() }},
	}, func(t *testing.T, tt row) {
		w := newWorld(t, withRules(throttle.Rule{MaxInFlight: 1}), withBody(always(200), io.NopCloser(tt.body)))
		ctx, cancel := context.WithCancel(t.Context())
		body := w.open(ctx, apiURL).Body
		wantAt(t, "Wait, which needs no slot", w.wait(t.Context()), 0)
		time.AfterFunc(time.Minute, func() { tt.end(body, cancel) })
		defer w.open(t.Context(), apiURL).Body.Close()
		wantEqual(t, "the slot was freed at", w.now(), time.Minute)

		body.Close() // ending it again must free no second slot
		cancel()
		wantRefusal(t, w.get(throttle.WithMaxWait(t.Context(), time.Second), apiURL), throttle.ErrTooLong)
	})
}
