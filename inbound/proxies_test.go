package inbound_test

import (
	"cmp"
	"context"
	"net"
	"net/http"
	"testing"

	"github.com/throttle/throttle"
	"github.com/throttle/throttle/inbound"
)

func TestClientAddress(t *testing.T) {
	const proxy, xff, client = "10.0.0.1:1", "X-Forwarded-For", "198.51.100.7"
	overSocket := get("@", xff, client).WithContext(context.WithValue(t.Context(), http.LocalAddrContextKey, &net.UnixAddr{}))
	for name, c := range map[string]struct {
		header  string
		request *http.Request
		want    string // "" for client
	}{
		"a stranger is not believed":     {request: get(peer, xff, client), want: "192.0.2.1"},
		"a proxy is believed":            {request: get(proxy, xff, client)},
		"a proxy's own request":          {request: get(proxy), want: "10.0.0.1"},
		"a proxy on a dual-stack socket": {request: get("[::ffff:10.0.0.1]:1", xff, client)},
		"a proxy with a zone":            {request: get("[fe80::1%eth0]:1", xff, client)},
		"a proxy on a Unix socket":       {request: overSocket},
		"a chain of proxies":             {request: get(proxy, xff, client+" , 10.1.1.1,10.2.2.2")},
		"made-up hops are ignored":       {request: get(proxy, xff, `203.0.113.9, "junk, 10.0.0.2, `+client)},
		"made-up lines are ignored":      {request: get(proxy, xff, "203.0.113.9", xff, client, xff, "10.0.0.2")},
		"junk ends the search":           {request: get(proxy, xff, "203.0.113.9, unknown, 10.0.0.2"), want: "10.0.0.2"},
		"a port is dropped":              {request: get(proxy, xff, client+":4711")},
		"IPv6":                           {request: get(proxy, xff, "2001:DB8::1"), want: "2001:db8::/64"},
		"other headers are ignored":      {request: get(proxy, "Forwarded", "for="+client, "X-Real-IP", client), want: "10.0.0.1"},
		"the named header alone is read": {header: "x-real-ip", request: get(proxy, xff, "203.0.113.9", "X-Real-IP", client)},
		"Forwarded":                      {header: "Forwarded", request: get(proxy, "Forwarded", "for=203.0.113.9, proto=https; For="+client+";by=10.0.0.1")},
		"Forwarded with IPv6":            {header: "Forwarded", request: get(proxy, "Forwarded", `for="[2001:db8::1]:4711"`), want: "2001:db8::/64"},
		"Forwarded with a crafted host":  {header: "Forwarded", request: get(proxy, "Forwarded", "for="+client+`;host="a\",for=203.0.113.9;b"`)},
		"Forwarded after an open quote":  {header: "Forwarded", request: get(proxy, "Forwarded", `for="203.0.113.9, for=`+client)},
	} {
		t.Run(name, func(t *testing.T) {
			var got string
			by := func(r *http.Request) string { got = throttle.ByIP(r); return got }
			config := inbound.Config{TrustedProxies: []string{"10.0.0.0/8", " fe80::1 ", "unix"}, ProxyHeader: c.header}
			serve(limited(t, config, empty, throttle.Rule{Name: "ip", By: by, Limits: onePerHour}), c.request)
			if want := cmp.Or(c.want, client); got != want {
				t.Errorf("counted as %q, want %q", got, want)
			}
		})
	}
}

func TestNoProxyIsTrustedByDefault(t *testing.T) {
	h := limited(t, inbound.Config{}, empty, throttle.Rule{Name: "ip", By: throttle.ByIP, Limits: onePerHour})
	expect(t, h, get("127.0.0.1:1", "X-Forwarded-For", "198.51.100.1"), 200)
	expect(t, h, get("127.0.0.1:1", "X-Forwarded-For", "198.51.100.2"), 429)
}
